"""A table as plain arrays. Workers import this module, so it needs NumPy alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeps.columns import MISSING_LEVEL as MISSING_LEVEL
from sweeps.columns import UNSEEN_LEVEL as UNSEEN_LEVEL

Rows = NDArray[np.intp]
Split = int | range  # a fold by its number, or rows to train on with none to score


class Features(NamedTuple):
    """Raw features: nothing here is imputed, scaled or otherwise learned."""

    numbers: NDArray[np.float64]  # (rows, numeric features), finite, or NaN where missing
    codes: NDArray[np.int32]  # (rows, category columns), indices into the column's sorted levels
    texts: NDArray[np.object_]  # (rows, text columns and categories with n-grams), str, "" where missing

    @property
    def parts(self) -> tuple[NDArray[Any], ...]:
        return self

    def take(self, rows: Rows | slice) -> Features:
        return Features(self.numbers[rows], self.codes[rows], self.texts[rows])

    @classmethod
    def concatenate(cls, parts: Iterable[Features]) -> Features:
        return cls._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


class Fold(NamedTuple):
    train: Rows
    dev: Rows


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every labelled row of a study, and how they are split."""

    features: Features
    y: NDArray[Any]  # class numbers, or float64 values
    n_classes: int  # 0 for regression
    weights: NDArray[np.float64] | None  # row weight times class weight
    groups: NDArray[np.int32] | None
    folds: tuple[Fold, ...]  # all repeats, one after another
    test: Rows
    positions: Rows | None = None  # where each row stood in its table, if rows without a target were left out

    def training_rows(self, split: Split) -> Rows:
        return self.folds[split].train if isinstance(split, int) else np.arange(split.start, split.stop)

    def y_and_weights(self, rows: Rows) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The targets and weights that a metric needs."""
        return self.y[rows], np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def units(self, rows: Rows) -> Rows:
        """What is independent of what: each row's group, or else the row itself."""
        return rows if self.groups is None else self.groups[rows].astype(np.intp)


def subsample(rows: Rows, max_rows: int) -> Rows:
    """At most `max_rows` of the rows, in order, and the same ones every time."""
    if len(rows) <= max_rows:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), max_rows, replace=False))]
