"""Stopping a trial after its first folds, when it trails the leaders on those very folds."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, median, stdev

from sweeps.evaluate.record import Trial

LEADERS = 3
ALLOWANCE = 0.02  # a trial that loses narrowly can still help the ensemble


def trails(scores: Sequence[float], leaders: Sequence[Trial]) -> bool:
    """Is the trial behind the best by more than the allowance, plus the noise between the leaders' folds?"""
    if not leaders:
        return False
    best = leaders[0]
    paired = fmean(
        median(leader.dev_scores[fold] - leader.dev_error for leader in leaders)
        for fold in range(len(scores))
    )
    behind = fmean(scores) - (best.dev_error + paired)
    noises = [
        stdev(a - b for a, b in zip(each.dev_scores, best.dev_scores, strict=True)) for each in leaders[1:]
    ]
    noise = fmean(noises) if noises else best.dev_spread
    return behind > ALLOWANCE * best.dev_error + noise / sqrt(len(scores))
