"""The errors against which a study's trials are judged, and how large a difference must be to count."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean

from sweeps.evaluate.comparison import Outcome, compare_scores, corrected_error, is_large_gap
from sweeps.store.record import Record, Trial

EFFECT_FRACTION = 0.15  # of √(achievable × (constant − achievable))
MIN_EFFECT_FRACTION = 0.02  # of the constant's error
STANDARD_ERRORS = 1.5
SINGLE_FOLD_STDS = 3  # about two standard errors of a difference between two models
MAX_NOISE_RATIO = 2  # of the std over folds to that of sampling the rows; more means an erratic trial


class Thresholds:
    def __init__(self, record: Record) -> None:
        setup, best = record.setup, record.best
        self._setup = setup
        self.constant = fmean(setup.constant_scores)
        self._reference = best.dev_scores if best else setup.constant_scores
        trees = record.reference.dev_scores if record.reference else ()
        self.trees = corrected_error(trees, self._reference) if trees else None
        self.target = setup.spec.validation.target_error
        reached = min(self.constant, best.dev_error if best else self.constant)
        reached = reached if self.trees is None else min(reached, self.trees)
        self.achievable = reached if self.target is None else self.target

        # The least difference that matters. It shrinks as the achievable error nears zero or the constant's.
        scale = sqrt(self.achievable * max(0.0, self.constant - self.achievable))
        self.min_effect = max(EFFECT_FRACTION * scale, MIN_EFFECT_FRACTION * self.constant)
        # The standard deviation of one fold's error: measured if it can be, and else as for a mean over rows.
        self._variance_per_error = self.constant / setup.dev_rows
        sampling_std = sqrt(reached * self._variance_per_error)
        measured = best.dev_spread if best and setup.folds > 1 else sampling_std
        self.fold_std = min(measured, MAX_NOISE_RATIO * sampling_std)

    def tolerance(self, folds: int, bias: float = 0) -> float:
        """The least difference that both matters and is beyond the noise of so many folds.

        A trial with a bias errs on more rows than the best one does, and its scores are noisier for it.
        """
        variance = self.fold_std**2 + max(0.0, bias) * self._variance_per_error
        return max(self.min_effect, STANDARD_ERRORS * sqrt(variance / folds))

    def dev_error(self, trial: Trial) -> float:
        """Over all folds: a pruned trial's is corrected for the folds that it skipped."""
        return corrected_error(trial.dev_scores, self._reference)

    def compare(self, first: Sequence[float], second: Sequence[float]) -> Outcome:
        """A single fold allows no test, and then only a gap far beyond the rows' noise counts."""
        found = compare_scores(first, second, self._setup.dev_rows / self._setup.train_rows)
        is_clear = found.folds == 1 and abs(found.difference) > SINGLE_FOLD_STDS * self.fold_std
        return "different" if is_clear else found.outcome

    def is_near(self, error: float, goal: float) -> bool:
        """Whether the error is below the goal, or too little above it to matter."""
        return error <= goal or (error - goal <= self.min_effect / 2 and not is_large_gap(error, goal))

    def is_below_constant(self, error: float) -> bool:
        return error < (1 - MIN_EFFECT_FRACTION) * self.constant

    def beats_guessing(self, scores: Sequence[float]) -> bool:
        is_lower = self.is_below_constant(corrected_error(scores, self._reference))
        return is_lower and self.compare(scores, self._setup.constant_scores) != "within_noise"
