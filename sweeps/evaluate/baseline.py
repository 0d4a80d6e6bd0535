"""Gradient-boosted trees, as a reference for what error is achievable. They are never part of a model.

Their work is sized by an estimate and not by the clock, so the same data and budget give the same scores.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
lazy from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Fold, Rows, subsample
from sweeps.evaluate.cross_validation import constant_outputs
from sweeps.evaluate.metrics import Metric, probabilities
from sweeps.evaluate.objectives import inverse_link, link

MIN_ITERATIONS, USUAL_ITERATIONS, MAX_ITERATIONS = 20, 100, 300
MIN_RATE, SUMMED_RATE = 0.1, 8  # fewer iterations get a higher learning rate
MIN_ROWS, MANY_ROWS = 1000, 50_000
LOSSES = {"squared": "squared_error", "absolute": "absolute_error", "poisson": "poisson"}  # in its words


class Size(NamedTuple):
    rows: int  # to train on
    leaves: int
    iterations: int

    @property
    def bins(self) -> int:
        return min(max(self.rows // 32, 32), 255)


def baseline_scores(data: Dataset, metric: Metric, seconds: float) -> list[float]:
    """Dev errors of as many of the first folds as `seconds` pays for, which may be none."""
    scores: list[float] = []
    left, iterations = seconds, MIN_ITERATIONS
    for fold in data.folds if data.features.numbers.size + data.features.codes.size else ():
        size = _affordable_size(data, fold, seconds)
        if not size or _seconds(data, fold, size._replace(iterations=iterations)) > left:
            break
        outputs, iterations = _fit_predict(data, fold, size, metric)
        scores.append(float(metric(outputs, *data.y_and_weights(fold.dev))))
        left -= _seconds(data, fold, size._replace(iterations=iterations))
    return scores


def _affordable_size(data: Dataset, fold: Fold, seconds: float) -> Size | None:
    """Gives up rows while they are many, then iterations, then more rows, and then leaves."""
    size = Size(len(fold.train), leaves=16, iterations=USUAL_ITERATIONS)
    while _seconds(data, fold, size) > seconds:
        if size.rows <= MANY_ROWS and size.iterations > MIN_ITERATIONS:
            size = size._replace(iterations=MIN_ITERATIONS)
        elif size.rows > MIN_ROWS:
            size = size._replace(rows=max(MIN_ROWS, size.rows * 2 // 3))
        elif size.leaves > 4:
            size = size._replace(leaves=size.leaves // 2)
        else:
            return None
    longer = (size._replace(iterations=count) for count in range(MAX_ITERATIONS, 0, -5))
    return next(each for each in longer if _seconds(data, fold, each) <= seconds)


def _seconds(data: Dataset, fold: Fold, size: Size) -> float:
    """On one core. The constants were fitted to scikit-learn 1.9."""
    columns, dev = data.features.numbers.shape[1] + data.features.codes.shape[1], len(fold.dev)
    binning = columns * (2e-4 + 1e-6 * size.bins + 1e-7 * (size.rows + dev / 2))
    splitting = size.leaves * (2.5e-5 + 1.5e-8 * columns * size.bins)
    tree = 1e-4 + splitting + size.rows * (3.5e-8 + 1.2e-9 * columns) + 5e-8 * dev
    return float(5e-3 + binning + size.iterations * (data.n_classes if data.n_classes > 2 else 1) * tree)


def _fit_predict(data: Dataset, fold: Fold, size: Size, metric: Metric) -> tuple[Array, int]:
    """The dev rows' outputs at the best iteration, and how many iterations ran."""
    train = subsample(
        fold.train if data.weights is None else fold.train[data.weights[fold.train] > 0], size.rows
    )
    if data.n_classes:  # the stratified split for early stopping needs two rows of each class
        classes: Array = data.y[train]
        class_sizes = np.bincount(classes)
        train = train[class_sizes[classes] > 1]
    y, weights = data.y_and_weights(train)
    if len(np.unique(y)) < 2:
        return np.tile(constant_outputs(data, fold.train, metric), (len(fold.dev), 1)), 0
    x = _bin_features(data, train, fold.dev, size.bins)
    objective, weights = metric.objective, metric.objective.row_weights(y, weights)
    loss = "log_loss" if data.n_classes else LOSSES[objective.params.get("loss", "squared")]
    log_shift = objective.log_shift if objective.params.get("log_target") else None
    model = (HistGradientBoostingClassifier if data.n_classes else HistGradientBoostingRegressor)(
        loss=loss,
        learning_rate=max(MIN_RATE, SUMMED_RATE / size.iterations),
        max_iter=size.iterations,
        max_leaf_nodes=size.leaves,
        max_bins=size.bins,
        min_samples_leaf=5,
        l2_regularization=3.0,
        categorical_features=np.arange(x.shape[1]) >= data.features.numbers.shape[1],
        early_stopping=True,
        validation_fraction=max(len(y) // 8, len(np.unique(y)) if data.n_classes else 1),
        tol=0,
        random_state=0,
    )
    with threadpool_limits(1):
        model.fit(x[: len(y)], link(y, log_shift), sample_weight=weights / weights.mean())
        stages = (model.staged_decision_function if data.n_classes else model.staged_predict)(x[len(y) :])
        z = next(islice(stages, model.validation_score_[1:].argmax(), None)).reshape(len(fold.dev), -1)
    if len(getattr(model, "classes_", ())) < data.n_classes:  # an absent class counts as half a row
        p = np.full((len(z), data.n_classes), 0.5 / len(y))
        p[:, model.classes_] = probabilities(z).clip(1e-30)
        z = np.log(p)
    return inverse_link(z, log_shift), model.n_iter_


def _bin_features(data: Dataset, train: Rows, dev: Rows, bins: int) -> Array:
    """The bins of the training rows and then of the dev rows, (rows, numbers + categories).

    scikit-learn could bin them, but it refuses categories with many levels, fails on a column whose training
    values are all missing, and is 30 times slower with weights.
    """
    rows, columns = np.concatenate([train, dev]), []
    numbers, codes = data.features.numbers[rows], data.features.codes[rows]
    for values in numbers.T:  # bin 0 holds the missing values
        known = np.sort(values[: len(train)][~np.isnan(values[: len(train)])])
        edges = np.unique(known)
        edges = edges if len(edges) < bins else known[np.arange(1, bins) * len(known) // (bins - 1) - 1]
        columns.append(np.where(np.isnan(values), 0, 1 + edges[:-1].searchsorted(values)))
    for values in codes.T - codes.min(initial=0):  # the rarest levels share the last bin
        counts = np.bincount(values[: len(train)], minlength=values.max() + 1)
        columns.append(np.argsort(-counts, kind="stable").argsort().clip(max=bins - 1)[values])
    return np.array(columns, float).T
