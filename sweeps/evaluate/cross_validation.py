"""The task that workers run: train one recipe on some folds, and score it."""

from collections.abc import Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from nncore import DivergedError, Examples, Recipe, Trained, train
from nncore.arrays import Array
from nncore.health import Health, measure_health
from nncore.network import raw_outputs
from sweeps.data.dataset import Dataset, Rows, Split, subsample
from sweeps.data.preprocessing import Encoding, Preprocessor, fit_preprocessor, fit_transform
from sweeps.data.target_transform import TargetTransform, fit_target
from sweeps.evaluate.metrics import Metric, training_loss

TRAIN_ERROR_ROWS = 4096  # of each fold's training rows
CURVE_ROWS = 384
DIVERGENCE_FACTOR = 3  # times both the untrained network's error and a constant's
CACHE_BYTES = 200_000_000  # of encoded folds, which a worker keeps between trials


class Job(NamedTuple):
    recipe: Recipe
    metric: Metric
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


class FinalNetwork(NamedTuple):
    target: TargetTransform | None
    weights: Array


class _Fitted(NamedTuple):
    preprocessor: Preprocessor
    examples: Examples
    dev_x: Array
    target: TargetTransform | None
    network: Trained


class _Inputs(NamedTuple):
    preprocessor: Preprocessor
    x: Array
    dev_x: Array

    def size(self) -> int:
        arrays = [self.x, self.dev_x, *self.preprocessor.to_arrays("").values()]
        return sum(array.nbytes for array in arrays)


_INPUTS: LRUCache[Any, _Inputs] = LRUCache(CACHE_BYTES, _Inputs.size)
_INPUTS_LOCK = Lock()  # a Dask worker runs several tasks in threads


def evaluate_folds(data: Dataset, job: Job, folds: Sequence[int]) -> list[FoldResult]:
    """Trains one network per fold and scores it. Raises DivergedError if any loss overflows or blows up."""
    with np.errstate(all="ignore"):
        return [_score(data, job, *each) for each in zip(folds, _train(data, job, folds, folds), strict=True)]


def train_final(data: Dataset, job: Job, rows: range, key: int) -> tuple[Preprocessor, FinalNetwork]:
    """Trains one network on these rows, with this random stream, and does not score it."""
    with np.errstate(all="ignore"):
        [fitted] = _train(data, job, [rows], [key])
    return fitted.preprocessor, FinalNetwork(fitted.target, fitted.network.weights.copy())


def target_transform(data: Dataset, job: Job, split: Split) -> tuple[TargetTransform | None, Array]:
    """How a network of this split sees the target, and what it is to learn for each training row."""
    rows = data.training_rows(split)
    if data.n_classes:
        return None, data.y[rows]
    return fit_target(data, rows, job.recipe, job.metric.objective.log_shift)


def constant_outputs(data: Dataset, rows: Rows, metric: Metric) -> Array:
    """The best prediction, (outputs,), that ignores every feature."""
    y, weights = data.y_and_weights(rows)
    if not data.n_classes:
        return np.array([metric.objective.best_constant(y, metric.objective.row_weights(y, weights))])
    logits = np.log(np.bincount(y, weights, data.n_classes) + 1e-3 * (weights.mean() or 1))
    return np.asarray(logits[1:] - logits[0] if data.n_classes == 2 else logits)


def constant_error(data: Dataset, metric: Metric, fitted_on: Rows, scored_on: Rows) -> float:
    constant = constant_outputs(data, fitted_on, metric)
    return float(metric(np.tile(constant, (len(scored_on), 1)), *data.y_and_weights(scored_on)))


def fitted_preprocessor(data: Dataset, job: Job, split: Split) -> Preprocessor:
    """The one that this recipe's network of this split was trained behind."""
    key = data, split, Encoding.of(job.recipe), job.image
    with _INPUTS_LOCK:
        inputs = _INPUTS.get(key)
    return inputs.preprocessor if inputs else fit_preprocessor(*key)


@cached(_INPUTS, lock=_INPUTS_LOCK)
def _preprocess(data: Dataset, split: Split, encoding: Encoding, image: tuple[int, ...] | None) -> _Inputs:
    preprocessor, x = fit_transform(data, split, encoding, image)
    dev = data.folds[split].dev if isinstance(split, int) else np.arange(0)
    return _Inputs(preprocessor, x, preprocessor.transform(data.features, dev))


