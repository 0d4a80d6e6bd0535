"""Output units with their losses. `z` and `targets` are (stack, outputs, rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array, Layout
from nncore.layers.activations import logistic

MIN_LOGIT = -40.0  # smaller probabilities would give denormal gradients, which are slow
MIN_RESIDUAL = 0.02  # keeps the absolute loss's curvature finite
MAX_LOG_MEAN = 15.0  # keeps the Poisson loss's gradient finite


def softmax(z: Array, out: Array, min_logit: float = MIN_LOGIT) -> None:
    """Writes class probabilities into `out`, which may be `z` itself."""
    np.subtract(z, z.max(axis=-2, keepdims=True), out=out)
    out.clip(min_logit, 0, out=out)
    np.exp(out, out=out)
    out /= out.sum(axis=-2, keepdims=True)


def _binary_cross_entropy(z: Array, targets: Array) -> Array:
    return np.asarray((np.logaddexp(0, z) - targets * z).sum(axis=-2))


def _cross_entropy(z: Array, targets: Array) -> Array:
    shifted = z - z.max(axis=-2, keepdims=True)
    return np.asarray(np.log(np.exp(shifted).sum(axis=-2)) - (targets * shifted).sum(axis=-2))


def _identity(z: Array, out: Array) -> None:
    np.copyto(out, z)


def _exp(z: Array, out: Array) -> None:
    np.exp(z.clip(MIN_LOGIT, MAX_LOG_MEAN), out=out)


def _bernoulli_variance(p: Array, targets: Array) -> Array:
    return np.asarray(p * (1 - p))


def _absolute_curvature(prediction: Array, targets: Array) -> Array:
    """That of the parabola which touches the loss from above, as in iteratively reweighted least squares."""
    return np.asarray(1 / abs(prediction - targets).clip(MIN_RESIDUAL))


class Loss(NamedTuple):
    """An output unit with its loss, whose derivative by `z` is prediction − target, or the sign of that."""

    predict: Callable[[Array, Array], None]
    per_row: Callable[[Array, Array], Array]
    curvature: Callable[[Array, Array], Array]  # by `z`, given predictions and targets; never negative
    is_absolute: bool = False

    def slope(self, z: Array, targets: Array, out: Array) -> Array:
        """Writes the derivative by `z` into `out`."""
        self.predict(z, out)
        out -= targets
        return np.sign(out, out=out) if self.is_absolute else out


CLASS_LOSSES = {
    "sigmoid": Loss(logistic, _binary_cross_entropy, _bernoulli_variance),
    "softmax": Loss(softmax, _cross_entropy, _bernoulli_variance),
}
REGRESSION_LOSSES = {
    "squared": Loss(
        _identity,
        lambda z, targets: 0.5 * np.square(z - targets).sum(axis=-2),
        lambda mean, _: np.ones_like(mean),
    ),
    "absolute": Loss(
        _identity, lambda z, targets: abs(z - targets).sum(axis=-2), _absolute_curvature, is_absolute=True
    ),
    "poisson": Loss(_exp, lambda z, targets: (np.exp(z) - targets * z).sum(axis=-2), lambda mean, _: mean),
}


def as_targets(y: Array, layout: Layout, dtype: np.dtype) -> Array:
    """(..., rows) labels or values to (..., outputs, rows)."""
    y = y[..., None, :]
    if layout.output == "softmax":
        y = y == np.arange(layout.outputs)[:, None]
    return y.astype(dtype)
