"""Stopping a trial after its first folds, when it trails the leaders on those very folds."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, median, stdev

from sweeps.store.record import Trial

LEADERS = 3
ALLOWANCE = 0.03  # a trial that loses narrowly can still help the ensemble


def trails(scores: Sequence[float], leaders: Sequence[Trial]) -> bool:
    """Is the trial behind the best by more than the allowance, plus the noise between the leaders' folds?"""
    if not leaders:
        return False
    best, folds = leaders[0], len(scores)
    hardness = median(fmean(leader.calibrated_scores[:folds]) - leader.calibrated_error for leader in leaders)
    gaps = (
        [a - b for a, b in zip(each.calibrated_scores, best.calibrated_scores, strict=True)]
        for each in leaders[1:]
    )
    noise = fmean([stdev(each) for each in gaps] or [stdev(best.calibrated_scores)])
    return fmean(scores) - hardness > (1 + ALLOWANCE) * best.calibrated_error + noise / sqrt(folds)
