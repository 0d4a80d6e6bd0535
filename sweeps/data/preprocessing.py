"""Raw features to network inputs. A preprocessor is fitted on one network's training rows alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array, Layout
from nncore.recipe import Recipe
from sweeps.data.dataset import UNSEEN_LEVEL, Dataset, Features, Rows, Split, subsample
from sweeps.data.target_encoding import (
    MAX_FITTED_ROWS,
    Cross,
    TargetEncoder,
    choose_crosses,
    count_inputs,
    fit_target_encoder,
)
from sweeps.data.text import MAX_COMPONENTS, TextEncoder, fit_text_encoder

MAX_ONE_HOT_LEVELS = 48  # a column with more is embedded
MAX_EMBEDDED_LEVELS = 10_000  # the rarer ones share one vector, as do levels seen fewer times than:
MIN_EMBEDDED_ROWS = 3
MAX_TARGETS = 20  # of a table's classes, the encoders learn only the commonest
STATISTICS_ROWS = 100_000
BLOCK_VALUES = 1 << 17  # encoded at a time, so that temporaries stay small
INPUT_SECONDS, QUANTILE_SECONDS, CROSS_SECONDS = 1.5e-8, 4e-8, 8e-8  # each, for one row
# For each scaling: the largest input, and the c of the smooth clip x/√(1 + (x/c)²).
CLIPS = {"standard": (1e3, np.inf), "robust": (1e3, 3.0), "quantile": (1e3, np.inf), "none": (1e12, np.inf)}
QUANTILES = 65


class Encoding(NamedTuple):
    """The part of a recipe that says how features become inputs."""

    scaling: str = "standard"
    target_encoding: str = "none"

    @classmethod
    def of(cls, recipe: Recipe) -> Encoding:
        cannot_embed = recipe.is_radial and recipe.target_encoding == "none"
        return cls(recipe.scaling, "levels" if cannot_embed else recipe.target_encoding)


class Preprocessor(NamedTuple):
    """Imputation, scaling and encoding, as fitted.

    A network's inputs are the numbers, flags for missing ones, one-hot levels, text, target encodings,
    and embedded codes.
    """

    fill: Array  # per number, what a missing one becomes
    center: Array
    scale: Array
    clips: Array  # see CLIPS
    has_missing: Array  # the numbers that were ever missing, each of which gets a flag
    level_index: Array  # (category columns, codes): a level's index among its column's inputs, or 0
    is_embedded: Array  # per category column
    quantiles: Array  # (numbers or none, 2, QUANTILES): values after scaling, and what they are mapped to
    texts: tuple[TextEncoder, ...] = ()
    targets: TargetEncoder | None = None

    @property
    def levels(self) -> Array:
        return np.asarray(self.level_index.max(axis=1, initial=0))

    @property
    def row_seconds(self) -> float:
        """An estimate of the time that one core takes to transform a row, apart from encoding its texts."""
        crosses = len(self.targets.crosses) if self.targets else 0
        return (
            INPUT_SECONDS * self.layout(0).columns
            + QUANTILE_SECONDS * len(self.quantiles)
            + CROSS_SECONDS * crosses
        )

    def layout(self, n_classes: int, image: tuple[int, ...] | None = None) -> Layout:
        encoded = sum(len(encoder.center) for encoder in (*self.texts, self.targets) if encoder)
        return Layout(
            numbers=len(self.center),
            flags=len(self.has_missing) + int(self.levels[~self.is_embedded].sum()) + encoded,
            vocabularies=tuple(int(levels) + 1 for levels in self.levels[self.is_embedded]),
            output="identity" if not n_classes else "sigmoid" if n_classes == 2 else "softmax",
            outputs=n_classes if n_classes > 2 else 1,
            image=image,
        )

    def transform(
        self,
        features: Features,
        rows: Rows | None = None,
        texts: Sequence[Array] | None = None,
        targets: Array | None = None,
    ) -> Array:
        """The inputs for these rows, or for all. `texts` and `targets` are the encoders' inputs, if known."""
        count = len(features.numbers if rows is None else rows)
        x = np.zeros((count, self.layout(0).columns), np.float32)
        if texts is None:
            texts = self.encode_texts(features if rows is None or not self.texts else features.take(rows))
        size, end = max(1, BLOCK_VALUES // max(1, x.shape[1])), x.shape[1] - self.is_embedded.sum()
        for start in range(0, count, size):
            block = slice(start, start + size)
            own = features.take(block if rows is None else rows[block])
            self._fill(x[block], own)
            parts = [each[block] for each in texts]
            if self.targets:
                parts.append(self.targets.transform(own) if targets is None else targets[block])
            if parts:
                encoded = np.hstack(parts)
                x[block, end - encoded.shape[1] : end] = encoded
        return x

    def encode_texts(self, features: Features) -> list[Array]:
        return list(map(TextEncoder.transform, self.texts, features.texts.T, strict=True))

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        arrays = {f"{prefix}/{name}": getattr(self, name) for name in self._fields[:-2]}
        encoders = {f"text{column}": each for column, each in enumerate(self.texts)} | {
            "targets": self.targets
        }
        for part, encoder in encoders.items():
            fields = encoder._asdict() if encoder else {}
            arrays |= {f"{prefix}/{part}/{name}": array for name, array in fields.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str, text_columns: int) -> Preprocessor:
        def read(part: str, names: tuple[str, ...]) -> list[Array]:
            return [arrays[f"{prefix}/{part}{name}"] for name in names]

        texts = tuple(TextEncoder(*read(f"text{k}/", TextEncoder._fields)) for k in range(text_columns))
        has_targets = f"{prefix}/targets/keys" in arrays
        targets = TargetEncoder(*read("targets/", TargetEncoder._fields)) if has_targets else None
        return cls._make([*read("", cls._fields[:-2]), texts, targets])

    def _fill(self, x: Array, features: Features) -> None:
        numbers, offset, (largest, soft_limit) = features.numbers, len(self.center), self.clips.tolist()
        is_missing = np.isnan(numbers)
        with np.errstate(over="ignore"):  # float64 until the centre is off, and then the quicker float32
            scaled = ((numbers - self.center) / self.scale).astype(np.float32)
            np.copyto(scaled, (self.fill - self.center) / self.scale, "unsafe", is_missing)
        scaled.clip(-largest, largest, out=scaled)
        if soft_limit < np.inf:
            scaled /= np.sqrt(1 + scaled * scaled / soft_limit**2)
        for column, (knots, scores) in zip(scaled.T, self.quantiles, strict=False):
            column[:] = np.interp(column, knots, scores)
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
    data: Dataset, split: Split, encoding: Encoding, image: tuple[int, ...] | None
) -> tuple[Preprocessor, Array]:
    """The preprocessor of a split's training rows, and their inputs."""
    preprocessor, texts, targets = _fit(data, split, encoding, image)
    return preprocessor, preprocessor.transform(data.features, data.training_rows(split), texts, targets)


