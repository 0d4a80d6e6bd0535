"""All that the page says about the model."""

from typing import NamedTuple

import numpy as np

from sweeps.analysis.explanation import QUICK_SECONDS, explain
from sweeps.analysis.training import Training
from sweeps.evaluate.metrics import METRICS, probabilities
from sweeps.evaluate.usual_metrics import constant_metrics, usual_metrics
from sweeps.model.model import Model
from sweeps.report.analyses import describe_effect
from sweeps.report.html.columns import effect_figures, importance_figure
from sweeps.report.html.decisions import cutoff_figures, cutoff_table, interval_figures
from sweeps.report.html.figures import Figure, Json
from sweeps.report.html.plane import plane_figures
from sweeps.report.html.predictions import HeldOut, prediction_figures
from sweeps.store.analyses import HELD_OUT, Analysis
from sweeps.store.record import Result

DRIVERS = 3


class ColumnsSummary(NamedTuple):
    warnings: list[str]
    drivers: list[tuple[str, str | None]]  # the leading columns, each with its effect in words
    importance: Figure
    metric: str
    rows: int
    is_quick: bool  # whether the importance is the run's own rough one
    effects: list[Figure]


class ModelSummary(NamedTuple):
    rows: int
    positive: str | None
    metrics: dict[str, float]
    guessing: dict[str, float]
    predictions: list[Figure]
    cutoffs: dict[int, Json]  # by the cost of a miss
    decisions: list[Figure]


def describe_model(model: Model, training: Training, result: Result | None) -> ModelSummary:
    table, held = model.metadata.table, _held_out(model, training)
    if result and result.metrics:
        metrics, guessing = result.metrics, result.constant_metrics
    else:
        offsets = np.array(model.ensemble.head.decision_offsets) if table.classes else None
        metrics = usual_metrics(held.outputs, held.y, held.weights, offsets, model.positive)
        guessing = constant_metrics(held.y, held.weights, len(table.classes), model.positive)
    return ModelSummary(
        rows=len(training.held_out),
        positive=table.classes[model.positive] if table.classes else None,
        metrics=metrics,
        guessing=guessing,
        predictions=[*prediction_figures(held, model), *plane_figures(held, model, training.data)],
        cutoffs=cutoff_table(model) if len(table.classes) == 2 else {},
        decisions=cutoff_figures(model) if table.classes else interval_figures(model, training),
    )


def describe_columns(
    model: Model, training: Training, result: Result | None, analyses: list[Analysis], *, has_time: bool
) -> ColumnsSummary | None:
    """From the closest explanation that is stored, or else from a new one if there is time for that."""
    stored = [
        each.result for each in analyses if result and (each.version, each.key) == (result.version, HELD_OUT)
    ]
    explanation = stored[0] if stored else result and result.explanation
    if not explanation and not has_time:
        return None
    explanation = explanation or explain(model, None, training, QUICK_SECONDS)
    metric = METRICS[explanation["metric"]]
    clear = [each for each in explanation["columns"] if each["interval"][0] > 0]
    return ColumnsSummary(
        warnings=explanation["warnings"],
        drivers=[
            (each["name"], each["effect"] and describe_effect(each["effect"])) for each in clear[:DRIVERS]
        ],
        importance=importance_figure(explanation, len(model.metadata.table.used_columns)),
        metric=metric.score_name or metric.label,
        rows=explanation["rows"],
        is_quick=not stored,
        effects=effect_figures(explanation),
    )


def _held_out(model: Model, training: Training) -> HeldOut:
    rows, head = training.dev_rows, model.ensemble.head
    outputs, weights = training.held_out[rows].astype(float), training.members(head).plain_weights(rows)
    decisions = probabilities(outputs + head.decision_offsets).argmax(axis=1)
    return HeldOut(rows, outputs, training.data.y[rows], weights, decisions)
