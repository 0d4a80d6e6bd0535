"""Comparing errors on shared folds. Every claim that a difference is real, or is noise, comes from here."""

from collections.abc import Sequence
from math import inf, sqrt
from statistics import fmean, median, variance
from typing import Literal, NamedTuple

lazy from scipy.special import stdtr, stdtrit  # Student's t; scipy.stats takes far longer to import

from sweeps.store.record import Record, Setup, Trial

SIGNIFICANCE = 0.05
LARGE_GAP = 0.1  # of the larger error; such a gap is never called noise
MIN_FOLDS = 3  # to call a gap noise, or consistent; with two, even t = 12 is not significant

Outcome = Literal["different", "within_noise", "too_few_folds"]


class Comparison(NamedTuple):
    difference: float  # the first mean error minus the second, on the folds that both have
    standard_error: float | None  # None with a single fold, as are the p-values
    p_value: float | None
    folds: int
    relative_p_value: float | None  # of the same test on each fold's difference over its sum
    outcome: Outcome

    @property
    def significant(self) -> bool:
        return self.outcome == "different"

    @property
    def margin(self) -> float:
        """Half the width of the difference's 95% interval."""
        if self.standard_error is None:
            return inf
        return float(stdtrit(self.folds - 1, 1 - SIGNIFICANCE / 2)) * self.standard_error


def compare(first: Trial, second: Trial, setup: Setup) -> Comparison:
    return compare_scores(first.dev_scores, second.dev_scores, setup.dev_rows / setup.train_rows)


def compare_scores(first: Sequence[float], second: Sequence[float], dev_per_train: float) -> Comparison:
    """Tests whether two models' errors differ. `dev_per_train` is a fold's dev rows per training row.

    Where folds differ in scale, as they do forward in time, even an error that is double on every fold has
    differences too scattered to be significant. So a large gap is also tested in relative terms.
    """
    pairs = list(zip(first, second, strict=False))
    differences, folds = [a - b for a, b in pairs], len(pairs)
    mean = fmean(differences)
    if folds < 2:
        return Comparison(mean, None, None, folds, None, "too_few_folds")
    ratios = [(a - b) / (abs(a) + abs(b) or 1) for a, b in pairs]
    error, p_value = corrected_t_test(differences, dev_per_train)
    _, relative_p_value = corrected_t_test(ratios, dev_per_train)
    is_large = is_large_gap(fmean(first[:folds]), fmean(second[:folds]))
    is_consistent = folds >= MIN_FOLDS and relative_p_value < SIGNIFICANCE and mean * fmean(ratios) > 0
    outcome: Outcome = "too_few_folds" if is_large or folds < MIN_FOLDS else "within_noise"
    if p_value < SIGNIFICANCE or (is_large and is_consistent):
        outcome = "different"
    return Comparison(mean, error, p_value, folds, relative_p_value, outcome)


def is_large_gap(first: float, second: float) -> bool:
    return abs(first - second) > LARGE_GAP * max(abs(first), abs(second))


def leaderboard_marks(record: Record) -> dict[int, str]:
    """By trial number, "=" if within noise of the best, and "?" if the folds are too few to tell."""
    ranking, marks = record.ranking, {"within_noise": "=", "too_few_folds": "?"}
    others = ranking[1:] if record.setup.folds > 1 else []
    outcomes = {trial.number: compare(trial, ranking[0], record.setup).outcome for trial in others}
    return {number: marks[outcome] for number, outcome in outcomes.items() if outcome in marks}


def tied_with_best(record: Record) -> set[int]:
    """The best trial, and the complete trials that are within noise of it."""
    tied = {number for number, mark in leaderboard_marks(record).items() if mark == "="}
    return tied | {record.best.number} if record.best else tied


def corrected_error(scores: Sequence[float], *references: Sequence[float]) -> float:
    """The error over all folds, estimated from `scores` on the first few, as of a pruned trial.

    Each reference has scores on all folds, and so shows how much harder than average the first few are.
    That of a worse model is scaled down, since its scores vary more.
    """
    error = fmean(scores)
    means = [(fmean(each[: len(scores)]), fmean(each)) for each in references]
    excess = median((few - whole) * (error / few if 0 <= error < few else 1) for few, whole in means)
    return max(0.0, error - excess)


def corrected_t_test(differences: Sequence[float], dev_per_train: float) -> tuple[float, float]:
    """The standard error and p-value of Nadeau and Bengio's (2003) test, for folds that share training rows.

    t = mean(d) / √((1/J + n_dev/n_train)·s²) over J differences, with J − 1 degrees of freedom.
    """
    mean, folds = fmean(differences), len(differences)
    error = sqrt((1 / folds + dev_per_train) * variance(differences))
    t = abs(mean) / error if error else inf if mean else 0.0
    return error, float(2 * stdtr(folds - 1, -t))