def _train(data: Dataset, job: Job, splits: Sequence[Split], keys: Sequence[int]) -> list[_Fitted]:
    prepared, recipe, objective = [], job.recipe, job.metric.objective
    for split in splits:
        preprocessor, x, dev_x = _preprocess(data, split, Encoding.of(recipe), job.image)
        target, y = target_transform(data, job, split)
        weights = objective.row_weights(*data.y_and_weights(data.training_rows(split)))
        prepared.append(
            (
                preprocessor,
                Examples(x, y, preprocessor.layout(data.n_classes, job.image), weights),
                dev_x,
                target,
            )
        )
    networks = train(recipe, [examples for _, examples, _, _ in prepared], keys=keys)
    fitted = [_Fitted(*each, network) for each, network in zip(prepared, networks, strict=True)]
    for split, (_, examples, _, target, network) in zip(splits, fitted, strict=True):
        sample = subsample(np.arange(len(examples.y)), TRAIN_ERROR_ROWS)
        _check_not_blown_up(network, examples.take(subsample(sample, CURVE_ROWS)))
        if target and recipe.log_target and recipe.loss != "poisson" and objective.predicts_mean:
            _match_mean(data, data.training_rows(split)[sample], examples.x[sample], target, network)
    return fitted


def _check_not_blown_up(network: Trained, rows: Examples) -> None:
    """A loss can grow without overflowing, which shows in the log-loss or the squared error."""
    z = raw_outputs(network.architecture, network.snapshots[[0, -1]], rows.x)
    if is_regression := rows.layout.output == "identity":
        network.architecture.loss.predict(z, z)
    z = np.concatenate([z, np.full_like(z[:1], rows.y.mean() if is_regression else 0)])
    untrained, trained, constant = training_loss(not is_regression)(z, rows.y, rows.weights)
    if not trained <= DIVERGENCE_FACTOR * max(untrained, constant):
        raise DivergedError("The loss blew up.")


def _match_mean(data: Dataset, rows: Rows, x: Array, target: TargetTransform, network: Trained) -> None:
    """The exponential of a mean logarithm lies below the mean. This raises the output's bias to match."""
    (y, weights), shift = data.y_and_weights(rows), target.log_shift or 0
    z = raw_outputs(network.architecture, network.snapshots[-1:], x)[0]
    predicted = target.inverse(z, data.features.numbers[rows])[:, 0]
    ratio = (y + shift) @ weights / ((predicted + shift) @ weights)
    network.snapshots[:, -1] += np.nan_to_num(np.log(ratio)).clip(-2, 2) / target.scale


def _score(data: Dataset, job: Job, fold: int, fitted: _Fitted) -> FoldResult:
    _, examples, dev_x, target, network = fitted
    (rows, dev), metric, final = data.folds[fold], job.metric, network.snapshots[-1:]

    def outputs(weights: Array, x: Array, rows: Rows) -> Array:
        z = raw_outputs(network.architecture, weights, x)
        if not np.isfinite(z).all():
            raise DivergedError("The outputs overflowed.")
        return target.inverse(z, data.features.numbers[rows]) if target else z

    def errors(weights: Array, x: Array, rows: Rows, sample: Rows) -> Array:
        return metric(outputs(weights, x[sample], rows[sample]), *data.y_and_weights(rows[sample]))

    train_sample = subsample(np.arange(len(rows)), TRAIN_ERROR_ROWS)
    curve_sample, dev_sample = subsample(train_sample, CURVE_ROWS), subsample(np.arange(len(dev)), CURVE_ROWS)
    dev_outputs, dev_targets = outputs(final, dev_x, dev)[0], data.y_and_weights(dev)
    return FoldResult(
        train_error=float(errors(final, examples.x, rows, train_sample)[0]),
        dev_error=float(metric(dev_outputs, *dev_targets)),
        calibrated_error=float((metric.calibrated if job.calibrated else metric)(dev_outputs, *dev_targets)),
        epochs=network.epochs,
        train_curve=errors(network.snapshots, examples.x, rows, curve_sample),
        dev_curve=errors(network.snapshots, dev_x, dev, dev_sample),
        health=None if fold else measure_health(network, examples.take(curve_sample)),
        dev_outputs=dev_outputs,
        weights=network.weights.copy(),
    )
