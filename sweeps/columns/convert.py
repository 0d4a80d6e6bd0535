"""Cells to features, as a schema says. Training rows and new rows both come through here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.columns.categories import level_codes
from sweeps.columns.cells import Cells, Numbers, Text, as_text
from sweeps.columns.dates import ISO, date_parts, parse_dates, possible_formats
from sweeps.columns.numbers import is_missing, parse_numbers, possible_decimals
from sweeps.columns.schema import Column, Schema
from sweeps.config.spec import DecimalMark
from sweeps.errors import SweepsError, option
from sweeps.io.source import MISSING_WORDS, RowNumbers

MAX_MAGNITUDE = 1e100  # so that sums of squares stay finite
MAX_TEXT_CHARACTERS = 10_000  # the rest of a longer cell is not read


@dataclass(frozen=True)
class Converter:
    row_numbers: RowNumbers
    warn: Callable[[str], None]
    new_file: bool = False  # another file than the schema's, which may spell things its own way
    decimal: DecimalMark | None = None  # the mark that a new file proves

    def features(self, schema: Schema, cells: dict[str, Cells]) -> tuple[NDArray[Any], ...]:
        """This empties `cells` as it goes, to keep the peak of memory low."""
        numbers = np.empty((len(self.row_numbers), len(schema.number_names)))
        codes = np.empty((len(self.row_numbers), len(schema.category_names)), dtype=np.int32)
        texts = np.empty((len(self.row_numbers), len(schema.text_names)), dtype=object)
        free_numbers, free_codes, free_texts = iter(numbers.T), iter(codes.T), iter(texts.T)
        for column in schema.used_columns:
            if column.has_text:
                next(free_texts)[:] = _strings(column, as_text(cells[column.name]))
            if column.kind == "category":
                next(free_codes)[:] = level_codes(as_text(cells.pop(column.name)), column.levels)
            elif column.kind == "number":
                next(free_numbers)[:] = self.numbers(column, cells.pop(column.name))
            elif column.kind == "date":
                for part in date_parts(self.days(column, cells.pop(column.name)), column.has_time):
                    next(free_numbers)[:] = part
        return numbers, codes, texts

    def numbers(self, column: Column, cells: Cells) -> NDArray[np.float64]:
        if isinstance(cells, Numbers):
            values = cells.values
        else:
            distinct = parse_numbers(cells.distinct, self._decimal(column, cells), column.unit)
            values = self._spread(column, cells, distinct)
        if not (np.abs(values) > MAX_MAGNITUDE).any():
            return values
        infinite = np.isinf(values)
        if infinite.any():
            self.warn(f"Column {column.name!r} is infinite in {self._where(infinite)}: read as missing.")
        return np.where(infinite, np.nan, np.clip(values, -MAX_MAGNITUDE, MAX_MAGNITUDE))

    def days(self, column: Column, cells: Cells) -> NDArray[np.float64]:
        text = as_text(cells)
        days = parse_dates(text.distinct, column.date_format or ISO)
        if self.new_file and _unreadable(text, days).any():
            formats = possible_formats(text.distinct.filter(~is_missing(text.distinct)))
            if len(formats) == 1:
                days = min(
                    days, parse_dates(text.distinct, formats[0]), key=lambda read: np.isnan(read).sum()
                )
        return self._spread(column, text, days)

    def _decimal(self, column: Column, text: Text) -> DecimalMark:
        if not self.new_file:
            return column.decimal
        marks = possible_decimals(text.distinct, column.unit)
        return marks[0] if len(marks) == 1 else self.decimal or column.decimal

    def _spread(self, column: Column, text: Text, distinct: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give each row its value, and speak up about the cells that have none."""
        values = distinct[text.codes]
        strays = _unreadable(text, distinct)[text.codes]
        if strays.any():
            found = (
                f"Column {column.name!r} holds {text.cell(int(strays.argmax()))[:60]!r}, "
                f"which is not a {column.kind}, in {self._where(strays)}"
            )
            if np.isnan(values).all():
                raise SweepsError(f"{found}. {self._remedy(column)}")
            self.warn(f"{found}: read as missing.")
        return values

    def _remedy(self, column: Column) -> str:
        if self.new_file:
            return "Write dates like 2024-01-31." if column.kind == "date" else "Write it as in training."
        return f"Set {option('date_format')}." if column.kind == "date" else "Mend it, or change its kind."

    def _where(self, rows: NDArray[np.bool_]) -> str:
        others = int(rows.sum()) - 1
        return f"row {self.row_numbers[rows.argmax()]}" + (f" and {others:,} more" if others else "")


def _unreadable(text: Text, distinct: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.isnan(distinct) & ~is_missing(text.distinct)


def _strings(column: Column, text: Text) -> NDArray[np.object_]:
    """Each row's text. Equal cells share one string."""
    distinct = np.array(
        pc.utf8_slice_codeunits(text.distinct, 0, MAX_TEXT_CHARACTERS).to_pylist(), dtype=object
    )
    distinct[text.among(MISSING_WORDS.difference(column.levels))] = ""
    return distinct[text.codes]
