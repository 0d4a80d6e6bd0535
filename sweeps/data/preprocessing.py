"""Raw features to network inputs. A preprocessor is fitted on one network's training rows alone."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array, Layout
from sweeps.data.dataset import UNSEEN_LEVEL, Dataset, Features, Rows, Split
from sweeps.data.text import MAX_COMPONENTS, MAX_TARGETS, TextEncoder, fit_text_encoder

MAX_ONE_HOT_LEVELS = 48  # a column with more is embedded
MAX_EMBEDDED_LEVELS = 10_000  # the rarer ones share one vector, as do levels seen fewer times than:
MIN_EMBEDDED_ROWS = 3
STATISTICS_ROWS = 100_000
BLOCK_VALUES = 1 << 17  # encoded at a time, so that temporaries stay small
# For each scaling: the largest input, and the c of the smooth clip x/√(1 + (x/c)²).
CLIPS = {"standard": (1e3, np.inf), "robust": (1e3, 3.0), "none": (1e12, np.inf)}


class Preprocessor(NamedTuple):
    """Imputation, scaling and encoding, as fitted.

    A network's inputs are the numbers, flags for missing ones, one-hot levels, text, and embedded codes.
    """

    fill: Array  # per number, what a missing one becomes
    center: Array
    scale: Array
    clips: Array  # see CLIPS
    has_missing: Array  # the numbers that were ever missing, each of which gets a flag
    level_index: Array  # (category columns, codes): a level's index among its column's inputs, or 0
    is_embedded: Array  # per category column
    texts: tuple[TextEncoder, ...] = ()

    @property
    def levels(self) -> Array:
        return np.asarray(self.level_index.max(axis=1, initial=0))

    def layout(self, n_classes: int, image: tuple[int, ...] | None = None) -> Layout:
        text_inputs = sum(len(encoder.center) for encoder in self.texts)
        return Layout(
            numbers=len(self.center),
            flags=len(self.has_missing) + int(self.levels[~self.is_embedded].sum()) + text_inputs,
            vocabularies=tuple(int(levels) + 1 for levels in self.levels[self.is_embedded]),
            output="identity" if not n_classes else "sigmoid" if n_classes == 2 else "softmax",
            outputs=n_classes if n_classes > 2 else 1,
            image=image,
        )

    def transform(
        self, features: Features, rows: Rows | None = None, texts: list[Array] | None = None
    ) -> Array:
        """The inputs for these rows, or for all. `texts` are their text inputs, if those are known."""
        count = len(features.numbers if rows is None else rows)
        x = np.zeros((count, self.layout(0).columns), np.float32)
        size = max(1, BLOCK_VALUES // max(1, x.shape[1]))
        for start in range(0, count, size):
            block = slice(start, start + size)
            self._fill(x[block], features.take(block if rows is None else rows[block]))
        if self.texts:
            columns = (features.texts if rows is None else features.texts[rows]).T
            inputs = np.hstack(texts or list(map(TextEncoder.transform, self.texts, columns)))
            end = x.shape[1] - self.is_embedded.sum()
            x[:, end - inputs.shape[1] : end] = inputs
        return x

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        arrays = {f"{prefix}/{name}": array for name, array in self._asdict().items() if name != "texts"}
        for column, encoder in enumerate(self.texts):
            arrays |= {f"{prefix}/text{column}/{name}": array for name, array in encoder._asdict().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str, text_columns: int) -> "Preprocessor":
        texts = tuple(
            TextEncoder._make(arrays[f"{prefix}/text{column}/{name}"] for name in TextEncoder._fields)
            for column in range(text_columns)
        )
        return cls._make([*(arrays[f"{prefix}/{name}"] for name in cls._fields[:-1]), texts])

    def _fill(self, x: Array, features: Features) -> None:
        numbers, offset, (largest, soft_limit) = features.numbers, len(self.center), self.clips.tolist()
        is_missing = np.isnan(numbers)
        with np.errstate(over="ignore"):  # float64 until the centre is off, and then the quicker float32
            scaled = ((numbers - self.center) / self.scale).astype(np.float32)
            np.copyto(scaled, (self.fill - self.center) / self.scale, "unsafe", is_missing)
        scaled.clip(-largest, largest, out=scaled)
        if soft_limit < np.inf:
            scaled /= np.sqrt(1 + scaled * scaled / soft_limit**2)
        x[:, :offset] = scaled
        x[:, offset : offset + len(self.has_missing)] = is_missing[:, self.has_missing]
        offset += len(self.has_missing)

        shifted = features.codes - UNSEEN_LEVEL
        shifted[shifted >= self.level_index.shape[1]] = 0
        indices = self.level_index[np.arange(len(self.level_index)), shifted]
        embedded, levels = self.is_embedded, self.levels
        starts = offset + np.cumsum(levels[~embedded]) - levels[~embedded]
        one_hot = indices[:, ~embedded]
        row, column = np.nonzero(one_hot)
        x[row, starts[column] + one_hot[row, column] - 1] = 1
        x[:, x.shape[1] - embedded.sum() :] = indices[:, embedded]


def fit_transform(
    data: Dataset, split: Split, scaling: str, image: tuple[int, ...] | None
) -> tuple[Preprocessor, Array]:
    """The preprocessor of a split's training rows, and their inputs."""
    preprocessor = fit_preprocessor(data, split, scaling, image)
    x = preprocessor.transform(data.features, data.training_rows(split), _fit_texts(data, split)[1])
    return preprocessor, x


