"""Output units with their losses. `z` and `targets` are (stack, outputs, rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array, Layout
from nncore.layers.activations import logistic

MIN_LOGIT = -40.0  # smaller probabilities would give denormal gradients, which are slow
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


class Loss(NamedTuple):
    """An output unit with its loss, whose derivative by `z` is prediction − target, or the sign of that."""

    predict: Callable[[Array, Array], None]
    per_row: Callable[[Array, Array], Array]
    is_absolute: bool = False


CLASS_LOSSES = {"sigmoid": Loss(logistic, _binary_cross_entropy), "softmax": Loss(softmax, _cross_entropy)}
REGRESSION_LOSSES = {
    "squared": Loss(_identity, lambda z, targets: 0.5 * np.square(z - targets).sum(axis=-2)),
    "absolute": Loss(_identity, lambda z, targets: abs(z - targets).sum(axis=-2), is_absolute=True),
    "poisson": Loss(_exp, lambda z, targets: (np.exp(z) - targets * z).sum(axis=-2)),
}


def as_targets(y: Array, layout: Layout, dtype: np.dtype) -> Array:
    """(..., rows) labels or values to (..., outputs, rows)."""
    y = y[..., None, :]
    if layout.output == "softmax":
        y = y == np.arange(layout.outputs)[:, None]
    return y.astype(dtype)
