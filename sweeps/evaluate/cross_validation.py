"""The task that workers run: train one recipe on some folds, and score it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nncore import DivergedError, Examples, Recipe, Trained, train
from nncore.arrays import Array
from nncore.health import Health, measure_health
from nncore.network import raw_outputs
from sweeps.data.dataset import Dataset, Rows, subsample
from sweeps.data.preprocessing import Preprocessor, fit_preprocessor
from sweeps.evaluate.metrics import METRICS, training_loss

TRAIN_ERROR_ROWS = 4096  # of each fold's training rows
CURVE_ROWS = 384
DIVERGENCE_FACTOR = 3  # times both the untrained network's error and a constant's
MAX_CACHED_VALUES = 10_000_000  # folds stay encoded between trials if all of them hold fewer raw values


class Job(NamedTuple):
    recipe: Recipe
    metric: str
    image: tuple[int, ...] | None = None
    calibrated: bool = False  # whether `calibrated_error` is after temperature scaling, or just the dev error


class FoldResult(NamedTuple):
    train_error: float
    dev_error: float
    calibrated_error: float
    epochs: tuple[int, ...]
    train_curve: Array
    dev_curve: Array
    health: Health | None  # of the first fold alone
    dev_outputs: Array  # (dev rows, outputs)
    weights: Array


class EncodedFold(NamedTuple):
    preprocessor: Preprocessor
    examples: Examples
    dev_x: Array
    train_error_rows: Rows  # indices into the examples
    train_curve_rows: Rows
    dev_curve_rows: Rows


def evaluate_folds(data: Dataset, job: Job, folds: Sequence[int]) -> list[FoldResult]:
    """Raises DivergedError if any fold's loss overflows or blows up."""
    values = (data.features.numbers.size + 8 * data.features.codes.size) * len(data.folds)
    encode = _encode_cached if values < MAX_CACHED_VALUES else _encode
    encoded = [encode(data, fold, job.recipe.scaling, job.image) for fold in folds]
    networks = train(job.recipe, [each.examples for each in encoded], keys=folds)
    with np.errstate(all="ignore"):
        return [_score(data, job, *each) for each in zip(folds, encoded, networks, strict=True)]


def constant_outputs(data: Dataset, rows: Rows) -> Array:
    """The best prediction, (outputs,), that ignores every feature."""
    y, weights = data.y_and_weights(rows)
    if not data.n_classes:
        return np.array([y @ weights / (weights.sum() or 1)])
    logits = np.log(np.bincount(y, weights, data.n_classes) + 1e-3 * (weights.mean() or 1))
    return np.asarray(logits[1:] - logits[0] if data.n_classes == 2 else logits)


def constant_error(data: Dataset, metric: str, fitted_on: Rows, scored_on: Rows) -> float:
    constant = constant_outputs(data, fitted_on)
    return float(METRICS[metric](np.tile(constant, (len(scored_on), 1)), *data.y_and_weights(scored_on)))


def _encode(data: Dataset, fold: int, scaling: str, image: tuple[int, ...] | None) -> EncodedFold:
    rows, dev = data.folds[fold]
    preprocessor = fit_preprocessor(data, rows, scaling, image)
    examples = Examples(
        preprocessor.transform(data.features, scaling, rows),
        (data.y[rows] - preprocessor.target_scaling[0]) / preprocessor.target_scaling[1],
        preprocessor.layout(data.n_classes, image),
        None if data.weights is None else data.weights[rows],
    )
    sample = subsample(np.arange(len(rows)), TRAIN_ERROR_ROWS)
    curve_rows = subsample(sample, CURVE_ROWS), subsample(np.arange(len(dev)), CURVE_ROWS)
    dev_x = preprocessor.transform(data.features, scaling, dev)
    return EncodedFold(preprocessor, examples, dev_x, sample, *curve_rows)


_encode_cached = lru_cache(maxsize=32)(_encode)


def _score(data: Dataset, job: Job, fold: int, encoded: EncodedFold, network: Trained) -> FoldResult:
    (rows, dev), metric, final = data.folds[fold], METRICS[job.metric], network.snapshots[-1:]
    preprocessor, examples, dev_x, train_error_rows, train_curve_rows, dev_curve_rows = encoded

    def outputs(weights: Array, x: Array) -> Array:
        z = raw_outputs(network.architecture, weights, x)
        if not np.isfinite(z).all():
            raise DivergedError("The outputs overflowed.")
        return z if data.n_classes else preprocessor.unscale_target(z)

    history, curve_rows = outputs(network.snapshots, examples.x[train_curve_rows]), rows[train_curve_rows]
    loss, curve_targets = training_loss(metric.for_classes), data.y_and_weights(curve_rows)
    first, last = loss(history[[0, -1]], *curve_targets)
    if last > DIVERGENCE_FACTOR * first:
        constant = np.tile(constant_outputs(data, rows), (len(curve_rows), 1))
        if last > DIVERGENCE_FACTOR * float(loss(constant, *curve_targets)):
            raise DivergedError("The loss blew up.")
    train_outputs, dev_outputs = outputs(final, examples.x[train_error_rows])[0], outputs(final, dev_x)[0]
    dev_history, dev_targets = outputs(network.snapshots, dev_x[dev_curve_rows]), data.y_and_weights(dev)
    return FoldResult(
        train_error=float(metric(train_outputs, *data.y_and_weights(rows[train_error_rows]))),
        dev_error=float(metric(dev_outputs, *dev_targets)),
        calibrated_error=float((metric.calibrated if job.calibrated else metric)(dev_outputs, *dev_targets)),
        epochs=network.epochs,
        train_curve=metric(history, *curve_targets),
        dev_curve=metric(dev_history, *data.y_and_weights(dev[dev_curve_rows])),
        health=None if fold else measure_health(network, examples.take(train_curve_rows)),
        dev_outputs=dev_outputs,
        weights=network.weights.copy(),
    )
