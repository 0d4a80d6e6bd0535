"""Divide a table's rows into test rows and folds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sweeps.data.arrays import Dataset, Fold, Rows
from sweeps.errors import SweepsError
from sweeps.spec.data import ValidationSpec

if TYPE_CHECKING:
    from sweeps.data.table import Table

DEFAULT_FOLDS = 5
REPEATS_BELOW_ROWS = {100: 3, 300: 2}
SINGLE_SPLIT_ROWS = 200_000
QUANTILE_STRATA = 10


def split(table: "Table", validation: ValidationSpec, seed: int) -> Dataset:
    """With both groups and an order, some rows may be in no fold and not among the test rows either."""
    splitter = _Splitter(table, np.random.default_rng(seed))
    rows, test = np.arange(table.own_rows), np.arange(table.own_rows, len(table.y))
    if not len(test) and validation.test_fraction > 0:
        rows, test = splitter.hold_out(rows, validation.test_fraction)

    most = splitter.most_folds(rows)
    count = validation.folds or (1 if table.own_rows >= SINGLE_SPLIT_ROWS else min(DEFAULT_FOLDS, most))
    if not 1 <= count <= most:
        raise SweepsError(
            f"Too few {splitter.units} are left beside the test rows for {max(count, 1)} folds. "
            "Lower --folds or --test-fraction, or add more."
        )
    repeats = _repeats(table, validation)
    folds = tuple(fold for _ in range(repeats) for fold in splitter.folds(rows, count))
    n_classes = len(table.schema.classes)
    return Dataset(table.features, table.y, n_classes, _weights(table, rows), table.groups, folds, test)


def _repeats(table: "Table", validation: ValidationSpec) -> int:
    if table.order is None:
        by_size = (repeats for limit, repeats in REPEATS_BELOW_ROWS.items() if table.own_rows < limit)
        return validation.repeats or next(by_size, 1)
    if validation.repeats not in (None, 1):
        raise SweepsError("Folds that go forward in time are the same each time. Remove `repeats`.")
    return 1


def _weights(table: "Table", rows: Rows) -> NDArray[np.float64] | None:
    if not table.balance_classes:
        return table.weights
    weights = np.ones(len(table.y)) if table.weights is None else table.weights
    totals = np.bincount(table.y[rows], weights[rows], minlength=len(table.schema.classes))
    even = totals.sum() / np.count_nonzero(totals)
    return np.asarray(weights * (even / np.where(totals > 0, totals, even))[table.y])


class _Splitter:
    def __init__(self, table: "Table", rng: np.random.Generator) -> None:
        self._table, self._rng = table, rng

    @property
    def units(self) -> str:
        """What cannot be cut in two."""
        if self._table.order is not None:
            return "distinct times" if self._table.groups is None else "distinct times or groups"
        return "rows" if self._table.groups is None else "groups"

    def most_folds(self, rows: Rows) -> int:
        if self._table.order is not None:
            return len(np.unique(self._table.order[rows])) - 1
        units = len(rows) if self._table.groups is None else len(np.unique(self._table.groups[rows]))
        return units if units > 1 else 0

    def hold_out(self, rows: Rows, fraction: float) -> Fold:
        if self._table.order is not None:
            periods = _periods(self._table.order[rows], [1 - fraction, fraction])
            return self._forward(rows[periods == 0], rows[periods == 1])
        if self._table.groups is not None:
            held = (
                _deal_groups(
                    self._table.groups[rows], self._strata(rows), [1 - fraction, fraction], self._rng
                )
                == 1
            )
        else:
            held = _sample(self._strata(rows), fraction, self._rng)
        return self._checked(rows[~held], rows[held])

    def folds(self, rows: Rows, count: int) -> list[Fold]:
        if count == 1:
            return [self.hold_out(rows, 0.1 if self._table.own_rows >= SINGLE_SPLIT_ROWS else 0.2)]
        if self._table.order is not None:
            periods = _periods(self._table.order[rows], [1 / (count + 1)] * (count + 1))
            return [self._forward(rows[periods < dev], rows[periods == dev]) for dev in range(1, count + 1)]
        if self._table.groups is not None:
            parts = _deal_groups(self._table.groups[rows], self._strata(rows), [1 / count] * count, self._rng)
        else:
            parts = _deal_rows(self._strata(rows), count, self._rng)
        return [self._checked(rows[parts != dev], rows[parts == dev]) for dev in range(count)]

    def _strata(self, rows: Rows) -> Rows:
        """Classes or, for regression, bands of the target."""
        y = self._table.y[rows]
        if self._table.schema.classes:
            return y.astype(np.intp)
        bands = min(QUANTILE_STRATA, 1 + len(y) // 20)
        return np.searchsorted(np.quantile(y, np.arange(1, bands) / bands), y)

    def _forward(self, earlier: Rows, later: Rows) -> Fold:
        """Train on earlier rows and score on later ones, with no group in both."""
        if (groups := self._table.groups) is None:
            return self._checked(earlier, later)
        if np.isin(groups[earlier], groups[later]).mean() > 0.5:
            # Groups last long, so scoring them all would leave little to train on. Score a fifth of them.
            shared = self._rng.permutation(np.intersect1d(groups[earlier], groups[later]))
            later = later[~np.isin(groups[later], shared[max(1, len(shared) // 5) :])]
        return self._checked(earlier[~np.isin(groups[earlier], groups[later])], later)

    def _checked(self, train: Rows, dev: Rows) -> Fold:
        if not len(train) or not len(dev):
            raise SweepsError(
                f"The table has too few {self.units} to keep some aside. "
                "Lower --folds, pass --test-fraction 0, or choose a finer column to group or order by."
            )
        return Fold(train, dev)


def _shuffled_within(strata: Rows, rng: np.random.Generator) -> Rows:
    shuffled = rng.permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]


def _deal_rows(strata: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Deal like cards: the parts, and each stratum's share of them, differ by at most one row."""
    parts = np.empty(len(strata), dtype=np.intp)
    parts[_shuffled_within(strata, rng)] = np.arange(len(strata)) % count
    return parts


def _sample(strata: Rows, fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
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


def _deal_groups(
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


def _periods(times: NDArray[np.float64], shares: Sequence[float]) -> Rows:
    """Cut time into periods of about these shares of the rows. Equal times stay together."""
    distinct, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    rows_before = np.cumsum(counts) - counts
    starts = [0]
    for period, goal in enumerate(np.cumsum(shares)[:-1] * len(times), start=1):
        nearest = int(np.abs(rows_before - goal).argmin())
        latest = len(distinct) - (len(shares) - period)  # leave a moment for each later period
        starts.append(max(starts[-1] + 1, min(nearest, latest)))
    return np.searchsorted(starts, moments, side="right") - 1
