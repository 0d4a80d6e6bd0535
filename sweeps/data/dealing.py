"""Ways to deal rows into parts. Each returns the part of every row."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sweeps.data.dataset import Rows


def _shuffled_within(strata: Rows, rng: np.random.Generator) -> Rows:
    shuffled = rng.permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]


def deal_rows(strata: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Deal like cards: the parts, and each stratum's share of them, differ by at most one row."""
    parts = np.empty(len(strata), dtype=np.intp)
    parts[_shuffled_within(strata, rng)] = np.arange(len(strata)) % count
    return parts


def stratified_sample(strata: Rows, fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """That fraction of each stratum, leaving two rows where it can: one to train on and one to score."""
    sizes = np.bincount(strata)
    spare = np.maximum(sizes - 2, 0) if sizes.max() > 2 else np.maximum(sizes - 1, 0)
    taken = np.minimum(np.floor(sizes * fraction).astype(np.intp), spare)
    wanted = max(1, round(fraction * len(strata)))
    by_remainder = np.argsort(taken - sizes * fraction, kind="stable")
    taken[by_remainder[(taken < spare)[by_remainder]][: wanted - taken.sum()]] += 1

    ordered = _shuffled_within(strata, rng)
    rank = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    held = np.empty(len(strata), dtype=bool)
    held[ordered] = rank < np.repeat(taken, sizes)
    return held


def deal_groups(
    groups: NDArray[np.int32], strata: Rows, shares: Sequence[float], rng: np.random.Generator
) -> Rows:
    """Give each group, large ones first, to the part that is furthest behind its share."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    # A group counts towards its rarest stratum, which is the one that a part could end up without.
    by_rarity = np.argsort(np.bincount(strata), kind="stable")
    rarest = np.full(len(sizes), len(by_rarity))
    np.minimum.at(rarest, members, np.argsort(by_rarity)[strata])
    stratum_sizes = np.bincount(rarest, sizes).tolist()

    overall = [0.0] * len(shares)
    by_stratum = [[0.0] * len(shares) for _ in stratum_sizes]
    parts = np.empty(len(sizes), dtype=np.intp)
    order = np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes)))  # jitter makes repeats differ
    for group, size, stratum in zip(
        order.tolist(), sizes[order].tolist(), rarest[order].tolist(), strict=True
    ):
        loads = [total + own for total, own in zip(overall, by_stratum[stratum], strict=True)]
        parts[group] = part = loads.index(min(loads))
        overall[part] += size / len(groups) / shares[part]
        by_stratum[stratum][part] += size / stratum_sizes[stratum] / shares[part]
    return parts[members]


def cut_periods(times: NDArray[np.float64], shares: Sequence[float]) -> Rows:
    """Cut time into periods of about these shares of the rows. Equal times stay together."""
    distinct, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    rows_before = np.cumsum(counts) - counts
    starts = [0]
    for period, goal in enumerate(np.cumsum(shares)[:-1] * len(times), start=1):
        nearest = int(np.abs(rows_before - goal).argmin())
        latest = len(distinct) - (len(shares) - period)  # leave a moment for each later period
        starts.append(max(starts[-1] + 1, min(nearest, latest)))
    return np.searchsorted(starts, moments, side="right") - 1
