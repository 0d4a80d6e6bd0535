"""A table's profile: what its columns hold, and signs that it would give a misleading study."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.columns.schema import Schema
from sweeps.data.copies import first_occurrences
from sweeps.data.dataset import MISSING_LEVEL, Features, Rows
from sweeps.data.table import Table
from sweeps.errors import option
from sweeps.formatting import format_day

SHOWN_LEVELS = 50
MAX_NAMED = 5  # columns or classes in the warnings of one kind
RARE_CLASS_ROWS = 5
LEAK_SCORE = 0.97  # 0 is a column unrelated to the target, and 1 one that predicts it perfectly
SAMPLED_ROWS = 2_000
SAMPLED_CELLS = 1_000_000
_BLOCK_CELLS = 2**16


def profile(table: Table) -> dict[str, Any]:
    """A description that can be written as JSON. The rows of a test table are only counted."""
    schema, own = table.schema, slice(table.own_rows)
    features, y = table.features.take(own), table.y[own]
    counts = np.bincount(y, minlength=len(schema.classes)).tolist() if schema.classes else []
    description = {
        "rows": table.own_rows,
        "target": schema.target,
        "task": schema.task,
        "classes": dict(zip(schema.classes, counts, strict=True)),
        "columns": _columns(table, features),
        "test_rows": table.test_rows,
        "rows_without_target": table.rows_without_target,
        "duplicate_rows": _count_repeats(first_occurrences(table.row_hashes, y)),
        "copies": _count_repeats(table.originals),
        "found_group": schema.found_group,
        "reading": {
            "file": schema.reading.model_dump(exclude_none=True) | {"header": schema.has_header},
            "columns": {
                column.name: column.model_dump(mode="json", exclude_defaults=True, exclude={"name", "levels"})
                for column in (*schema.used_columns, schema.target_column)
            },
        },
        "warnings": [*table.warnings, *_find_warnings(schema, features, y)],
    }
    if not schema.classes:
        description["target_summary"] = _summaries(y[:, None])[0]
    return description


def _columns(table: Table, features: Features) -> list[dict[str, Any]]:
    summaries = dict(zip(table.schema.number_names, _summaries(features.numbers), strict=True))
    codes, missing = iter(features.codes.T), iter(table.missing_in_ignored)
    texts = dict(zip(table.schema.text_names, features.texts.T, strict=True))
    columns = []
    for column in table.schema.columns:
        if column.kind == "number":
            details = summaries[column.name]
        elif column.kind == "date":
            days = summaries[column.number_names[0]]
            details = {"missing": days["missing"], "first": _date(days["min"]), "last": _date(days["max"])}
        elif column.kind == "category":
            details = _levels(column.levels, next(codes)) | ({"ngrams": True} if column.ngrams else {})
        elif column.kind == "text":
            cells = texts[column.name]
            details = {"missing": int((cells == "").sum()), "example": next(filter(None, cells), "")[:60]}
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
        is_missing = np.isnan(block)
        total += np.where(is_missing, 0, block).sum(axis=0)
        missing += is_missing.sum(axis=0)
    means = total / np.where(missing < rows, rows - missing, np.nan)
    figures = np.column_stack([means, np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    return [
        {"missing": int(count), **dict(zip(("mean", "min", "max"), map(_json_number, row), strict=True))}
        for count, row in zip(missing, figures, strict=True)
    ]


def _json_number(value: float) -> float | None:
    return None if np.isnan(value) else float(f"{value:.12g}")


def _date(days: float | None) -> str | None:
    return None if days is None else format_day(days)


def _levels(levels: tuple[str, ...], codes: NDArray[np.int32]) -> dict[str, Any]:
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    commonest = np.argsort(-counts, kind="stable")[:SHOWN_LEVELS]
    return {
        "missing": int(np.count_nonzero(codes == MISSING_LEVEL)),
        "distinct": len(levels),
        "levels": {levels[code]: int(counts[code]) for code in commonest},
    }


def _count_repeats(first: Rows) -> int:
    return int(np.count_nonzero(first != np.arange(len(first))))


def _find_warnings(schema: Schema, features: Features, y: NDArray[Any]) -> Iterator[str]:
    for name in _leaking_columns(schema, features, y)[:MAX_NAMED]:
        yield (
            f"Column {name!r} predicts the target almost perfectly by itself. "
            f"If it is not known at the time of prediction, leave it out with {option('ignore')}."
        )
    for name in _row_counters(schema, features.numbers)[:MAX_NAMED]:
        yield f"Column {name!r} counts the rows. If it is an index, leave it out with {option('ignore')}."
    if not schema.classes:
        return
    counts = dict(zip(schema.classes, np.bincount(y, minlength=len(schema.classes)), strict=True))
    if rare := [f"{label!r} ({count})" for label, count in counts.items() if count < RARE_CLASS_ROWS]:
        listed = ", ".join(rare[:MAX_NAMED]) + (", …" if rare[MAX_NAMED:] else "")
        yield f"Some classes have too few rows to learn or to score well: {listed}."


def _row_counters(schema: Schema, numbers: NDArray[np.float64]) -> list[str]:
    suspects = np.flatnonzero(np.isin(numbers[0], (0, 1)) & (numbers[-1] - numbers[0] == len(numbers) - 1))
    return [schema.number_names[index] for index in suspects if (np.diff(numbers[:, index]) == 1).all()]


def _leaking_columns(schema: Schema, features: Features, y: NDArray[Any]) -> list[str]:
    """Columns that predict the target alone: sorted by one, neighbours nearly always share their target."""
    names = [*(each.name for each in schema.columns for _ in each.number_names), *schema.category_names]
    if not names:
        return []
    rows = _sample(y, bool(schema.classes), int(np.clip(SAMPLED_CELLS // len(names), 300, SAMPLED_ROWS)))
    values, y = np.column_stack([features.numbers[rows], features.codes[rows]]).T, y[rows]
    order = np.argsort(values, axis=1, kind="stable")
    if schema.classes:
        counts = np.unique(y, return_counts=True)[1]
        unavoidable = len(counts) - 1
        by_chance = len(y) - (counts**2).sum() / len(y) - unavoidable
        observed = np.count_nonzero(np.diff(y[order]), axis=1) - unavoidable
        if by_chance < 8:  # so few rows can line up by luck
            return []
    else:
        ranks = np.searchsorted(np.sort(y), y).astype(np.float64)
        by_chance = 2 * ranks.var() * (len(y) - 1)
        observed = (np.diff(ranks[order]) ** 2).sum(axis=1)
    return list(dict.fromkeys(compress(names, observed < (1 - LEAK_SCORE) * by_chance)))


def _sample(y: NDArray[Any], by_class: bool, size: int) -> Rows:
    """Rows in random order, so that ties say nothing. Rare classes are favoured, so that they count."""
    rng = np.random.default_rng(0)
    keys = rng.random(len(y)) * (np.bincount(y)[y] if by_class else 1)
    return rng.permutation(np.argpartition(keys, min(size, len(y)) - 1)[:size])
