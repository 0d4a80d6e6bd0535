"""Cells to features, as a schema says. Training rows and new rows both come through here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.columns.categories import level_codes
from sweeps.columns.cells import Cells, Strings, as_strings, per_row
from sweeps.columns.dates import date_parts, parse_dates
from sweeps.columns.numbers import bound_signs, parse_numbers
from sweeps.columns.schema import Column, Schema
from sweeps.errors import SweepsError, option
from sweeps.io.source import MISSING_WORDS, RowNumbers

MAX_MAGNITUDE = 1e100  # so that sums of squares stay finite
MAX_TEXT_CHARACTERS = 10_000  # the rest of a longer cell is not read


def parse(column: Column, cells: Cells) -> NDArray[np.float64]:
    """The numbers, or days since 1970, of each distinct string or of each float."""
    if not isinstance(cells, Strings):
        return np.asarray(cells) if column.scale == 1 else np.asarray(cells) * column.scale
    return (parse_dates if column.kind == "date" else parse_numbers)(cells.distinct, column)


@dataclass(frozen=True)
class Converter:
    row_numbers: RowNumbers
    warn: Callable[[str], None]
    has_all_rows: bool = True  # and not just a batch, so that a column without one readable cell is an error

    def features(self, schema: Schema, cells: dict[str, Cells]) -> tuple[NDArray[Any], ...]:
        """The arrays of Features. This empties `cells` as it goes, to keep the peak of memory low."""
        numbers = np.empty((len(self.row_numbers), len(schema.number_names)))
        codes = np.empty((len(self.row_numbers), len(schema.category_names)), dtype=np.int32)
        texts = np.empty((len(self.row_numbers), len(schema.text_names)), dtype=object)
        free_numbers, free_codes, free_texts = iter(numbers.T), iter(codes.T), iter(texts.T)
        for column in schema.used_columns:
            own = cells.pop(column.name)
            if column.has_text:
                next(free_texts)[:] = _texts(column, as_strings(own))
            if column.kind == "category":
                next(free_codes)[:] = level_codes(as_strings(own), column.levels, column.case_sensitive)
            elif column.kind == "date":
                for part in date_parts(self.values(column, own), column.has_time):
                    next(free_numbers)[:] = per_row(own, part)
            elif column.kind == "number":
                next(free_numbers)[:] = per_row(own, self.values(column, own))
            if column.bounds == "flag":
                next(free_numbers)[:] = isinstance(own, Strings) and bound_signs(own.distinct)[own.codes]
        return numbers, codes, texts

    def values(self, column: Column, cells: Cells) -> NDArray[np.float64]:
        """What `parse` gives, within limits, and with a warning for the cells that cannot be read."""
        values = parse(column, cells)
        if isinstance(cells, Strings) and (is_stray := cells.strays(values)).any():
            cell, where = cells.first(is_stray), self._where(is_stray[cells.codes])
            found = f"Column {column.name!r} holds {cell!r}, which is not a {column.kind}, in {where}"
            if self.has_all_rows and np.isnan(values).all():
                example = "1234.5" if column.kind == "number" else "2024-01-31"
                raise SweepsError(f"{found}. Write it like {example} or, to train, change {option('kinds')}.")
            self.warn(f"{found}: read as missing.")
        if not (np.abs(values) > MAX_MAGNITUDE).any():
            return values
        if (infinite := per_row(cells, np.isinf(values))).any():
            self.warn(f"Column {column.name!r} is infinite in {self._where(infinite)}: read as missing.")
        return np.where(np.isinf(values), np.nan, np.clip(values, -MAX_MAGNITUDE, MAX_MAGNITUDE))

    def _where(self, rows: NDArray[np.bool_]) -> str:
        others = int(rows.sum()) - 1
        return f"row {self.row_numbers[rows.argmax()]}" + (f" and {others:,} more" if others else "")


def _texts(column: Column, strings: Strings) -> NDArray[np.object_]:
    """Each row's text. Equal cells share one string."""
    distinct = np.asarray(pc.utf8_slice_codeunits(strings.distinct, 0, MAX_TEXT_CHARACTERS))
    is_missing = strings.among(MISSING_WORDS.difference(column.levels))
    texts: NDArray[np.object_] = np.where(is_missing, "", distinct)[strings.codes]
    return texts
