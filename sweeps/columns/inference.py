"""Decide, once for a whole file, what kind each column is and how its cells are read."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns import identifiers, numbers
from sweeps.columns.categories import case_matters, count_values, find_levels, fold
from sweeps.columns.cells import Cells, Strings, as_strings, per_row
from sweeps.columns.convert import MAX_TEXT_CHARACTERS, parse
from sweeps.columns.dates import choose_first_year, is_time_of_day, parse_dates, possible_formats
from sweeps.columns.schema import Column
from sweeps.columns.text import gains_from_ngrams, is_text
from sweeps.config.spec import DataSpec, DecimalMark, Kind
from sweeps.errors import SweepsError, option
from sweeps.io.names import NameFinder
from sweeps.io.source import Source

MANY_VALUES = 20

Parsed = tuple[Column, NDArray[np.float64]]  # with the values that `parse` gives


@dataclass(frozen=True)
class Inference:
    source: Source
    options: DataSpec

    @cached_property
    def file_decimal(self) -> DecimalMark | None:
        """The decimal mark that is stated, or that the file's first rows prove."""
        return self.options.decimal or numbers.proven_decimal(self.source.head)

    @cached_property
    def case_sensitive(self) -> set[str]:
        finder = NameFinder(self.source.names)
        return {finder.require(name, "to keep the case of") for name in self.options.case_sensitive}

    def column(self, name: str, cells: Cells, stated: Kind | None = None) -> Column:
        if stated == "text":
            return Column(name=name, kind="text")
        if stated in ("number", "date"):
            return (self.number(name, cells) if stated == "number" else self.date(name, cells))[0]
        if stated == "category":
            return self.category(name, count_values(as_strings(cells)))
        if not self.source.has_type(name, pa.types.is_dictionary):
            if identifiers.is_postal_code(name, cells):
                return self._from_strings(name, as_strings(cells), may_identify=False)
            if not is_time_of_day(name, cells) and (parsed := self.as_number(name, cells)):
                column, values = parsed[0], per_row(cells, parsed[1])
                is_unnamed_first = not self.source.has_header and not self.source.types and name == "0"
                if why := _uninformative(values) or identifiers.among_numbers(name, values, is_unnamed_first):
                    return Column(name=name, kind="ignored", why=why)
                if not identifiers.is_code(name, values):
                    return column
            elif mostly_readable(cells, (parsed := self.date(name, cells))[1]):
                why = _uninformative(per_row(cells, parsed[1]))
                return Column(name=name, kind="ignored", why=why) if why else parsed[0]
        return self._from_strings(name, as_strings(cells))

    def as_number(self, name: str, cells: Cells) -> Parsed | None:
        """The cells as numbers, unless they are words, codes or levels like the `3+` of 0, 1, 2, 3+."""
        if not isinstance(cells, Strings):
            return self.number(name, cells)
        # These quick tests spare words, codes and dates the thorough parsing.
        has_numbers = numbers.matches(cells.filled, r"^(-?PT?|[^A-Za-z]*)[0-9]").any()
        are_dates = numbers.matches(numbers.sample(cells.filled), r"^\d+[-/]\d+[-/]\d").all()
        if not has_numbers or are_dates or numbers.has_leading_zeros(cells.distinct):
            return None
        column, values = self.number(name, cells)
        readable = values
        if column.bounds == "flag":
            exact = np.where(is_bound := numbers.bound_signs(cells.distinct) != 0, np.nan, values)
            readable = values if np.isfinite(exact).sum() > max(4, int(is_bound.sum())) else exact
        return (column, values) if mostly_readable(cells, readable) else None

    def number(self, name: str, cells: Cells) -> Parsed:
        texts = cells.distinct if isinstance(cells, Strings) else None
        column = numbers.infer_notation(name, None if texts is None else cells.filled)
        marks = [] if texts is None or self.options.decimal else numbers.possible_decimals(texts, column)
        column = column.replace(decimal=marks[0] if len(marks) == 1 else self.file_decimal or ".")
        values = parse(column, cells)
        if len(marks) > 1 and not self.file_decimal and self.source.settings.get("separator") != ",":
            doubtful = numbers.matches(texts, r"\d,\d[^+]*$") & ~np.isnan(values)
            if doubtful.any() and mostly_readable(cells, values):
                raise SweepsError(
                    f"In column {name!r}, the comma of {cells.first(doubtful)!r} may mark decimals or "
                    f"thousands. Set {option('decimal', ',')} or {option('decimal', '.')}."
                )

        sizes = np.abs(numbers.sample(values))
        sizes = sizes[np.isfinite(sizes)]
        settings: dict[str, object] = {"boolean": bool(((sizes == 0) | (sizes == 1)).all())}
        if texts is not None and (is_percent := numbers.matches(texts, "[%％]") & np.isfinite(values)).any():
            settings["max_percent"] = float(np.abs(values[is_percent]).max())
        elif column.suffixes and 2 * np.sum(sizes > 1) > len(sizes):  # beside 12 and 50, a new 30% means 30
            settings["suffixes"] = (("%", 1.0), *column.suffixes[1:])
        if texts is not None and numbers.bound_signs(texts)[~np.isnan(values)].any():
            settings["bounds"] = "flag"
        if column.seconds == 1 or self.source.has_type(name, pa.types.is_duration):
            settings["seconds"] = 1 if (sizes % numbers.DAY).any() else numbers.DAY
        column = self._scaled(column.replace(**settings), cells)
        return column, values if column.scale == 1 and not column.seconds else parse(column, cells)

    def date(self, name: str, cells: Cells) -> Parsed:
        strings, day_first = as_strings(cells), self.options.day_first
        column = Column(name=name, kind="date", utc=bool(self.options.utc))
        if not (formats := self._stated_format(column, strings) or possible_formats(strings.filled)):
            return column, np.full(len(strings.distinct), np.nan)
        column = column.replace(date_format=formats[-1 if day_first is False else 0])
        days = parse(column, strings)
        if len(formats) > 1 and day_first is None and mostly_readable(strings, days):
            doubtful = np.abs(days - parse(column.replace(date_format=formats[-1]), strings)) > 0
            if doubtful.any():
                raise SweepsError(
                    f"In column {name!r}, dates like {strings.first(doubtful)!r} may have the day or the "
                    f"month first. Set {option('day_first', True)} or {option('day_first', False)}."
                )
        first_year = self.options.first_year or choose_first_year(column, days)
        column = column.replace(first_year=first_year, has_time=bool((days % 1 > 0).any()))
        return column, parse(column, strings) if "%y" in column.date_format else days

    def _stated_format(self, column: Column, strings: Strings) -> list[str]:
        """The user's format, if it reads any of these cells."""
        if not (stated := self.options.date_format):
            return []
        try:
            days = parse_dates(strings.filled[:100], column.replace(date_format=stated))
        except (ValueError, re.error) as error:
            raise SweepsError(f"{option('date_format')} is wrong: {error}. Try '%d/%m/%Y'.") from error
        return [stated] if np.isfinite(days).any() else []

    def category(self, name: str, counts: dict[str, int]) -> Column:
        case_sensitive = name in self.case_sensitive or case_matters(counts)
        levels = find_levels(counts, case_sensitive)
        if len(levels) < len(counts) and levels != ("false", "true"):
            self.note_merged(name, counts, levels)
        ngrams = gains_from_ngrams(levels)
        return Column(name=name, kind="category", levels=levels, case_sensitive=case_sensitive, ngrams=ngrams)

    def note_merged(self, name: str, counts: dict[str, int], levels: tuple[str, ...]) -> None:
        kept = {fold(level): level for level in levels}
        if merged := sorted(value for value in counts.keys() - set(levels) if fold(value) in kept):
            more = f", and so on for {len(merged) - 1:,} more spellings" if merged[1:] else ""
            self.source.notes[f"levels of {name}"] = (
                f"In column {name!r}, {merged[0][:60]!r} is read as {kept[fold(merged[0])][:60]!r}{more}. "
                f"To keep them apart, set {option('case_sensitive', [name])}."
            )

    def adapt(self, column: Column, cells: Cells) -> tuple[Column, bool]:
        """A trained column as this other file spells it, and whether further cells could not change that."""
        if column.kind not in ("number", "date"):
            return column, True
        if column.kind == "date":
            formats = possible_formats(cells.filled)
            if len(formats) == 1:  # on a tie the stored format stays, which may be the user's own
                rivals = (column, column.replace(date_format=formats[0]))
                column = min(rivals, key=lambda rival: np.isnan(parse(rival, cells)).sum())
            return column, len(formats) == 1
        marks = numbers.possible_decimals(cells.distinct, column) if isinstance(cells, Strings) else []
        decimal = marks[0] if len(marks) == 1 else self.file_decimal or column.decimal
        column = self._scaled(column if decimal == column.decimal else column.replace(decimal=decimal), cells)
        return column, len(marks) < 2 and not column.max_percent

    def _scaled(self, column: Column, cells: Cells) -> Column:
        """The column with the factor for this file's bare numbers."""
        scale = 1.0
        if column.seconds and self.source.has_type(column.name, pa.types.is_duration):
            scale = 1 / column.seconds
        elif column.max_percent:  # beside 12%, a spreadsheet stores 0.12, and a person may type 12
            values = np.abs(parse(column.replace(scale=1, suffixes=()), cells))
            scale = 0.01 if (values > max(1, 3 * column.max_percent)).any() else 1
        return column if scale == column.scale else column.replace(scale=scale)

    def _from_strings(self, name: str, strings: Strings, may_identify: bool = True) -> Column:
        counts = count_values(strings)
        values, filled = list(counts), sum(counts.values())
        if not values:
            return Column(name=name, kind="ignored", why="empty")
        if may_identify and (is_text(name, values, filled) or max(map(len, values)) > MAX_TEXT_CHARACTERS):
            return Column(name=name, kind="text")
        if may_identify and (why := identifiers.among_strings(name, len(values), filled)):
            return Column(name=name, kind="ignored", why=why)
        column = self.category(name, counts)
        is_constant = len(column.levels) == 1 and filled == len(strings.codes)
        return Column(name=name, kind="ignored", why="constant") if is_constant else column


def mostly_readable(strings: Strings, values: NDArray[np.float64]) -> bool:
    """Whether the cells without a value are few enough to be slips."""
    readable, stray = ~np.isnan(values), strings.strays(values)
    good, bad = int(strings.counts[readable].sum()), int(strings.counts[stray].sum())
    if readable.sum() > MANY_VALUES:
        return bad <= 0.05 * good or int(stray.sum()) <= 5
    return good > 0 and (bad <= 0.01 * good or (bad == 1 and good >= 4))


def _uninformative(values: NDArray[np.float64]) -> str | None:
    """A column of one value and some gaps is kept, because the gaps may tell something."""
    if not np.isfinite(values).any():
        return "empty"
    return "constant" if (values == values[0]).all() else None
