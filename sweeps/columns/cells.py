"""Columns in memory: floats where that loses nothing, and otherwise each distinct text once."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps import system
from sweeps.columns.numbers import loses_digits, plain_numbers
from sweeps.config.spec import DecimalMark
from sweeps.io.source import MISSING_WORDS, Batch, RowNumbers, Source, check_memory, check_size

_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Numbers:
    # Arrow owns the memory, because it can hand it back to the system afterwards.
    chunks: pa.ChunkedArray

    @property
    def values(self) -> NDArray[np.float64]:
        return np.asarray(self.chunks.to_numpy())

    def take(self, rows: NDArray[np.intp]) -> "Numbers":
        return Numbers(self.chunks.take(rows))


@dataclass(frozen=True)
class Text:
    distinct: pa.Array  # trimmed; an empty cell is ""
    codes: NDArray[np.int32]  # each row's index in `distinct`

    @classmethod
    def of(cls, cells: pa.Array | pa.ChunkedArray) -> "Text":
        written = _encoded(cells)
        trimmed = _encoded(_trimmed(written.distinct))
        return cls(trimmed.distinct, trimmed.codes[written.codes])

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.distinct))

    def among(self, values: Collection[str]) -> NDArray[np.bool_]:
        """Which of the distinct cells are one of these."""
        return np.asarray(pc.is_in(self.distinct, pa.array(values, self.distinct.type)))

    def cell(self, row: int) -> str:
        return str(self.distinct[self.codes[row]].as_py())

    def take(self, rows: NDArray[np.intp]) -> "Text":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Text(self.distinct.take(used), codes.astype(np.int32))


Cells: TypeAlias = Numbers | Text

# The decimal mark to expect in each wanted column, or None to keep the column as text.
Wanted: TypeAlias = Mapping[str, DecimalMark | None]


def as_text(cells: Cells) -> Text:
    return cells if isinstance(cells, Text) else Text.of(_strings(cells.chunks.combine_chunks()))


def count_missing(cells: Cells) -> int:
    if isinstance(cells, Numbers):
        return int(np.isnan(cells.values).sum())
    return int(cells.counts[cells.among(MISSING_WORDS)].sum())


def read_batch(batch: Batch, names: list[str], wanted: Wanted) -> dict[str, Cells]:
    return {
        name: _cells([_compact(column, wanted[name])])
        for name, column in zip(names, batch.columns, strict=True)
        if name in wanted
    }


def read_columns(source: Source, wanted: Wanted) -> tuple[dict[str, Cells], RowNumbers]:
    """Whole columns, and the number of each row. The text of numbers is dropped batch by batch."""
    available = system.available_memory()
    check_size(source.estimated_rows // 2, len(source.names))  # the estimate is rough
    check_memory(source.estimated_rows, len(wanted), available)

    marks = dict(wanted)
    chunks: dict[str, list[pa.Array]] = {name: [] for name in wanted}
    row_numbers, rows = [np.empty(0, dtype=np.intp)], 0
    for batch in source.batches():
        row_numbers.append(batch.row_numbers)
        rows += len(batch.row_numbers)
        check_size(rows, len(source.names))
        check_memory(rows, len(wanted), available)
        for name, column in zip(source.names, batch.columns, strict=True):
            if name in wanted:
                chunks[name].append(_compact(column, marks[name]))
                if chunks[name][-1].type != pa.float64():
                    marks[name] = None

    # A column that turned to text late has lost the spelling of its earlier cells.
    late = [name for name, pieces in chunks.items() if pieces and pieces[0].type != pieces[-1].type]
    cells = read_columns(source, dict.fromkeys(late))[0] if late else {}
    cells |= {name: _cells(chunks.pop(name)) for name in wanted if name not in cells}
    return cells, np.concatenate(row_numbers)


def keep_rows(cells: dict[str, Cells], wanted: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Drop the other rows in place, one column at a time to spare memory."""
    rows = np.flatnonzero(wanted)
    if not wanted.all():
        for name in cells:
            cells[name] = cells[name].take(rows)
    return rows


def _cells(chunks: list[pa.Array]) -> Cells:
    if chunks and chunks[0].type == pa.float64():
        return Numbers(pa.chunked_array(chunks))
    return Text.of(pa.chunked_array(chunks, pa.large_string()))


def _compact(column: pa.Array, decimal: DecimalMark | None) -> pa.Array:
    """Floats if they are welcome and lose nothing, or else strings."""
    if decimal is None:
        return _strings(column)
    if pa.types.is_floating(column.type):
        return column.cast(pa.float64())
    if pa.types.is_integer(column.type) or pa.types.is_decimal(column.type):
        numbers = column.cast(pa.float64(), safe=False)
        return _strings(column) if loses_digits(numbers) else numbers
    texts = column if column.type == pa.string() else _strings(column)
    numbers = plain_numbers(texts, decimal)
    return _strings(texts) if numbers is None else numbers


def _strings(column: pa.Array) -> pa.Array:
    """Cells of any type, spelled as in the CSV that pandas would write."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(column.type):
        return pa.array(column.to_pandas().astype("str"), pa.large_string(), from_pandas=True)
    elif pa.types.is_duration(column.type):
        return _strings(pa.array(column.to_pandas().dt.total_seconds()))
    try:
        return column.cast(pa.large_string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structures and raw bytes
        return pa.array(
            [None if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string()
        )


def _encoded(cells: pa.Array | pa.ChunkedArray) -> Text:
    whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    encoded = whole.fill_null("").dictionary_encode()
    return Text(encoded.dictionary, encoded.indices.to_numpy())


def _trimmed(texts: pa.Array) -> pa.Array:
    if pc.any(pc.starts_with(texts, " ")).as_py():  # after a space, the parser took quotes for text
        texts = pc.replace_substring_regex(texts, r'^ +"(.*)" *$', r"\1")
    texts = pc.utf8_trim(texts, _PADDING)
    is_ascii = pc.string_is_ascii(texts)
    if is_ascii.false_count == 0:
        return texts
    others = pc.invert(is_ascii)
    composed = [unicodedata.normalize("NFC", text) for text in texts.filter(others).to_pylist()]
    return pc.replace_with_mask(texts, others, pa.array(composed, texts.type))
