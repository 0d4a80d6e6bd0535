"""Partial dependence: the mean prediction as one column takes each of its values in all rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nncore.arrays import Array
from sweeps.columns.schema import Column
from sweeps.data.dataset import Features, subsample
from sweeps.data.marginals import Marginal
from sweeps.evaluate.metrics import probabilities
from sweeps.formatting import format_day
from sweeps.model.model import Model
from sweeps.model.variation import conditional_outputs

MAX_LEVELS = 8
MIN_MISSING_SHARE = 0.02
MIN_ROWS, USUAL_ROWS, MAX_ROWS = 20, 100, 300


def partial_dependence(
    model: Model, features: Features, indices: Sequence[int], seconds: float
) -> dict[int, dict[str, Any]]:
    """For each column, `values` and `predictions`. For classes, those are the probability of `label`."""
    columns, marginals, classes = (
        model.columns.columns,
        model.statistics.marginals.columns,
        model.metadata.table.classes,
    )
    values = {
        index: _values(columns[index], marginals[index]) for index in indices if columns[index].kind != "text"
    }
    seconds /= 1 + sum(map(len, values.values()))
    ensemble = model.ensemble.reduced(seconds / USUAL_ROWS)
    rows = subsample(
        np.arange(len(features.numbers)), int(np.clip(seconds / ensemble.row_seconds(), MIN_ROWS, MAX_ROWS))
    )
    effects = {}
    for index, outputs in conditional_outputs(ensemble, model.columns, features.take(rows), values).items():
        means = (probabilities(outputs) if classes else outputs).mean(axis=1)
        shown = model.positive if len(classes) == 2 else int(np.ptp(means, axis=0).argmax())
        effects[index] = {
            "kind": columns[index].kind,
            "values": [_written(columns[index], value) for value in values[index].tolist()],
            "predictions": means[:, shown].tolist(),
            "label": classes[shown] if classes else None,
        }
    return effects


def _values(column: Column, marginal: Marginal) -> Array:
    if column.kind == "category":
        return np.asarray(marginal.values[marginal.commonest(MAX_LEVELS)])
    return np.asarray(marginal.values if marginal.shares[-1] >= MIN_MISSING_SHARE else marginal.values[:-1])


def _written(column: Column, value: float) -> str | float | None:
    """None stands for a missing value."""
    if column.kind == "category":
        return column.levels[int(value)] if value >= 0 else None
    return None if np.isnan(value) else format_day(value) if column.kind == "date" else value
