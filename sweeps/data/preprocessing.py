"""Raw features to network inputs. A preprocessor is fitted on one fold's training rows alone."""

from typing import NamedTuple

import numpy as np

from nncore.arrays import Array, Layout
from sweeps.data.dataset import UNSEEN_LEVEL, Dataset, Features, Rows

MAX_ONE_HOT_LEVELS = 48  # a column with more is embedded
MAX_EMBEDDED_LEVELS = 10_000  # the rarer ones share one vector, as do levels seen fewer times than:
MIN_EMBEDDED_ROWS = 3
STATISTICS_ROWS = 100_000
BLOCK_VALUES = 1 << 17  # encoded at a time, so that temporaries stay small
MAX_INPUT = {"standard": 1e3, "robust": 1e3, "none": 1e12}


class Preprocessor(NamedTuple):
    """Imputation, scaling and encoding, as fitted. It holds only arrays, so that it is stored as it is."""

    center: Array  # per number, and what a missing one becomes
    scale: Array
    has_missing: Array  # the numbers that were ever missing, each of which gets a flag
    level_index: (
        Array  # (category columns, codes): a level's index among its column's inputs, or 0 if unknown
    )
    target_scaling: Array  # the mean and standard deviation of a regression target

    @property
    def embedded(self) -> Array:
        return np.asarray(self.levels > MAX_ONE_HOT_LEVELS)

    @property
    def levels(self) -> Array:
        return np.asarray(self.level_index.max(axis=1, initial=0))

    def layout(self, n_classes: int, image: tuple[int, ...] | None = None) -> Layout:
        return Layout(
            numbers=len(self.center),
            flags=len(self.has_missing) + int(self.levels[~self.embedded].sum()),
            vocabularies=tuple(int(levels) + 1 for levels in self.levels[self.embedded]),
            output="identity" if not n_classes else "sigmoid" if n_classes == 2 else "softmax",
            outputs=n_classes if n_classes > 2 else 1,
            image=image,
        )

    def transform(self, features: Features, scaling: str, rows: Rows | None = None) -> Array:
        count = len(features.numbers if rows is None else rows)
        x = np.zeros((count, self.layout(0).columns), np.float32)
        size = max(1, BLOCK_VALUES // max(1, x.shape[1]))
        for start in range(0, count, size):
            block = slice(start, start + size)
            self._fill(x[block], features.take(block if rows is None else rows[block]), scaling)
        return x

    def unscale_target(self, z: Array) -> Array:
        return np.asarray(z * self.target_scaling[1] + self.target_scaling[0])

    def _fill(self, x: Array, features: Features, scaling: str) -> None:
        numbers, offset = features.numbers, len(self.center)
        with np.errstate(over="ignore"):  # float64 until the centre is off, and then the quicker float32
            scaled = ((numbers - self.center) / self.scale).astype(np.float32)
            scaled[np.isnan(scaled)] = 0
            if scaling == "none":
                scaled = np.where(np.isnan(numbers), self.center, numbers)
        scaled.clip(-MAX_INPUT[scaling], MAX_INPUT[scaling], out=scaled)
        if scaling == "robust":
            scaled /= np.sqrt(1 + scaled * scaled / 9)
        x[:, :offset] = scaled
        x[:, offset : offset + len(self.has_missing)] = np.isnan(numbers[:, self.has_missing])
        offset += len(self.has_missing)

        shifted = features.codes - UNSEEN_LEVEL
        shifted[shifted >= self.level_index.shape[1]] = 0
        indices = self.level_index[np.arange(len(self.level_index)), shifted]
        embedded, levels = self.embedded, self.levels
        starts = offset + np.cumsum(levels[~embedded]) - levels[~embedded]
        one_hot = indices[:, ~embedded]
        row, column = np.nonzero(one_hot)
        x[row, starts[column] + one_hot[row, column] - 1] = 1
        x[:, x.shape[1] - embedded.sum() :] = indices[:, embedded]


def fit_preprocessor(
    data: Dataset, rows: Rows, scaling: str, image: tuple[int, ...] | None = None
) -> Preprocessor:
    numbers = data.features.numbers
    sample = numbers[rows[:: 1 + len(rows) // STATISTICS_ROWS]]
    if image:  # pixels move between columns, so they share one scale
        center, scale = np.repeat([_center_and_scale(sample.ravel(), "standard")], sample.shape[1], 0).T
    else:
        center, scale = np.reshape([_center_and_scale(column, scaling) for column in sample.T], (-1, 2)).T
    by_column = [_level_index(column[rows] - UNSEEN_LEVEL) for column in data.features.codes.T]
    indices = np.zeros((len(by_column), max(map(len, by_column), default=1)), np.int32)
    for column, known in zip(indices, by_column, strict=True):
        column[: len(known)] = known
    target = (0.0, 1.0) if data.n_classes else _weighted_center_and_scale(*data.y_and_weights(rows))
    return Preprocessor(
        center, scale, np.flatnonzero(np.isnan(sample).any(axis=0)), indices, np.array(target)
    )


def _center_and_scale(column: Array, scaling: str) -> tuple[float, float]:
    known = column[~np.isnan(column)]
    if not len(known):
        return 0.0, 1.0
    unit = float(abs(known).max()) or 1.0  # sums of huge values would overflow
    known = known / unit
    if scaling == "robust":
        known.sort()
        low, center, high = known[[len(known) // 4, len(known) // 2, len(known) * 3 // 4]]
        scale = (high - low) or 2 * known.std()
    else:
        center, scale = known.mean(), known.std()
    return center * unit, 1.0 if scaling == "none" else scale * unit if scale > 1e-14 else unit


def _weighted_center_and_scale(y: Array, weights: Array) -> tuple[float, float]:
    fractions = weights / (weights.sum() or 1)
    center = float(fractions @ y)
    return center, float(np.sqrt(fractions @ np.square(y - center))) or 1.0


def _level_index(codes: Array) -> Array:
    """Each level's index among the column's inputs, from 1, or 0 if it is too rare to get one."""
    counts = np.bincount(codes)
    kept = counts > 0
    if kept.sum() > MAX_ONE_HOT_LEVELS:
        kept = counts >= MIN_EMBEDDED_ROWS
        kept[np.argsort(-counts, kind="stable")[MAX_EMBEDDED_LEVELS:]] = False
    return np.asarray(np.cumsum(kept) * kept)
