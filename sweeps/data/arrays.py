"""A table as plain arrays. Workers import this module, so it needs NumPy alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]

MISSING_LEVEL = -1
UNSEEN_LEVEL = -2


class Features(NamedTuple):
    """Raw features: nothing here is imputed, scaled or otherwise learned."""

    numbers: NDArray[np.float64]  # (rows, numeric features), finite, or NaN where missing
    codes: NDArray[np.int32]  # (rows, category columns), places in the column's sorted levels

    def take(self, rows: Rows | slice) -> "Features":
        return Features(self.numbers[rows], self.codes[rows])


class Fold(NamedTuple):
    train: Rows
    dev: Rows


@dataclass(frozen=True)
class Dataset:
    """Every labelled row of a study, and how they are split."""

    features: Features
    y: NDArray[Any]  # class numbers, or float64 values
    n_classes: int  # 0 for regression
    weights: NDArray[np.float64] | None  # row weight times class weight
    groups: NDArray[np.int32] | None
    folds: tuple[Fold, ...]  # all repeats, one after another
    test: Rows
