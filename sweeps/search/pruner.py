"""Stopping a trial after its first folds, when it trails the leaders on the same folds."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev

from sweeps.evaluate.comparison import corrected_error
from sweeps.store.record import Trial

LEADERS = 3
MARGIN = 0.03  # a trial that loses narrowly can still help the ensemble


def should_prune(scores: Sequence[float], leaders: Sequence[Trial]) -> bool:
    """Is the trial behind the best by more than the margin, plus the noise between the leaders' folds?"""
    if not leaders:
        return False
    best, *others = references = [leader.calibrated_scores for leader in leaders]
    noise = fmean([stdev(a - b for a, b in zip(each, best, strict=True)) for each in others] or [stdev(best)])
    return corrected_error(scores, *references) > (1 + MARGIN) * fmean(best) + noise / sqrt(len(scores))
