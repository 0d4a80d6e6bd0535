"""Stopping a trial after its first folds, when it trails the leaders on those very folds."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, median, stdev

from sweeps.evaluate.record import Trial

LEADERS = 3
ALLOWANCE = 0.03  # a trial that loses narrowly can still help the ensemble


def trails(scores: Sequence[float], leaders: Sequence[Trial]) -> bool:
    """Is the trial behind the best by more than the allowance, plus the noise between the leaders' folds?"""
    if not leaders:
        return False
    best, folds = leaders[0], len(scores)
    hardness = median(fmean(leader.promises[:folds]) - leader.promise for leader in leaders)
    gaps = ([a - b for a, b in zip(each.promises, best.promises, strict=True)] for each in leaders[1:])
    noise = fmean([stdev(each) for each in gaps] or [stdev(best.promises)])
    return fmean(scores) - hardness > (1 + ALLOWANCE) * best.promise + noise / sqrt(folds)
