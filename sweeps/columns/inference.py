"""Decide what kind of column some cells are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.columns import identifiers
from sweeps.columns.categories import levels_of, present_values
from sweeps.columns.cells import Cells, Numbers, Text, as_text
from sweeps.columns.dates import parse_dates, possible_formats
from sweeps.columns.numbers import (
    common_unit,
    has_leading_zeros,
    is_missing,
    parse_numbers,
    possible_decimals,
    proven_decimal,
)
from sweeps.columns.schema import Column
from sweeps.config.spec import DecimalMark, Kind, ReadingSpec
from sweeps.errors import SweepsError, option
from sweeps.io.source import Source

MANY_VALUES = 20


@dataclass(frozen=True)
class Inference:
    source: Source
    options: ReadingSpec

    @cached_property
    def file_decimal(self) -> DecimalMark | None:
        return proven_decimal(self.source.head)

    @property
    def decimal(self) -> DecimalMark:
        return self.options.decimal or self.file_decimal or "."

    def column(self, name: str, cells: Cells, stated: Kind | None = None) -> Column:
        if stated == "number":
            return self.number(name, cells)[0]
        if stated == "date":
            return self.date(name, as_text(cells))[0]
        if stated == "category":
            return _category(name, levels_of(as_text(cells)))
        if stated == "text":
            return Column(name=name, kind="text")
        if name in self.source.categorical:
            return self._category(name, as_text(cells))
        return self._from_numbers(name, cells) if isinstance(cells, Numbers) else self._from_text(name, cells)

    def number(self, name: str, cells: Cells) -> tuple[Column, NDArray[np.float64]]:
        """The cells taken for numbers, and their values (for text, those of the distinct cells)."""
        if isinstance(cells, Numbers):
            return Column(name=name, kind="number", decimal=self.decimal), cells.values
        unit = common_unit(cells.distinct.filter(~is_missing(cells.distinct)))
        marks = [self.options.decimal] if self.options.decimal else possible_decimals(cells.distinct, unit)
        decimal = marks[0] if len(marks) == 1 else self.decimal
        values = parse_numbers(cells.distinct, decimal, unit)
        if len(marks) > 1 and not (self.file_decimal or self.source.comma_separated):
            doubtful = np.asarray(pc.match_substring(cells.distinct, ",")) & ~np.isnan(values)
            if doubtful.any() and mostly_readable(cells, values):
                raise SweepsError(
                    f"In column {name!r}, the comma of {cells.distinct[doubtful.argmax()].as_py()!r} "
                    "may mark decimals or thousands. "
                    f"Set {option('decimal', ',')} or {option('decimal', '.')}."
                )
        return Column(name=name, kind="number", decimal=decimal, unit=unit), values

    def date(self, name: str, text: Text) -> tuple[Column, NDArray[np.float64]]:
        """The cells taken for dates, and the days of the distinct ones."""
        filled = text.distinct.filter(~is_missing(text.distinct))
        formats = self._stated_format(text) or possible_formats(filled, self.options.day_first)
        if not formats:
            return Column(name=name, kind="date"), np.full(len(text.distinct), np.nan)
        days = parse_dates(text.distinct, formats[0])
        if len(formats) > 1 and mostly_readable(text, days):
            raise SweepsError(
                f"In column {name!r}, dates like {filled[0].as_py()!r} may have the day or the month first. "
                f"Set {option('day_first', True)} or {option('day_first', False)}."
            )
        has_time = bool((days % 1 > 0).any())
        return Column(name=name, kind="date", date_format=formats[0], has_time=has_time), days

    def _stated_format(self, text: Text) -> list[str]:
        if (stated := self.options.date_format) is None:
            return []
        try:
            return [] if np.isnan(parse_dates(text.distinct[:100], stated)).all() else [stated]
        except ValueError as error:
            raise SweepsError(
                f"{option('date_format')} is wrong: {error}. Write it like '%d/%m/%Y'."
            ) from error

    def _from_numbers(self, name: str, cells: Numbers) -> Column:
        column, values = self.number(name, cells)
        return self._judged(column, values, cells)

    def _from_text(self, name: str, text: Text) -> Column:
        if pc.any(pc.match_substring_regex(text.distinct, "[0-9]")).as_py():
            if looks_numeric(text):
                column, values = self.number(name, text)
                if mostly_readable(text, values):
                    return self._judged(column, values[text.codes], text)
            column, days = self.date(name, text)
            if mostly_readable(text, days):
                return _ignored(name, why) if (why := _uninformative(days[text.codes])) else column
        return self._category(name, text)

    def _judged(self, column: Column, values: NDArray[np.float64], cells: Cells) -> Column:
        name = column.name
        is_unnamed_first = not self.source.has_header and not self.source.types and name == "0"
        if why := _uninformative(values) or identifiers.among_numbers(name, values, is_unnamed_first):
            return _ignored(name, why)
        if identifiers.is_code(name, values):
            return self._category(name, as_text(cells))
        return column

    def _category(self, name: str, text: Text) -> Column:
        values = present_values(text)
        filled = int(text.counts[text.among(values)].sum())
        if not values:
            return _ignored(name, "empty")
        if identifiers.is_text(name, values, filled):
            return Column(name=name, kind="text")
        if why := identifiers.among_text(name, values, filled):
            return _ignored(name, why)
        levels = levels_of(text)
        if len(levels) == 1 and filled == len(text.codes):
            return _ignored(name, "constant")
        return _category(name, levels)


def _category(name: str, levels: tuple[str, ...]) -> Column:
    return Column(name=name, kind="category", levels=levels, ngrams=identifiers.gains_from_ngrams(levels))


def looks_numeric(text: Text) -> bool:
    """A quick test that spares words and codes the thorough parsing."""
    starts_with_digit = np.asarray(pc.match_substring_regex(text.distinct, r"^[^A-Za-z]*[0-9]"))
    return bool(starts_with_digit.any()) and not has_leading_zeros(text.distinct)


def mostly_readable(text: Text, values: NDArray[np.float64]) -> bool:
    """Whether the cells without a value are slips, and not levels like the `3+` of 0, 1, 2, 3+."""
    readable = ~np.isnan(values)
    stray = ~readable & ~is_missing(text.distinct)
    good, bad = int(text.counts[readable].sum()), int(text.counts[stray].sum())
    if readable.sum() > MANY_VALUES:
        return bad <= 0.05 * good or stray.sum() <= 5
    return good > 0 and (bad <= 0.01 * good or (bad == 1 and good >= 4))


def _uninformative(values: NDArray[np.float64]) -> str | None:
    """A column of one value and some gaps is kept, because the gaps may tell something."""
    if not np.isfinite(values).any():
        return "empty"
    return "constant" if (values == values[0]).all() else None


def _ignored(name: str, why: str) -> Column:
    return Column(name=name, kind="ignored", why=why)
