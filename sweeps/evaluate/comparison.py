"""Is one trial really better than another?"""

from math import atan, cos, inf, pi, sin, sqrt
from statistics import fmean, variance
from typing import NamedTuple

from sweeps.store.record import Record, Setup, Trial

SIGNIFICANCE = 0.05


class Comparison(NamedTuple):
    difference: float  # the first trial's mean dev error less the second's, on the folds that both finished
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
    error = sqrt((1 / folds + setup.dev_rows / setup.train_rows) * variance(differences))
    t = abs(mean) / error if error else inf if mean else 0.0
    return Comparison(mean, error, two_sided_p(t, folds - 1), folds)


def tied_with_best(record: Record) -> set[int]:
    """The complete trials that the folds cannot tell from the best, which is among them."""
    if not record.best:
        return set()
    best, setup = record.best, record.setup
    if setup.folds == 1:
        return {best.number}
    return {trial.number for trial in record.ranking if not compare(trial, best, setup).significant}


def two_sided_p(t: float, freedom: int) -> float:
    """Student's t by its finite series, since importing SciPy would double the time of `sweeps show`."""
    angle, odd = atan(t / sqrt(freedom)), freedom % 2
    term, total = cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = (angle + sin(angle) * total) * 2 / pi if odd else sin(angle) * total
    return max(0.0, 1 - inside)
