"""The metrics that people ask for, whatever a study was tuned on. A score such as AUC is given as it is."""

import numpy as np

from nncore.arrays import Array
from sweeps.evaluate import metrics
from sweeps.evaluate.objectives import weighted_mean, weighted_median
from sweeps.formatting import format_number

LABELS = {
    "accuracy": "accuracy",
    "roc_auc": "AUC",
    "average_precision": "average precision",
    "precision": "precision",
    "recall": "recall",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
ABOUT_A_CLASS = ("average_precision", "precision", "recall")


def format_metric(name: str, value: float | None) -> str:
    return format_number(value) if value is None or name in ("rmse", "mae") else f"{value:.3f}"


def usual_metrics(
    z: Array, y: Array, weights: Array, offsets: Array | None, positive: int
) -> dict[str, float]:
    """`offsets` are those of the model's decision rule, and None for a regression.

    With two classes, precision and recall are the positive one's. With more, they are means over the classes.
    A metric that these rows leave undefined is left out.
    """
    if offsets is None:
        rmse, variance = float(metrics.rmse(z, y, weights)), float(np.cov(y, aweights=weights, ddof=0))
        r2 = {"r2": 1 - rmse**2 / variance} if np.ptp(y[weights > 0]) else {}
        return {"rmse": rmse, "mae": float(metrics.mae(z, y, weights))} | r2
    predicted, classes = metrics.probabilities(z + offsets).argmax(axis=1), max(2, z.shape[1])
    hits, actual = np.bincount(y, weights * (predicted == y), classes), np.bincount(y, weights, classes)
    chosen = np.bincount(predicted, weights, classes)
    found: dict[str, float] = {"accuracy": hits.sum() / actual.sum()}
    if np.count_nonzero(actual) > 1:
        counted = actual > 0 if classes > 2 else [positive]
        found["roc_auc"] = 1 - metrics.auc_error(z, y, weights, positive)
        found["average_precision"] = 1 - metrics.average_precision_error(z, y, weights, positive)
        found["precision"] = np.mean(hits[counted] / chosen[counted].clip(1e-300))
        found["recall"] = np.mean(hits[counted] / actual[counted])
    return {name: float(value) for name, value in found.items()}


def constant_metrics(y: Array, weights: Array, n_classes: int, positive: int) -> dict[str, float]:
    """Those of guessing: the commonest class or, for each metric of a regression, its best constant."""
    if n_classes:
        logits = np.log(np.bincount(y, weights, n_classes).clip(1e-300))
        z = np.tile(logits[1:] - logits[0] if n_classes == 2 else logits, (len(y), 1))
        return usual_metrics(z, y, weights, np.zeros(1), positive)
    mean, median = (np.full((len(y), 1), best(y, weights)) for best in (weighted_mean, weighted_median))
    found = usual_metrics(mean, y, weights, None, positive) | {"mae": float(metrics.mae(median, y, weights))}
    return found | {"r2": 0.0} if "r2" in found else found