def fit_preprocessor(
    data: Dataset, split: Split, encoding: Encoding, image: tuple[int, ...] | None = None
) -> Preprocessor:
    return _fit(data, split, encoding, image)[0]


def estimate_layouts(data: Dataset, rows: Rows, image: tuple[int, ...] | None) -> dict[str, Layout]:
    """For each target encoding, the layout of a network that trains on these rows. It fits no encoder."""
    layout = _fit_columns(data, rows, Encoding("none"), image).layout(data.n_classes, image)
    targets = _encoded_targets(data)
    flags = layout.flags + (_text_components(data) + targets) * data.features.texts.shape[1]
    return {
        kind: replace(
            layout,
            flags=flags + count_inputs(crosses, targets),
            vocabularies=() if crosses else layout.vocabularies,
        )
        for kind, crosses in _crosses(data, rows).items()
    }


def _crosses(data: Dataset, rows: Rows) -> dict[str, list[Cross]]:
    sample = data.features.take(subsample(rows, MAX_FITTED_ROWS))
    return choose_crosses(sample, _encoded_targets(data), len(data.y))


def _encoded_targets(data: Dataset) -> int:
    return min(data.n_classes, MAX_TARGETS) if data.n_classes > 2 else 1


def _fit(
    data: Dataset, split: Split, encoding: Encoding, image: tuple[int, ...] | None
) -> tuple[Preprocessor, list[Array], Array | None]:
    """The preprocessor, and its training rows' inputs from text and targets, which are cross-fitted."""
    rows, (texts, text_inputs) = data.training_rows(split), _fit_texts(data, split)
    preprocessor = _fit_columns(data, rows, encoding, image)._replace(texts=texts)
    if encoding.target_encoding != "none" and (crosses := _crosses(data, rows)[encoding.target_encoding]):
        targets, inputs = fit_target_encoder(data.features.take(rows), crosses, *_supervision(data, rows))
        return preprocessor._replace(targets=targets), text_inputs, inputs
    return preprocessor, text_inputs, None


