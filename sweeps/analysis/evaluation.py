"""A model on new rows: its error beside the expected one, and the columns that have drifted."""

from math import hypot
from typing import Any

import numpy as np

from sweeps.analysis.drift import find_drift
from sweeps.analysis.labelled_rows import NewRows, model_metric
from sweeps.analysis.training import Training
from sweeps.evaluate.usual_metrics import constant_metrics, usual_metrics
from sweeps.formatting import pluralize
from sweeps.model.estimate import (
    CONFIDENCE,
    JACKKNIFE_BLOCKS,
    estimate_from_rows,
    jackknife,
    standard_error,
    t_quantile,
)
from sweeps.model.model import Model

ALARM_CONFIDENCE = 0.98  # two-sided, so a model that is as good as expected is called worse once in 100 times
MIN_ROWS = 20  # for an interval of the error


def evaluate(model: Model, rows: NewRows, training: Training | None) -> dict[str, Any]:
    result, scoring, warnings = model.metadata.result, model.metadata.scoring, list(rows.warnings)
    name = model_metric(model)[0]
    is_comparable = result and scoring and name == scoring.metric
    found: dict[str, Any] = {
        "rows": len(rows.features.numbers),
        "labelled_rows": len(rows.y),
        "metric": name,
        **dict.fromkeys(("error", "interval", "worse_than_expected")),
        "expected_error": result.expected_error if result and is_comparable else None,
        "expected_interval": list(result.interval) if result and is_comparable else None,
        "confidence": CONFIDENCE,
        "metrics": {},
        "expected_metrics": result.metrics if result else {},
        "constant_metrics": {},
        "positive": result and result.positive,
        "drift": find_drift(model, rows.features),
        "warnings": warnings,
    }
    if not len(rows.y):
        return found
    if training and (seen := int(training.find_seen(rows.features.take(rows.labelled), rows.y).sum())):
        warnings.append(
            f"The model learned from {pluralize(seen, 'row')} of these, which flatters its error."
        )
    return found | _score(model, rows, found["expected_error"], found["expected_interval"])


def _score(
    model: Model, rows: NewRows, expected: float | None, expected_interval: list[float]
) -> dict[str, Any]:
    ensemble, (_, metric), y = model.ensemble, model_metric(model, rows.y), rows.y
    outputs, offsets = (
        ensemble.outputs(rows.features.take(rows.labelled)),
        np.array(ensemble.head.decision_offsets),
    )
    error, positive = float(metric(outputs, y, rows.weights, offsets)), model.positive
    found: dict[str, Any] = {
        "error": error,
        "metrics": usual_metrics(
            outputs, y, rows.plain_weights, offsets if ensemble.n_classes else None, positive
        ),
        "constant_metrics": constant_metrics(y, rows.plain_weights, ensemble.n_classes, positive),
    }
    if len(np.unique(rows.units)) < MIN_ROWS:
        return found
    noise, freedom = standard_error(jackknife(outputs, y, rows.weights, rows.units, metric))
    found["interval"] = list(estimate_from_rows(error, noise, freedom).interval)
    if expected is not None:
        expected_noise = (expected_interval[1] - expected) / t_quantile(JACKKNIFE_BLOCKS - 1)
        margin = t_quantile(freedom, ALARM_CONFIDENCE) * hypot(noise, expected_noise)
        found["worse_than_expected"] = bool(error - expected > margin)
    return found
