"""Output units with their losses. `z` and `targets` are (stack, outputs, rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array, Layout
from nncore.layers.activations import logistic

SMALLEST_LOGIT = -40.0  # smaller probabilities would send denormal numbers, which are slow, backwards


def _softmax(z: Array, out: Array) -> None:
    np.subtract(z, z.max(axis=-2, keepdims=True), out=out)
    out.clip(SMALLEST_LOGIT, 0, out=out)
    np.exp(out, out=out)
    out /= out.sum(axis=-2, keepdims=True)


def _identity(z: Array, out: Array) -> None:
    np.copyto(out, z)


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
    "softmax": Loss(_softmax, _cross_entropy),
    "identity": Loss(_identity, _half_squared_error),
}


def as_targets(y: Array, layout: Layout, dtype: np.dtype) -> Array:
    """(..., rows) labels or values to (..., outputs, rows)."""
    y = y[..., None, :]
    if layout.output == "softmax":
        y = y == np.arange(layout.outputs)[:, None]
    return y.astype(dtype)
