"""Comparing trials on the folds that they share."""

from collections.abc import Sequence
from math import inf, sqrt
from statistics import fmean, median, variance
from typing import NamedTuple

from sweeps.store.record import Record, Setup, Trial

SIGNIFICANCE = 0.05


class Comparison(NamedTuple):
    difference: float  # the first trial's mean dev error minus the second's, on the folds that both finished
    standard_error: float | None  # None with a single fold, as is p
    p_value: float | None
    folds: int

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE


def compare(first: Trial, second: Trial, setup: Setup) -> Comparison:
    """Nadeau and Bengio's (2003) paired t-test, which allows for folds that share training rows.

    t = mean(d) / √((1/J + n_dev/n_train)·s²) over J differences, with J − 1 degrees of freedom.
    """
    differences = [a - b for a, b in zip(first.dev_scores, second.dev_scores, strict=False)]
    mean, folds = fmean(differences), len(differences)
    if folds < 2:
        return Comparison(mean, None, None, folds)
    from scipy.special import stdtr  # Student's t; scipy.stats takes far longer to import

    error = sqrt((1 / folds + setup.dev_rows / setup.train_rows) * variance(differences))
    t = abs(mean) / error if error else inf if mean else 0.0
    return Comparison(mean, error, float(2 * stdtr(folds - 1, -t)), folds)


def tied_with_best(record: Record) -> set[int]:
    """The complete trials that the folds cannot tell from the best, which is among them."""
    best, setup = record.best, record.setup
    if not best or setup.folds == 1:
        return {best.number} if best else set()
    return {trial.number for trial in record.ranking if not compare(trial, best, setup).significant}


def corrected_error(scores: Sequence[float], *references: Sequence[float]) -> float:
    """The error over all folds, estimated from `scores` on the first few, as of a pruned trial.

    Each reference has scores on all folds, and so shows how much harder than average the first few are.
    """
    excess = median(fmean(each[: len(scores)]) - fmean(each) for each in references)
    return max(0.0, fmean(scores) - excess)
