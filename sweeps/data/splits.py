"""Divide a table's rows into test rows and folds."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import coo_array, csgraph
lazy from sklearn.model_selection import StratifiedKFold, train_test_split

from sweeps.config.spec import MAX_FOLDS, ValidationSpec
from sweeps.data.dataset import Dataset, Fold, Rows
from sweeps.data.roles import balanced_class_weights
from sweeps.errors import SweepsError, option

if TYPE_CHECKING:
    from sweeps.data.table import Table

DEFAULT_FOLDS = 5
REPEATS_BELOW_ROWS = {100: 3, 300: 2}
SINGLE_SPLIT_ROWS = 200_000
QUANTILE_STRATA = 10
MAX_JOINED_SHARE = 0.15  # of the rows; a larger group would not fit in a fold
MAX_PLACED_GROUPS = 20_000  # the smaller groups beyond these are dealt out, which is quicker
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples fill the interval from 0 to 1 evenly


def split(table: Table, validation: ValidationSpec, seed: int, folds: tuple[Fold, ...] = ()) -> Dataset:
    """The table with its test rows and folds, which are drawn here unless `folds` are given.

    With both groups and an order, some rows may be in neither.
    """
    table = replace(table, groups=_groups_with_copies(table))
    splitter = _Splitter(table, np.random.RandomState(seed))
    rows, test = np.arange(table.own_rows), np.arange(table.own_rows, len(table.y))
    if not len(test) and validation.test_fraction > 0:
        rows, test = splitter.hold_out(rows, validation.test_fraction)
    folds, n_classes = folds or _draw_folds(table, splitter, rows, validation), len(table.schema.classes)
    weights = _weights(table, rows)
    return Dataset(table.features, table.y, n_classes, weights, table.groups, folds, test, table.positions)


def given_folds(table: Table, given: Any, rows: Any) -> tuple[Fold, ...]:
    """Folds from a scikit-learn splitter, from pairs of training and dev indices, or from each row's fold.

    Indices count all of the user's `rows`, those without a target too.
    """
    count, name = table.own_rows + table.rows_without_target, option("folds")
    index = np.full(count, -1)  # each row's number in the table
    index[slice(None) if table.positions is None else table.positions] = np.arange(table.own_rows)
    try:
        if hasattr(given, "split"):
            groups = None if table.groups is None else table.groups[index]
            given = given.split(rows if hasattr(rows, "shape") else index[:, None], table.y[index], groups)
        elif hasattr(given, "__len__") and len(given) == count and np.isscalar(next(iter(given))):
            labels = np.asarray(given)
            given = ((labels != label, labels == label) for label in np.unique(labels))
        pairs = [
            (index[np.asarray(train)], index[np.asarray(dev)]) for train, dev in islice(given, MAX_FOLDS + 1)
        ]
    except (IndexError, TypeError, ValueError) as error:
        raise SweepsError(
            f"{name} does not split these {count:,} rows: {str(error).rstrip('.')}. Pass a number, "
            "a splitter, pairs of training and dev indices, or one fold label for each row."
        ) from error
    folds = tuple(Fold(*(np.unique(part[part >= 0]) for part in pair)) for pair in pairs)
    if not 0 < len(folds) <= MAX_FOLDS:
        raise SweepsError(f"{name} must give from 1 to {MAX_FOLDS} folds.")
    for number, (train, dev) in enumerate(folds):
        if not len(train) or not len(dev) or np.isin(dev, train).any():
            raise SweepsError(f"In {name}, fold {number} needs training rows and dev rows, and none in both.")
    return folds


def _draw_folds(
    table: Table, splitter: _Splitter, rows: Rows, validation: ValidationSpec
) -> tuple[Fold, ...]:
    max_folds = splitter.max_folds(rows)
    count = validation.folds or (1 if table.own_rows >= SINGLE_SPLIT_ROWS else min(DEFAULT_FOLDS, max_folds))
    if not 1 <= count <= max_folds:
        raise SweepsError(
            f"Too few {splitter.units} are left beside the test rows for {max(count, 1)} folds. "
            f"Lower {option('folds')} or {option('test_fraction')}, or add more."
        )
    return tuple(fold for _ in range(_repeats(table, validation)) for fold in splitter.folds(rows, count))


def _groups_with_copies(table: Table) -> NDArray[np.int32] | None:
    """The groups, with those joined that hold copies of one row. Without groups, each row is one."""
    groups, originals = table.groups, table.originals
    if np.array_equal(originals, np.arange(len(originals))):
        return groups
    if groups is None:
        return originals.astype(np.int32)
    links = coo_array((np.ones(len(groups)), (groups, groups[originals])), shape=(groups.max() + 1,) * 2)
    joined: NDArray[np.int32] = csgraph.connected_components(links, directed=False)[1][groups]
    return joined if np.bincount(joined).max() <= MAX_JOINED_SHARE * len(groups) else groups


def default_repeats(rows: int) -> int:
    return next((repeats for limit, repeats in REPEATS_BELOW_ROWS.items() if rows < limit), 1)


def _repeats(table: Table, validation: ValidationSpec) -> int:
    if table.order is None:
        return validation.repeats or default_repeats(table.own_rows)
    if validation.repeats not in (None, 1):
        raise SweepsError(
            f"Folds that go forward in time are the same each time. Remove {option('repeats')}."
        )
    return 1


def _weights(table: Table, rows: Rows) -> NDArray[np.float64] | None:
    """Row weights, which balance the classes among `rows` if the study asks for that."""
    if not table.balance_classes:
        return table.weights
    weights = np.ones(len(table.y)) if table.weights is None else table.weights
    by_class = balanced_class_weights(table.y[rows], weights[rows], len(table.schema.classes))
    return np.asarray(weights * by_class[table.y])


class _Splitter:
    def __init__(self, table: Table, rng: np.random.RandomState) -> None:
        self._table, self._rng = table, rng

    @property
    def units(self) -> str:
        """What a split keeps whole, for messages."""
        if self._table.order is not None:
            return "distinct times" if self._table.groups is None else "distinct times or groups"
        return "rows" if self._table.groups is None else "groups"

    def max_folds(self, rows: Rows) -> int:
        if self._table.order is not None:
            return len(np.unique(self._table.order[rows])) - 1
        units = len(rows) if self._table.groups is None else len(np.unique(self._table.groups[rows]))
        return units if units > 1 else 0

    def hold_out(self, rows: Rows, fraction: float) -> Fold:
        order, groups, shares = self._table.order, self._table.groups, [1 - fraction, fraction]
        if order is not None:
            periods = _time_periods(order[rows], shares)
            return self._forward(rows[periods == 0], rows[periods == 1])
        if groups is not None:
            is_held = _group_parts(groups[rows], self._strata(rows), shares, self._rng) == 1
        else:
            is_held = _stratified_sample(self._strata(rows), fraction, self._rng)
        return self._fold(rows[~is_held], rows[is_held])

    def folds(self, rows: Rows, count: int) -> list[Fold]:
        order, groups = self._table.order, self._table.groups
        if count == 1:
            return [self.hold_out(rows, 0.1 if self._table.own_rows >= SINGLE_SPLIT_ROWS else 0.2)]
        if order is not None:
            periods = _time_periods(order[rows], [1 / (count + 1)] * (count + 1))
            return [self._forward(rows[periods < dev], rows[periods == dev]) for dev in range(1, count + 1)]
        if groups is not None:
            parts = _group_parts(groups[rows], self._strata(rows), [1 / count] * count, self._rng)
        else:
            parts = _stratified_parts(self._strata(rows), count, self._rng)
        return [self._fold(rows[parts != dev], rows[parts == dev]) for dev in range(count)]

    def _strata(self, rows: Rows) -> Rows:
        """Classes or, for regression, quantile bins of the target."""
        y: NDArray[np.float64] = self._table.y[rows]
        if self._table.schema.classes:
            return y.astype(np.intp)
        bins = min(QUANTILE_STRATA, 1 + len(y) // 20)
        return np.searchsorted(np.quantile(y, np.arange(1, bins) / bins), y)

    def _forward(self, earlier: Rows, later: Rows) -> Fold:
        """Train on earlier rows and score on later ones, with no group in both."""
        if (groups := self._table.groups) is None:
            return self._fold(earlier, later)
        if np.isin(groups[earlier], groups[later]).mean() > 0.5:
            # Groups last long, so scoring them all would leave little to train on. Score a fifth of them.
            shared = self._rng.permutation(np.intersect1d(groups[earlier], groups[later]))
            later = later[~np.isin(groups[later], shared[max(1, len(shared) // 5) :])]
        return self._fold(earlier[~np.isin(groups[earlier], groups[later])], later)

    def _fold(self, train: Rows, dev: Rows) -> Fold:
        if not len(train) or not len(dev):
            raise SweepsError(
                f"The table has too few {self.units} to keep some aside. Lower {option('folds')}, "
                f"set {option('test_fraction', 0)}, or choose a finer column to group or order by."
            )
        return Fold(train, dev)


def _stratified_parts(strata: Rows, count: int, rng: np.random.RandomState) -> Rows:
    """Each row's fold. The folds, and each stratum's share of them, differ by at most one row."""
    parts = np.empty(len(strata), dtype=np.intp)
    if np.bincount(strata).max() < count:  # StratifiedKFold refuses when every stratum is this small
        parts[np.lexsort((rng.random(len(strata)), strata))] = np.arange(len(strata)) % count
        return parts
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the profile names rare classes
        folds = StratifiedKFold(count, shuffle=True, random_state=rng).split(parts, strata)
        for part, (_, dev) in enumerate(folds):
            parts[dev] = part
    return parts


def _stratified_sample(strata: Rows, fraction: float, rng: np.random.RandomState) -> NDArray[np.bool_]:
    """Which rows to hold out. A rare stratum keeps two rows back: one to train on and one to score."""
    sizes, is_held = np.bincount(strata), np.ones(len(strata), dtype=bool)
    for rare in np.flatnonzero(sizes * (1 - fraction) < 3):
        is_held[rng.permutation(np.flatnonzero(strata == rare))[: 2 if sizes.max() > 2 else 1]] = False
    rows, wanted = np.flatnonzero(is_held), max(1, round(fraction * len(strata)))
    if wanted < len(rows):
        # To stratify, scikit-learn needs two rows of each stratum, and room for each on both sides.
        sizes = np.bincount(strata[rows])
        labels = np.where(sizes[strata[rows]] > 1, strata[rows], sizes.argmax())
        stratify = labels if len(np.unique(labels)) <= min(wanted, len(rows) - wanted) else None
        is_held[train_test_split(rows, test_size=wanted, stratify=stratify, random_state=rng)[0]] = False
    return is_held


def _group_parts(
    groups: NDArray[np.int32], strata: Rows, shares: Sequence[float], rng: np.random.RandomState
) -> Rows:
    """Each row's part. Each group, large ones first, goes to the part that is furthest below its share.

    StratifiedGroupKFold makes only equal parts, and takes 9 s for 100,000 groups, where this takes 0.2 s.
    """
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
    order, dealt = order[:MAX_PLACED_GROUPS], order[MAX_PLACED_GROUPS:]
    turns = np.arange(len(dealt)) * GOLDEN_RATIO % 1
    parts[dealt[np.argsort(rarest[dealt], kind="stable")]] = np.searchsorted(np.cumsum(shares)[:-1], turns)
    for group, size, stratum in np.column_stack([order, sizes[order], rarest[order]]).tolist():
        loads = [total + own for total, own in zip(overall, by_stratum[stratum], strict=True)]
        parts[group] = part = loads.index(min(loads))
        overall[part] += size / len(groups) / shares[part]
        by_stratum[stratum][part] += size / stratum_sizes[stratum] / shares[part]
    return parts[members]


def _time_periods(times: NDArray[np.float64], shares: Sequence[float]) -> Rows:
    """Each row's period. Periods hold about these shares of the rows, and equal times stay together.

    TimeSeriesSplit cuts through equal times or, given the distinct ones, ignores how many rows each has.
    """
    distinct, ranks, counts = np.unique(times, return_inverse=True, return_counts=True)
    rows_before = np.cumsum(counts) - counts
    starts = [0]
    for period, goal in enumerate(np.cumsum(shares)[:-1] * len(times), start=1):
        nearest = int(np.abs(rows_before - goal).argmin())
        latest = len(distinct) - (len(shares) - period)  # leave a time for each later period
        starts.append(max(starts[-1] + 1, min(nearest, latest)))
    return np.searchsorted(starts, ranks, side="right") - 1
