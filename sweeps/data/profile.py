"""What `sweeps inspect` says about a table."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.data.checks import count_duplicates, find_warnings
from sweeps.data.dataset import MISSING_LEVEL, Features
from sweeps.data.table import Table

SHOWN_LEVELS = 50
_BLOCK_CELLS = 2**18


def profile(table: Table) -> dict[str, Any]:
    """A description that can be written as JSON. Supplied test rows are only counted."""
    schema, own = table.schema, slice(table.own_rows)
    features, y = table.features.take(own), table.y[own]
    counts = np.bincount(y, minlength=len(schema.classes)).tolist() if schema.classes else []
    description = {
        "rows": table.own_rows,
        "target": schema.target,
        "task": schema.task,
        "classes": dict(zip(schema.classes, counts, strict=True)),
        "columns": _columns(table, features),
        "test_rows": table.supplied_test_rows,
        "rows_without_target": table.rows_without_target,
        "duplicate_rows": count_duplicates(features, y),
        "warnings": [*table.warnings, *find_warnings(schema, features, y)],
    }
    if not schema.classes:
        description["target_summary"] = _summaries(y[:, None])[0]
    return description


def _columns(table: Table, features: Features) -> list[dict[str, Any]]:
    summaries = dict(zip(table.schema.number_names, _summaries(features.numbers), strict=True))
    codes, missing = iter(features.codes.T), iter(table.missing_in_ignored)
    columns = []
    for column in table.schema.columns:
        if column.kind == "number":
            details = summaries[column.name]
        elif column.kind == "date":
            days = summaries[column.number_names[0]]
            details = {"missing": days["missing"], "first": _date(days["min"]), "last": _date(days["max"])}
        elif column.kind == "category":
            details = _levels(column.levels, next(codes))
        else:
            details = {"why": column.why, "missing": next(missing, 0)}
        columns.append({"name": column.name, "kind": column.kind, **details})
    return columns


def _summaries(numbers: NDArray[np.float64]) -> list[dict[str, Any]]:
    rows, width = numbers.shape
    total, missing = np.zeros(width), np.zeros(width, dtype=np.intp)
    step = 1 + _BLOCK_CELLS // max(1, width)  # in blocks, so that the table is never copied
    for start in range(0, rows, step):
        block = numbers[start : start + step]
        gaps = np.isnan(block)
        total += np.where(gaps, 0, block).sum(axis=0)
        missing += gaps.sum(axis=0)
    means = total / np.where(missing < rows, rows - missing, np.nan)
    return [
        {"missing": int(gaps), "mean": _figure(mean), "min": _figure(low), "max": _figure(high)}
        for gaps, mean, low, high in zip(
            missing, means, np.fmin.reduce(numbers), np.fmax.reduce(numbers), strict=True
        )
    ]


def _figure(value: float) -> float | None:
    return None if np.isnan(value) else float(f"{value:.12g}")


def _date(days: float | None) -> str | None:
    return None if days is None else (datetime(1970, 1, 1) + timedelta(days)).date().isoformat()


def _levels(levels: tuple[str, ...], codes: NDArray[np.int32]) -> dict[str, Any]:
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    commonest = np.argsort(-counts, kind="stable")[:SHOWN_LEVELS]
    return {
        "missing": int(np.count_nonzero(codes == MISSING_LEVEL)),
        "distinct": len(levels),
        "levels": {levels[code]: int(counts[code]) for code in commonest},
    }
