"""Errors, lower being better. Workers use them on every learning curve, so they need NumPy alone.

`z` is (..., rows, outputs): logits for classes, with one output for two classes, or predicted values.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array

LARGEST_LOSS = -np.log(1e-7)  # of one row: no probability counts as smaller than this
SHARPNESSES = (1.0, 0.8, 0.64, 0.5, 0.4)


def class_logits(z: Array) -> Array:
    return np.concatenate([np.zeros_like(z), z], axis=-1) if z.shape[-1] == 1 else z


def probabilities(z: Array) -> Array:
    """(..., rows, classes)"""
    z = class_logits(z)
    odds = np.exp(z - z.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def _mean(values: Array, weights: Array) -> Array:
    return np.asarray(values @ weights / (weights.sum() or 1))


def log_loss(z: Array, y: Array, weights: Array) -> Array:
    if z.shape[-1] == 1:
        margin = z[..., 0] * (1 - 2 * y).astype(z.dtype)
        losses = margin.clip(0, None) + np.log1p(np.exp(-abs(margin)))
    else:
        z = z - z.max(axis=-1, keepdims=True)
        losses = np.log(np.exp(z).sum(axis=-1)) - z[..., np.arange(len(y)), y]
    return _mean(losses.clip(0, LARGEST_LOSS), weights)


def calibrated_log_loss(z: Array, y: Array, weights: Array) -> Array:
    """At the best of a few temperatures: what the outputs are worth to a model that calibrates them."""
    return np.asarray(np.min([log_loss(z * factor, y, weights) for factor in SHARPNESSES], axis=0))


def error_rate(z: Array, y: Array, weights: Array) -> Array:
    return _mean(class_logits(z).argmax(axis=-1) != y, weights)


def balanced_error(z: Array, y: Array, weights: Array) -> Array:
    """The error rate with every class that is present counting the same."""
    totals = np.bincount(y, weights)
    return error_rate(z, y, weights / np.where(totals > 0, totals, 1)[y])


def auc_shortfall(z: Array, y: Array, weights: Array) -> Array:
    """1 − ROC AUC. With more than two classes, the mean over each class against the rest."""
    if z.ndim > 2:
        return np.array([auc_shortfall(each, y, weights) for each in z])
    scores = {1: z[:, 0]} if z.shape[1] == 1 else dict(enumerate(probabilities(z.astype(float)).T))
    shortfalls = []
    for label, score in scores.items():
        rank = np.unique(score, return_inverse=True)[1]
        inside, outside = np.bincount(rank, weights * (y == label)), np.bincount(rank, weights * (y != label))
        if inside.any() and outside.any():
            shortfalls.append(outside @ (inside.cumsum() - inside / 2) / (inside.sum() * outside.sum()))
    return np.array(np.mean(shortfalls or 0.5))


def rmse(z: Array, y: Array, weights: Array) -> Array:
    return np.asarray(np.sqrt(_mean(np.square(z[..., 0] - y), weights)))


def mae(z: Array, y: Array, weights: Array) -> Array:
    return _mean(abs(z[..., 0] - y), weights)


class Metric(NamedTuple):
    label: str
    for_classes: bool
    measure: Callable[[Array, Array, Array], Array]

    def __call__(self, z: Array, y: Array, weights: Array | None = None) -> Array:
        return self.measure(z, y, np.ones(len(y)) if weights is None else weights)

    @property
    def calibrated(self) -> "Metric":
        """Only log-loss depends on how confident the outputs are."""
        return self._replace(measure=calibrated_log_loss) if self.measure is log_loss else self


METRICS = {
    "log_loss": Metric("log-loss", True, log_loss),
    "error_rate": Metric("error rate", True, error_rate),
    "balanced_error": Metric("balanced error", True, balanced_error),
    "roc_auc": Metric("1 − ROC AUC", True, auc_shortfall),
    "rmse": Metric("RMSE", False, rmse),
    "mae": Metric("MAE", False, mae),
}
