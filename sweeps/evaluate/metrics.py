"""Errors, lower being better.

They are written here because a fold needs about 30 of them, mostly for learning curves. At 0.9 ms a call,
scikit-learn's log-loss would take longer than the training on a small table.

`z` is (..., rows, outputs): logits for classes, with one output for two classes, or predicted values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nncore.arrays import Array
from nncore.losses import softmax
from sweeps.data.dataset import Dataset
from sweeps.errors import SweepsError
from sweeps.evaluate.objectives import OBJECTIVES, Objective, half_poisson_deviance, link

MAX_ROW_LOSS = -np.log(1e-7)  # no probability counts as smaller than 1e-7
INVERSE_TEMPERATURES = (1.0, 0.8, 0.64, 0.5, 0.4)
MAX_RARE_SHARE = 0.45  # of the rows; between classes that are about equally common, the second is positive
CUSTOM = "custom:"  # begins the stored name of a user's own metric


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


def _per_class(
    score: Callable[[Array, Array], float], z: Array, y: Array, weights: Array, positive: int
) -> float:
    """The mean of a ranking score over each class against the rest, or with two classes the positive one's.

    `score` takes the weight of the class, and of the rest, at each distinct output from the highest down.
    """
    p = probabilities(z.astype(float))
    outputs = {positive: z[:, 0] * (2 * positive - 1)} if z.shape[1] == 1 else dict(enumerate(p.T))
    scores = []
    for label, output in outputs.items():
        rank = np.unique(-output, return_inverse=True)[1]
        inside, outside = (np.bincount(rank, weights * rows) for rows in (y == label, y != label))
        if inside.any() and outside.any():
            scores.append(score(inside, outside))
    return float(np.mean(scores or 0.5))


def auc_error(z: Array, y: Array, weights: Array, positive: int) -> float:
    def auc(inside: Array, outside: Array) -> float:
        return float(outside @ (inside.cumsum() - inside / 2) / (inside.sum() * outside.sum()))

    return 1 - _per_class(auc, z, y, weights, positive)


def average_precision_error(z: Array, y: Array, weights: Array, positive: int) -> float:
    def average_precision(inside: Array, outside: Array) -> float:
        return float(inside @ (inside.cumsum() / (inside + outside).cumsum().clip(1e-300)) / inside.sum())

    return 1 - _per_class(average_precision, z, y, weights, positive)


def f1_error(z: Array, y: Array, weights: Array, positive: int) -> float:
    """1 − F1 of the positive class or, with more than two classes, 1 − its mean over those that occur."""
    predicted, classes = _class_logits(z).argmax(axis=-1), max(2, z.shape[1])
    hits = np.bincount(y, weights * (predicted == y), classes)
    totals = np.bincount(y, weights, classes) + np.bincount(predicted, weights, classes)
    counted = (totals > 0) & ((np.arange(classes) == positive) | (classes > 2))
    return float(1 - np.mean(2 * hits[counted] / totals[counted])) if counted.any() else 0.0


def balancing_offsets(z: Array, weights: Array, positive: int) -> Array:
    """Divides each class's probability by its mean, which minimises the balanced error."""
    offsets = -np.log((weights @ probabilities(z.astype(float))).clip(1e-30))
    return np.asarray(offsets[1:] - offsets[0] if z.shape[1] == 1 else offsets)


def f1_offsets(z: Array, weights: Array, positive: int) -> Array:
    """Moves the cut-off to half the best F1 that the probabilities promise (Lipton et al. 2014)."""
    if z.shape[1] > 1:
        return np.zeros(z.shape[1])
    p = probabilities(z.astype(float))[:, positive]
    order = np.argsort(-p)
    hits = (p * weights)[order].cumsum()
    cutoff = (hits / (weights[order].cumsum() + hits[-1]).clip(1e-300)).max().clip(1e-9, 0.5)
    return np.array([(2 * positive - 1) * np.log((1 - cutoff) / cutoff)])


def rmse(z: Array, y: Array, weights: Array) -> Array:
    return np.asarray(np.sqrt(_weighted_mean(np.square(z[..., 0] - y), weights)))


def mae(z: Array, y: Array, weights: Array) -> Array:
    return _weighted_mean(abs(z[..., 0] - y), weights)


def mape(z: Array, y: Array, weights: Array) -> Array:
    return _weighted_mean(abs(z[..., 0] / y - 1), weights)


def rmsle(z: Array, y: Array, weights: Array) -> Array:
    return rmse(link(z, 1.0), np.log1p(y), weights)


def deviance(z: Array, y: Array, weights: Array) -> Array:
    return 2 * _weighted_mean(half_poisson_deviance(link(z[..., 0], 0.0), y), weights)