def _fit_columns(
    data: Dataset, rows: Rows, encoding: Encoding, image: tuple[int, ...] | None
) -> Preprocessor:
    sample, scaling = data.features.numbers[rows[:: 1 + len(rows) // STATISTICS_ROWS]], encoding.scaling
    if image:  # pixels move between columns, so they share one scale
        fill, scale = np.repeat([_center_and_scale(sample.ravel(), "standard")], sample.shape[1], 0).T
    else:
        fill, scale = np.reshape([_center_and_scale(column, scaling) for column in sample.T], (-1, 2)).T
    center, scale = (0 * fill, 0 * fill + 1) if scaling == "none" else (fill, scale)
    with np.errstate(over="ignore"):
        ranked = ((sample - center) / scale).T if scaling == "quantile" and not image else []
    quantiles = np.reshape([_normal_scores(column) for column in ranked], (-1, 2, QUANTILES))
    by_column = [_level_index(column[rows] - UNSEEN_LEVEL) for column in data.features.codes.T]
    indices = np.zeros((len(by_column), max(map(len, by_column), default=1)), np.int32)
    for column, known in zip(indices, by_column, strict=True):
        column[: len(known)] = known
    is_embedded = indices.max(axis=1) > MAX_ONE_HOT_LEVELS
    if encoding.target_encoding != "none":  # it takes the place of the embeddings
        indices[is_embedded], is_embedded[:] = 0, False
    has_missing, clips = np.flatnonzero(np.isnan(sample).any(axis=0)), np.array(CLIPS[scaling])
    return Preprocessor(fill, center, scale, clips, has_missing, indices, is_embedded, quantiles)


@lru_cache(maxsize=32)  # it costs as much as a trial, and its result is small
def _fit_texts(data: Dataset, split: Split) -> tuple[tuple[TextEncoder, ...], list[Array]]:
    """Each text column's encoder, and its inputs for the training rows."""
    if not data.features.texts.size:
        return (), []
    rows = data.training_rows(split)
    supervision, components = _supervision(data, rows), _text_components(data)
    fitted = [fit_text_encoder(texts, *supervision, components) for texts in data.features.texts[rows].T]
    return tuple(encoder for encoder, _ in fitted), [inputs for _, inputs in fitted]


def _supervision(data: Dataset, rows: Rows) -> tuple[Array, Array, Array]:
    """What encoders learn from: targets (rows, outputs), weights, and each row's group or else its index."""
    y, weights = data.y_and_weights(rows)
    if data.n_classes:
        commonest = np.argsort(-np.bincount(y, minlength=data.n_classes), kind="stable")
        targets = y[:, None] == commonest[: _encoded_targets(data)]
    else:
        targets = (y[:, None] - y.mean()) / (y.std() or 1)
    return targets, weights, np.unique(data.units(rows), return_inverse=True)[1]


def _normal_scores(column: Array) -> Array:
    """Quantiles of a column, and the values of a normal distribution that have the same ranks."""
    known = np.sort(np.nan_to_num(column[~np.isnan(column)]).clip(-1e3, 1e3).astype(np.float32))
    if not len(known):
        return np.zeros((2, QUANTILES))
    shares = (1 - np.cos(np.linspace(0, np.pi, QUANTILES))) / 2  # closer together in the tails
    knots = known[np.round(shares * (len(known) - 1)).astype(int)]
    ranks = (known.searchsorted(knots) + known.searchsorted(knots, "right")) / (2 * len(known))
    return np.array([knots, list(map(NormalDist().inv_cdf, ranks.clip(1e-3, 1 - 1e-3)))])


def _text_components(data: Dataset) -> int:
    """Fewer when there are many text columns, so that together they give at most about 100."""
    return min(MAX_COMPONENTS, max(4, 100 // max(1, data.features.texts.shape[1])))


def _center_and_scale(column: Array, scaling: str) -> tuple[float, float]:
    known = column[~np.isnan(column)]
    if not len(known):
        return 0.0, 1.0
    unit = float(abs(known).max()) or 1.0  # sums of huge values would overflow
    known = known / unit
    if scaling in ("robust", "quantile"):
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