def fit_preprocessor(
    data: Dataset, split: Split, scaling: str, image: tuple[int, ...] | None = None
) -> Preprocessor:
    encoders, _ = _fit_texts(data, split)
    return _fit_columns(data, data.training_rows(split), scaling, image)._replace(texts=encoders)


def estimate_layout(data: Dataset, rows: Rows, image: tuple[int, ...] | None) -> Layout:
    """The layout of a network that trains on these rows, without the work of encoding their text."""
    layout = _fit_columns(data, rows, "none", image).layout(data.n_classes, image)
    per_text = _text_components(data) + min(layout.outputs, MAX_TARGETS)
    return replace(layout, flags=layout.flags + per_text * data.features.texts.shape[1])


def _fit_columns(data: Dataset, rows: Rows, scaling: str, image: tuple[int, ...] | None) -> Preprocessor:
    sample = data.features.numbers[rows[:: 1 + len(rows) // STATISTICS_ROWS]]
    if image:  # pixels move between columns, so they share one scale
        fill, scale = np.repeat([_center_and_scale(sample.ravel(), "standard")], sample.shape[1], 0).T
    else:
        fill, scale = np.reshape([_center_and_scale(column, scaling) for column in sample.T], (-1, 2)).T
    center, scale = (0 * fill, 0 * fill + 1) if scaling == "none" else (fill, scale)
    by_column = [_level_index(column[rows] - UNSEEN_LEVEL) for column in data.features.codes.T]
    indices = np.zeros((len(by_column), max(map(len, by_column), default=1)), np.int32)
    for column, known in zip(indices, by_column, strict=True):
        column[: len(known)] = known
    has_missing, is_embedded = np.isnan(sample).any(axis=0), indices.max(axis=1) > MAX_ONE_HOT_LEVELS
    clips = np.array(CLIPS[scaling])
    return Preprocessor(fill, center, scale, clips, np.flatnonzero(has_missing), indices, is_embedded)


@lru_cache(maxsize=32)  # it costs as much as a trial, and its result is small
def _fit_texts(data: Dataset, split: Split) -> tuple[tuple[TextEncoder, ...], list[Array]]:
    """Each text column's encoder, and its inputs for the training rows."""
    if not data.features.texts.size:
        return (), []
    rows = data.training_rows(split)
    y, weights = data.y_and_weights(rows)
    if data.n_classes:
        commonest = np.argsort(-np.bincount(y, minlength=data.n_classes), kind="stable")
        targets = y[:, None] == commonest[: 1 if data.n_classes == 2 else MAX_TARGETS]
    else:
        targets = (y[:, None] - y.mean()) / (y.std() or 1)
    units = np.unique(rows if data.groups is None else data.groups[rows], return_inverse=True)[1]
    columns, components = data.features.texts[rows].T, _text_components(data)
    fitted = [fit_text_encoder(texts, targets, weights, units, components) for texts in columns]
    return tuple(encoder for encoder, _ in fitted), [inputs for _, inputs in fitted]


def _text_components(data: Dataset) -> int:
    """Fewer when there are many text columns, so that together they give at most about 100."""
    return min(MAX_COMPONENTS, max(4, 100 // max(1, data.features.texts.shape[1])))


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
    return center * unit, scale * unit if scale > 1e-14 else unit


def _level_index(codes: Array) -> Array:
    """Each level's index among the column's inputs, from 1, or 0 if it is too rare to get one."""
    counts = np.bincount(codes)
    kept = counts > 0
    if kept.sum() > MAX_ONE_HOT_LEVELS:
        kept = counts >= MIN_EMBEDDED_ROWS
        kept[np.argsort(-counts, kind="stable")[MAX_EMBEDDED_LEVELS:]] = False
    return np.asarray(np.cumsum(kept) * kept)
