"""Errors, lower being better.

They are written here because a fold needs about 30 of them, mostly for learning curves. At 0.9 ms a call,
scikit-learn's log-loss would take longer than the training on a small table.

`z` is (..., rows, outputs): logits for classes, with one output for two classes, or predicted values.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from nncore.losses import softmax

MAX_ROW_LOSS = -np.log(1e-7)  # no probability counts as smaller than 1e-7
INVERSE_TEMPERATURES = (1.0, 0.8, 0.64, 0.5, 0.4)


def _class_logits(z: Array) -> Array:
    return np.concatenate([np.zeros_like(z), z], axis=-1) if z.shape[-1] == 1 else z


def probabilities(z: Array) -> Array:
    """(..., rows, classes)"""
    p = _class_logits(z).copy()
    softmax(p.mT, out=p.mT, min_logit=-np.inf)
    return p


def _weighted_mean(values: Array, weights: Array) -> Array:
    return np.asarray(values @ weights / (weights.sum() or 1))


def log_loss(z: Array, y: Array, weights: Array) -> Array:
    if z.shape[-1] == 1:
        margin = z[..., 0] * (1 - 2 * y).astype(z.dtype)
        losses = margin.clip(0, None) + np.log1p(np.exp(-abs(margin)))
    else:
        z = z - z.max(axis=-1, keepdims=True)
        losses = np.log(np.exp(z).sum(axis=-1)) - z[..., np.arange(len(y)), y]
    return _weighted_mean(losses.clip(0, MAX_ROW_LOSS), weights)


def calibrated_log_loss(z: Array, y: Array, weights: Array) -> Array:
    """Log-loss after temperature scaling, at the best of a few temperatures."""
    return np.asarray(np.min([log_loss(z * each, y, weights) for each in INVERSE_TEMPERATURES], axis=0))


def error_rate(z: Array, y: Array, weights: Array) -> Array:
    return _weighted_mean(_class_logits(z).argmax(axis=-1) != y, weights)


def balanced_error(z: Array, y: Array, weights: Array) -> Array:
    """The error rate with every class that is present counting the same."""
    totals = np.bincount(y, weights)
    return error_rate(z, y, weights / np.where(totals > 0, totals, 1)[y])


def auc_error(z: Array, y: Array, weights: Array) -> Array:
    """1 − ROC AUC. With more than two classes, the mean over each class against the rest."""
    if z.ndim > 2:
        return np.array([auc_error(each, y, weights) for each in z])
    scores = {1: z[:, 0]} if z.shape[1] == 1 else dict(enumerate(probabilities(z.astype(float)).T))
    errors = []
    for label, score in scores.items():
        rank = np.unique(score, return_inverse=True)[1]
        positives, negatives = (np.bincount(rank, weights * rows) for rows in (y == label, y != label))
        if positives.any() and negatives.any():
            inversions = negatives @ (positives.cumsum() - positives / 2)
            errors.append(inversions / (positives.sum() * negatives.sum()))
    return np.array(np.mean(errors or 0.5))


def rmse(z: Array, y: Array, weights: Array) -> Array:
    return np.asarray(np.sqrt(_weighted_mean(np.square(z[..., 0] - y), weights)))


def mae(z: Array, y: Array, weights: Array) -> Array:
    return _weighted_mean(abs(z[..., 0] - y), weights)


class Metric(NamedTuple):
    label: str
    for_classes: bool  # or else for regression
    function: Callable[[Array, Array, Array], Array]
    calibrated_function: Callable[[Array, Array, Array], Array] | None = None  # if calibration changes it

    def __call__(self, z: Array, y: Array, weights: Array | None = None) -> Array:
        return self.function(z, y, np.ones(len(y)) if weights is None else weights)

    @property
    def calibrated(self) -> "Metric":
        """The metric after the outputs are calibrated, as the final model's will be."""
        return self._replace(function=self.calibrated_function or self.function)


METRICS = {
    "log_loss": Metric("log-loss", True, log_loss, calibrated_log_loss),
    "error_rate": Metric("error rate", True, error_rate),
    "balanced_error": Metric("balanced error", True, balanced_error),
    "roc_auc": Metric("1 − ROC AUC", True, auc_error),
    "rmse": Metric("RMSE", False, rmse),
    "mae": Metric("MAE", False, mae),
}


def training_loss(for_classes: bool) -> Metric:
    """What networks minimise on a task, whichever metric judges them."""
    return METRICS["log_loss" if for_classes else "rmse"]
