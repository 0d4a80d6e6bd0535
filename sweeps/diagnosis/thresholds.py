"""The errors against which a study's trials are judged, and how large a difference must be to count."""

from math import sqrt
from statistics import fmean

from sweeps.store.record import Record, Trial

MATERIAL_SHARE = 0.15  # of √(achievable × (constant − achievable))
SMALLEST_SHARE = 0.02  # of the constant's error
STANDARD_ERRORS = 1.5
MOST_SPREAD = 2  # times what the rows explain; more is the mark of an erratic trial, and excuses nothing


class Yardsticks:
    def __init__(self, record: Record) -> None:
        setup, best = record.setup, record.best
        self.constant = fmean(setup.constant_scores)
        self.trees = _trees_error(record)
        self.target = setup.spec.validation.target_error
        reached = min(self.constant, best.dev_error if best else self.constant)
        reached = reached if self.trees is None else min(reached, self.trees)
        self.achievable = reached if self.target is None else self.target

        # A difference is material on the scale of both the error that is left and the error that was
        # removed, so the bar falls as the achievable error nears either zero or the constant's.
        scale = sqrt(self.achievable * max(0.0, self.constant - self.achievable))
        self.material = max(MATERIAL_SHARE * scale, SMALLEST_SHARE * self.constant)
        # The standard deviation of one fold's error: measured if it can be, and else as for a mean over rows.
        self._variance_per_error = self.constant / setup.dev_rows
        by_rows = sqrt(reached * self._variance_per_error)
        self.fold_noise = min(best.dev_spread, MOST_SPREAD * by_rows) if best and setup.folds > 1 else by_rows

        scores = best.dev_scores if best else setup.constant_scores
        self._luck = [fmean(scores[: folds + 1]) - fmean(scores) for folds in range(len(scores))]

    def tolerance(self, folds: int, bias: float = 0) -> float:
        """The least difference that is both material and beyond the noise of so many folds.

        A trial with a bias errs on more rows than the best one does, and its scores are noisier for it.
        """
        variance = self.fold_noise**2 + max(0.0, bias) * self._variance_per_error
        return max(self.material, STANDARD_ERRORS * sqrt(variance / folds))

    def dev_error(self, trial: Trial) -> float:
        """Over all folds: a pruned trial's is corrected by how hard the best trial found the same ones."""
        return max(0.0, trial.dev_error - self._luck[len(trial.dev_scores) - 1])

    def beats_constant(self, error: float) -> bool:
        return error < (1 - SMALLEST_SHARE) * self.constant


def _trees_error(record: Record) -> float | None:
    """Over all folds, though the trees may have met only the first: they are paired with the best trial."""
    if not record.reference or not (trees := record.reference.dev_scores):
        return None
    scores = record.best.dev_scores if record.best else record.setup.constant_scores
    shared = fmean(scores[: len(trees)])
    return fmean(trees) * fmean(scores) / shared if shared else fmean(scores) + fmean(trees)