class Metric(NamedTuple):
    """How predictions are scored, and what that asks of a model."""

    label: str  # of the error
    for_classes: bool  # or else for regression
    function: Callable[..., Any]  # of outputs, targets and weights
    calibrated_function: Callable[..., Any] | None = None  # if calibration changes the error
    is_vectorised: bool = True  # whether it takes the outputs of several networks at once
    score_name: str | None = None  # if people know it by 1 − the error
    positive: int | None = None  # the class that it is about, if it is about one
    # What to add to the logits before the likeliest class is taken. It depends on no label.
    decision_offsets: Callable[[Array, Array, int], Array] | None = None
    objective_name: str = "squared"
    allows: tuple[Callable[[Array], Array], str] | None = None  # a test of the targets, and its words

    def __call__(
        self, z: Array, y: Array, weights: Array | None = None, offsets: Array | None = None
    ) -> Array:
        """The error. `offsets` are those of a model's own decision rule."""
        weights = np.ones(len(y)) if weights is None else weights
        if z.ndim > 2 and (self.decision_offsets or not self.is_vectorised):
            return np.array([self(each, y, weights, offsets) for each in z])
        if self.decision_offsets:
            z = z + (self.offsets(z, weights) if offsets is None else offsets)
        return np.asarray(self.function(z, y, weights, *([] if self.positive is None else [self.positive])))

    def offsets(self, z: Array, weights: Array) -> Array:
        if self.decision_offsets is None:
            return np.zeros(z.shape[1])
        return self.decision_offsets(z, weights, 1 if self.positive is None else self.positive)

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.objective_name]

    @property
    def calibrated(self) -> Metric:
        """The metric after the outputs are calibrated, as the final model's will be."""
        return self._replace(function=self.calibrated_function or self.function)

    def check_targets(self, name: str, y: Array) -> None:
        if self.allows and not (is_allowed := self.allows[0](y)).all():
            raise SweepsError(
                f"The metric {name} needs targets {self.allows[1]}, and one is {y[is_allowed.argmin()]:g}. "
                "Choose another, such as mae."
            )

    def about(self, positive: int) -> Metric:
        """The metric with this positive class, if it has one."""
        return self if self.positive is None else self._replace(positive=positive)

    def shown(self, error: float) -> float:
        """The error as people know it: an AUC, and not one minus that."""
        return 1 - error if self.score_name and error < np.inf else error


def _is_not_negative(y: Array) -> Array:
    return np.asarray(y >= 0)


def _is_not_zero(y: Array) -> Array:
    return np.asarray(y != 0)


def _score(name: str, function: Callable[..., float], **fields: Any) -> Metric:
    return Metric(f"1 − {name}", True, function, is_vectorised=False, score_name=name, positive=1, **fields)


NOT_NEGATIVE = _is_not_negative, "of at least 0"
METRICS = {
    "log_loss": Metric("log-loss", True, log_loss, calibrated_log_loss),
    "error_rate": Metric("error rate", True, error_rate),
    "balanced_error": Metric("balanced error", True, balanced_error, decision_offsets=balancing_offsets),
    "roc_auc": _score("AUC", auc_error),
    "average_precision": _score("average precision", average_precision_error),
    "f1": _score("F1", f1_error, decision_offsets=f1_offsets),
    "rmse": Metric("RMSE", False, rmse),
    "mae": Metric("MAE", False, mae, objective_name="absolute"),
    "mape": Metric("MAPE", False, mape, objective_name="relative", allows=(_is_not_zero, "other than 0")),
    "rmsle": Metric("RMSLE", False, rmsle, objective_name="squared_log", allows=NOT_NEGATIVE),
    "poisson": Metric("Poisson deviance", False, deviance, objective_name="poisson", allows=NOT_NEGATIVE),
}


def training_loss(for_classes: bool) -> Metric:
    """What networks minimise on a task, unless the metric brings a loss of its own."""
    return METRICS["log_loss" if for_classes else "rmse"]


def stored_metric(name: str, for_classes: bool) -> Metric:
    """A study's metric by its name. A user's own function is not stored, so the training loss stands in."""
    return METRICS.get(name) or training_loss(for_classes)._replace(label=name.removeprefix(CUSTOM))


def metric_for(name: str, data: Dataset) -> Metric:
    """The metric on this table. One that is about a class is about the rarer of two."""
    metric = stored_metric(name, bool(data.n_classes))
    return metric.about(rarest_class(data))


def rarest_class(data: Dataset) -> int:
    if not data.n_classes:
        return 0
    counts = np.bincount(data.y[np.concatenate(data.folds[-1])], minlength=data.n_classes)
    return int(counts.argmin() if data.n_classes > 2 else counts[0] >= MAX_RARE_SHARE * counts.sum())
