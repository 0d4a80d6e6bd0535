"""Prediction intervals for a regression, by normalised conformal prediction.

Small networks learn how large each row's out-of-fold error is. An interval is that scale, times quantiles of
the errors over their scales. Those come from rows that neither the model nor the small networks learned from.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from nncore import Examples, Recipe, train
from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Features, Fold, Rows, subsample
from sweeps.data.preprocessing import Encoding, fit_transform
from sweeps.data.target_transform import fit_target
from sweeps.errors import SweepsError, option
from sweeps.model.ensemble import Ensemble, Head, Network

MAX_ROWS, MAX_CELLS, MIN_SAMPLED_ROWS = 12_000, 400_000, 1000
MIN_UNITS = 60  # rows or groups; with fewer, all intervals are equally wide
MIN_SKEWED_ROWS = 500  # with fewer, intervals are symmetric
FOLDS, STEPS = 3, 300
MAX_EMBEDDED_NUMBERS = 40
EXPONENTS = np.arange(7) / 5  # that each kind of scale may have
RECIPE = Recipe(
    hidden=(32, 32),
    dropout=0.1,
    scaling="quantile",
    target_encoding="levels",
    feature_scale=True,
    scale_decay=0.5,
    embedding_size=2,
    bins=12,
    loss="poisson",
    lambda_=0.6,
    penalty="decay",
    learning_rate=0.01,
    schedule="linear",
)
PRODUCT = Head(intercept=(0.0,), log_shift=0.0, bounds=(None, None), decision_offsets=(0.0,))


class Intervals(NamedTuple):
    scales: tuple[Ensemble, ...]  # for each of `_inputs`; a row's scale is the product of their outputs
    errors: Array  # out of fold, over their scales, sorted

    def around(self, features: Features, predictions: Array, level: float) -> tuple[Array, Array]:
        pairs = zip(self.scales, _inputs(features, predictions), strict=False)
        scale = np.prod([ensemble.outputs(inputs)[:, 0] for ensemble, inputs in pairs], axis=0)
        low, high = self._narrowest_range(level)
        return predictions + low * scale, predictions + high * scale

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        arrays = {f"{prefix}errors": self.errors, f"{prefix}scales": np.array(len(self.scales))}
        for index, ensemble in enumerate(self.scales):
            arrays |= ensemble.to_arrays(f"{prefix}{index}/")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Intervals:
        scales = (Ensemble.from_arrays(arrays, f"{prefix}{k}/") for k in range(arrays[f"{prefix}scales"]))
        return cls(tuple(scales), arrays[f"{prefix}errors"])

    def _narrowest_range(self, level: float) -> tuple[float, float]:
        """It holds zero, and this share of new errors."""
        errors, count = self.errors, len(self.errors)
        if (rank := ceil(level * (count + 1))) > count:
            raise SweepsError(
                f"The model's {count:,} out-of-fold errors are too few for {option('interval', level)}. "
                f"Ask for {floor(1000 * count / (count + 1)) / 1000:g} or less."
            )
        if MIN_SKEWED_ROWS <= count > rank:
            lows, highs = errors[:-rank].clip(None, 0), errors[rank:].clip(0)
            return lows[best := (highs - lows).argmin()], highs[best]
        margin = np.partition(abs(errors), rank - 1)[rank - 1]
        return -margin, margin


def fit_intervals(data: Dataset, rows: Rows, predictions: Array, gain: float) -> Intervals:
    """From these rows' out-of-fold `predictions`. The model's errors are smaller by the share `gain`."""
    limit = np.clip(MAX_CELLS // sum(part.shape[1] for part in data.features), MIN_SAMPLED_ROWS, MAX_ROWS)
    kept = subsample(np.flatnonzero(data.y_and_weights(rows)[1] > 0), int(limit))
    rows, predictions = rows[kept], predictions[kept]
    errors, units = data.y[rows] - predictions, np.unique(data.units(rows), return_inverse=True)[1]
    if len(np.unique(units)) < MIN_UNITS or not errors.any():
        return Intervals((), np.sort(errors) * (1 - gain))
    sizes, indices = abs(errors) / abs(errors).mean(), np.arange(len(rows))
    folds = tuple(Fold(indices[units % FOLDS != k], indices[units % FOLDS == k]) for k in range(FOLDS))
    tables = (
        Dataset(each, sizes, 0, None, units.astype(np.int32), folds, indices[:0])
        for each in _inputs(data.features.take(rows), predictions)
    )
    ensembles, held_out = zip(*map(_cross_validate, tables), strict=True)
    exponents = min(product(EXPONENTS, repeat=2), key=lambda each: _loss(sizes, each @ np.log(held_out)))
    scales = tuple(map(_to_the_power, ensembles, exponents, strict=True))
    return Intervals(scales, np.sort(errors / np.exp(exponents @ np.log(held_out))) * (1 - gain))


def _inputs(features: Features, predictions: Array) -> tuple[Features, Features]:
    """The prediction alone, which is all that a small table can teach, and the prediction with the row."""
    alone = Features(predictions[:, None], features.codes[:, :0], features.texts[:, :0])
    return alone, alone._replace(
        numbers=np.column_stack([predictions, features.numbers]), codes=features.codes
    )


def _cross_validate(data: Dataset) -> tuple[Ensemble, Array]:
    """The folds' networks, and each row's output from the one that did not learn from it."""
    rows = len(data.folds[0].train)
    batch_size = int(np.clip(rows // 25, 32, 256))
    embedding = "piecewise" if 1 < data.features.numbers.shape[1] <= MAX_EMBEDDED_NUMBERS else "none"
    epochs = int(np.clip(STEPS * batch_size / rows, 3, 30))
    recipe = replace(RECIPE, batch_size=batch_size, epochs=epochs, embedding=embedding)
    preprocessors, inputs = zip(
        *(fit_transform(data, k, Encoding.of(recipe), None) for k in range(FOLDS)), strict=True
    )
    targets, ys = zip(*(fit_target(data, fold.train, recipe, None) for fold in data.folds), strict=True)
    trained = train(
        recipe, list(map(Examples, inputs, ys, (each.layout(0) for each in preprocessors), strict=True))
    )
    networks = tuple(
        Network(trial=0, fold=k, factor=1, recipe=recipe, preprocessor=k, target=targets[k])
        for k in range(FOLDS)
    )
    weights, held_out = [each.weights.copy() for each in trained], np.empty(len(data.y))
    for fold, network, own in zip(data.folds, networks, weights, strict=True):
        single = Ensemble((network,), PRODUCT, 0, list(preprocessors), [own])
        held_out[fold.dev] = single.outputs(data.features.take(fold.dev))[:, 0]
    return Ensemble(networks, PRODUCT, 0, list(preprocessors), weights), held_out


def _to_the_power(ensemble: Ensemble, exponent: float) -> Ensemble:
    """Of its networks' geometric mean."""
    factor = float(exponent) / len(ensemble.networks)
    return replace(
        ensemble, networks=tuple(each.model_copy(update={"factor": factor}) for each in ensemble.networks)
    )


def _loss(sizes: Array, log_scales: Array) -> float:
    """The negative log-likelihood of Laplace errors with these relative scales. Outliers are capped."""
    scaled = sizes / np.exp(log_scales)
    return float(log_scales.mean() + np.log(scaled.clip(0, 3 * np.quantile(scaled, 0.9)).mean() + 1e-300))
