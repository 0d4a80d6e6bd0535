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
from sweeps.evaluate.metrics import METRICS

TRAIN_ERROR_ROWS = 4096  # of each fold's training rows
CURVE_ROWS = 384
BLOWN_UP = 3  # times both the untrained network's error and a constant's
CACHED_VALUES = 10_000_000  # folds stay encoded between trials if all of them hold fewer raw values


class Job(NamedTuple):
    recipe: Recipe
    metric: str
    image: tuple[int, ...] | None = None
    calibrated: bool = False  # whether the search judges outputs as the final model will use them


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


class Encoded(NamedTuple):
    preprocessor: Preprocessor
    examples: Examples
    dev_x: Array
    scored: Rows  # the places, among the examples, that measure train error
    train_probe: Rows  # and those that draw its curve
    dev_probe: Rows


def evaluate_folds(data: Dataset, job: Job, folds: Sequence[int]) -> list[FoldResult]:
    """Raises DivergedError if any fold's loss overflows or blows up."""
    values = (data.features.numbers.size + 8 * data.features.codes.size) * len(data.folds)
    encode = _encode_and_keep if values < CACHED_VALUES else _encode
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


def _encode(data: Dataset, fold: int, scaling: str, image: tuple[int, ...] | None) -> Encoded:
    rows, dev = data.folds[fold]
    preprocessor = fit_preprocessor(data, rows, scaling, image)
    examples = Examples(
        preprocessor.transform(data.features, scaling, rows),
        (data.y[rows] - preprocessor.target_scaling[0]) / preprocessor.target_scaling[1],
        preprocessor.layout(data.n_classes, image),
        None if data.weights is None else data.weights[rows],
    )
    scored = subsample(np.arange(len(rows)), TRAIN_ERROR_ROWS)
    probes = subsample(scored, CURVE_ROWS), subsample(np.arange(len(dev)), CURVE_ROWS)
    return Encoded(
        preprocessor, examples, preprocessor.transform(data.features, scaling, dev), scored, *probes
    )


_encode_and_keep = lru_cache(maxsize=32)(_encode)


def _score(data: Dataset, job: Job, fold: int, encoded: Encoded, network: Trained) -> FoldResult:
    (rows, dev), metric, preprocessor = data.folds[fold], METRICS[job.metric], encoded.preprocessor
    x, final = encoded.examples.x, network.snapshots[-1:]

    def outputs(weights: Array, x: Array) -> Array:
        z = raw_outputs(network.architecture, weights, x)
        if not np.isfinite(z).all():
            raise DivergedError("The outputs overflowed.")
        return z if data.n_classes else preprocessor.unscale_target(z)

    probe = rows[encoded.train_probe]
    history = outputs(network.snapshots, x[encoded.train_probe])
    loss = "log_loss" if data.n_classes else "rmse"
    first, last = METRICS[loss](history[[0, -1]], *data.y_and_weights(probe))
    if last > BLOWN_UP * first and last > BLOWN_UP * constant_error(data, loss, rows, probe):
        raise DivergedError("The loss blew up.")
    dev_outputs = outputs(final, encoded.dev_x)[0]
    dev_history = outputs(network.snapshots, encoded.dev_x[encoded.dev_probe])
    return FoldResult(
        train_error=float(
            metric(outputs(final, x[encoded.scored])[0], *data.y_and_weights(rows[encoded.scored]))
        ),
        dev_error=float(metric(dev_outputs, *data.y_and_weights(dev))),
        calibrated_error=float(
            (metric.calibrated if job.calibrated else metric)(dev_outputs, *data.y_and_weights(dev))
        ),
        epochs=network.epochs,
        train_curve=metric(history, *data.y_and_weights(probe)),
        dev_curve=metric(dev_history, *data.y_and_weights(dev[encoded.dev_probe])),
        health=None if fold else measure_health(network, encoded.examples.take(encoded.train_probe)),
        dev_outputs=dev_outputs,
        weights=network.weights.copy(),
    )
