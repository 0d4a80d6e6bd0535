"""Output units with their losses. `z` and `targets` are (stack, outputs, rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array, Layout
from nncore.layers.activations import logistic

MIN_LOGIT = -40.0  # smaller probabilities would give denormal gradients, which are slow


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


def _half_squared_error(z: Array, targets: Array) -> Array:
    return np.asarray(0.5 * np.square(z - targets).sum(axis=-2))


class Loss(NamedTuple):
    """Each loss matches its output unit, so its derivative by `z` is always prediction − target."""

    predict: Callable[[Array, Array], None]
    per_row: Callable[[Array, Array], Array]


LOSSES = {
    "sigmoid": Loss(logistic, _binary_cross_entropy),
    "softmax": Loss(softmax, _cross_entropy),
    "identity": Loss(lambda z, out: np.copyto(out, z), _half_squared_error),
}


def as_targets(y: Array, layout: Layout, dtype: np.dtype) -> Array:
    """(..., rows) labels or values to (..., outputs, rows)."""
    y = y[..., None, :]
    if layout.output == "softmax":
        y = y == np.arange(layout.outputs)[:, None]
    return y.astype(dtype)
