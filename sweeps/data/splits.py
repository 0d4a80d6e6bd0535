"""Divide a table's rows into test rows and folds."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sweeps.config.spec import ValidationSpec
from sweeps.data.dataset import Dataset, Fold, Rows
from sweeps.data.dealing import cut_periods, deal_groups, deal_rows, stratified_sample
from sweeps.errors import SweepsError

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
            periods = cut_periods(self._table.order[rows], [1 - fraction, fraction])
            return self._forward(rows[periods == 0], rows[periods == 1])
        if self._table.groups is not None:
            held = (
                deal_groups(self._table.groups[rows], self._strata(rows), [1 - fraction, fraction], self._rng)
                == 1
            )
        else:
            held = stratified_sample(self._strata(rows), fraction, self._rng)
        return self._checked(rows[~held], rows[held])

    def folds(self, rows: Rows, count: int) -> list[Fold]:
        if count == 1:
            return [self.hold_out(rows, 0.1 if self._table.own_rows >= SINGLE_SPLIT_ROWS else 0.2)]
        if self._table.order is not None:
            periods = cut_periods(self._table.order[rows], [1 / (count + 1)] * (count + 1))
            return [self._forward(rows[periods < dev], rows[periods == dev]) for dev in range(1, count + 1)]
        if self._table.groups is not None:
            parts = deal_groups(self._table.groups[rows], self._strata(rows), [1 / count] * count, self._rng)
        else:
            parts = deal_rows(self._strata(rows), count, self._rng)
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
