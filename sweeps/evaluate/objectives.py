"""What a regression metric asks of a model: its training loss, its best constant, and how members combine."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nncore.arrays import Array


class Objective(NamedTuple):
    """A loss on u, which is the prediction or, with a `log_shift`, log(prediction + log_shift)."""

    params: dict[str, Any]  # the hyperparameters that make a network minimise it
    loss: Callable[[Array, Array], Array]  # of each row, given u and the target
    derivatives: Callable[[Array, Array], tuple[Array, Array]]  # the first by u, and a positive curvature
    best_constant: Callable[[Array, Array], float]  # given targets and weights
    log_shift: float | None = None
    is_relative: bool = False  # whether each row counts by one over its target

    @property
    def predicts_mean(self) -> bool:
        return self.best_constant is weighted_mean

    def row_weights(self, y: Array, weights: Array) -> Array:
        return weights / abs(y) if self.is_relative else weights


def link(values: Array, log_shift: float | None) -> Array:
    """Predictions on the scale on which members are combined."""
    return values if log_shift is None else np.log(values.clip(0) + (log_shift or 1e-9))


def inverse_link(u: Array, log_shift: float | None) -> Array:
    return u if log_shift is None else np.exp(u.clip(None, 300)) - log_shift


def weighted_mean(y: Array, weights: Array) -> float:
    return float(y @ weights / (weights.sum() or 1))


def weighted_median(y: Array, weights: Array) -> float:
    return float(np.quantile(y, 0.5, weights=weights if weights.any() else None, method="inverted_cdf"))


def half_poisson_deviance(u: Array, y: Array) -> Array:
    return np.asarray(y * (np.log(np.where(y > 0, y, 1)) - u - 1) + np.exp(u))


def _absolute_derivatives(u: Array, y: Array) -> tuple[Array, Array]:
    """Those of the parabola that touches |u − y| from above, as in iteratively reweighted least squares."""
    size = abs(u - y).clip(1e-4 * abs(u - y).mean() or 1)
    return (u - y) / size, 1 / size


SQUARED = Objective({}, lambda u, y: (u - y) ** 2 / 2, lambda u, y: (u - y, np.ones(len(y))), weighted_mean)
ABSOLUTE = Objective({"loss": "absolute"}, lambda u, y: abs(u - y), _absolute_derivatives, weighted_median)
OBJECTIVES = {
    "squared": SQUARED,
    "absolute": ABSOLUTE,
    "relative": ABSOLUTE._replace(is_relative=True),
    "squared_log": Objective(
        {"log_target": True, "loss": "squared"},
        lambda u, y: SQUARED.loss(u, np.log1p(y)),
        lambda u, y: SQUARED.derivatives(u, np.log1p(y)),
        lambda y, weights: float(np.expm1(weighted_mean(np.log1p(y), weights))),
        log_shift=1.0,
    ),
    "poisson": Objective(
        {"loss": "poisson"},
        half_poisson_deviance,
        lambda u, y: (np.exp(u) - y, np.exp(u)),
        weighted_mean,
        log_shift=0.0,
    ),
}
