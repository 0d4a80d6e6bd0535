"""One row from a dict, as a service gets it. Plain values skip the readers, which take milliseconds."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from math import nan
from typing import Any

import numpy as np

from sweeps.columns.categories import level_finder
from sweeps.columns.cells import is_trimmed
from sweeps.columns.convert import MAX_MAGNITUDE, MAX_TEXT_CHARACTERS
from sweeps.columns.schema import Column, Schema
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import MISSING_LEVEL, Features
from sweeps.data.new_rows import read_new_rows
from sweeps.io.source import MISSING_WORDS

SCALARS = str, int, float, date, type(None), np.generic
YEARS = range(1700, 2200)  # that every version of pandas can hold


class RowReader:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._map = schema, ColumnMap(schema)
        self._find_level = [level_finder(each.levels, each.case_sensitive) for each in self._map.columns]

    def read(self, row: Mapping[Any, Any]) -> Features | None:
        """None unless the row has one value under the exact name of each column."""
        columns, names = self._map.columns, self._map.names
        if not all(isinstance(row.get(name, ()), SCALARS) for name in names):
            return None
        cells = [_plain(row[name]) for name in names]
        values = list(map(self._value, range(len(cells)), cells, strict=True))
        features = self._map.features(np.array([[0 if value is None else value for value in values]], float))
        for position, index in enumerate(self._map.owners[2].tolist()):
            is_missing = cells[index] is None or values[index] == MISSING_LEVEL
            features.texts[0, position] = "" if is_missing else str(cells[index])[:MAX_TEXT_CHARACTERS]
        if others := [index for index, value in enumerate(values) if value is None]:
            schema = self._schema.model_copy(update={"columns": tuple(columns[index] for index in others)})
            [(read, _)] = read_new_rows([{names[index]: row[names[index]] for index in others}], schema)
            for part, owners, filled in zip(features.parts, self._map.owners, read.parts, strict=True):
                part[:, np.isin(owners, others)] = filled
        return features

    def _value(self, index: int, cell: Any) -> float | None:
        """The cell's value as in ColumnMap, or None if it needs a reader."""
        column = self._map.columns[index]
        if column.kind in ("number", "date"):
            return (
                nan
                if cell is None
                else _number(column, cell)
                if column.kind == "number"
                else _days(column, cell)
            )
        text = "" if cell is None else str(cell) if type(cell) in (int, float, bool) else cell
        if not isinstance(text, str) or not is_trimmed(text):
            return None
        return (
            MISSING_LEVEL * (text in MISSING_WORDS)
            if column.kind == "text"
            else self._find_level[index](text)
        )


def _plain(cell: Any) -> Any:
    """A missing value becomes None, and NumPy's whole numbers and booleans Python's."""
    return None if cell != cell else cell.item() if isinstance(cell, np.integer | np.bool_) else cell


def _number(column: Column, cell: Any) -> float | None:
    is_number = isinstance(cell, int | float) and not isinstance(cell, bool)
    return float(cell) if is_number and not column.max_percent and abs(cell) < MAX_MAGNITUDE else None


def _days(column: Column, cell: Any) -> float | None:
    written = column.date_format
    with suppress(ValueError):
        if isinstance(cell, date) or (isinstance(cell, str) and cell[4:8:3] == "--"):
            cell = datetime.fromisoformat(str(cell))
        elif isinstance(cell, str) and "%Y" in written:
            cell = datetime.strptime(cell, written)
    if not isinstance(cell, datetime) or cell.tzinfo or cell.year not in YEARS:
        return None
    return (cell - datetime(1970, 1, 1)) / timedelta(days=1)
