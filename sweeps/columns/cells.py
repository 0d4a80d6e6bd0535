"""Columns in memory: floats where that loses nothing, and otherwise each distinct string once."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps import system
from sweeps.columns.numbers import is_missing, loses_digits, plain_numbers
from sweeps.config.spec import DecimalMark
from sweeps.io.source import Batch, RowNumbers, Source, check_memory, check_size

_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Strings:
    """A dictionary-encoded column."""

    distinct: pa.Array  # trimmed; an empty cell is ""
    codes: NDArray[np.int32]  # each row's index in `distinct`

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def filled(self) -> pa.Array:
        """The distinct cells that would not be missing among numbers."""
        return self.distinct.filter(~is_missing(self.distinct))

    def among(self, values: Collection[str]) -> NDArray[np.bool_]:
        """Which of the distinct cells are one of these."""
        return np.asarray(pc.is_in(self.distinct, pa.array(values, self.distinct.type)))

    def cell(self, row: int | np.intp) -> str:
        """The start of a row's cell, for a message."""
        return str(self.distinct[self.codes[row]].as_py())[:60]

    def first(self, wanted: NDArray[np.bool_]) -> str:
        """The start of the first row's cell that is one of the wanted distinct ones, for a message."""
        return self.cell(wanted[self.codes].argmax())

    def strays(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which distinct cells have no value, although they are not missing."""
        return np.isnan(values) & ~is_missing(self.distinct)

    def take(self, rows: NDArray[np.intp]) -> Strings:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Strings(self.distinct.take(used), codes.astype(np.int32))


# Floats stay in Arrow's memory, because Arrow can hand it back to the system afterwards.
type Cells = Strings | pa.ChunkedArray
# The decimal mark to expect in each wanted column, or None to keep the column as strings.
type Wanted = Mapping[str, DecimalMark | None]


def as_strings(cells: Cells) -> Strings:
    return cells if isinstance(cells, Strings) else _join([_encode(chunk) for chunk in cells.chunks])


def per_row(cells: Cells, values: NDArray[Any]) -> NDArray[Any]:
    """Each row's value, given one for each distinct string or, for floats, for each row already."""
    return values[cells.codes] if isinstance(cells, Strings) else values


def read_batch(batch: Batch, names: list[str], wanted: Wanted) -> dict[str, Cells]:
    columns = zip(names, batch.columns, strict=True)
    return {name: _join([_compact(column, wanted[name])]) for name, column in columns if name in wanted}


def read_columns(source: Source, wanted: Wanted) -> tuple[dict[str, Cells], RowNumbers]:
    """Whole columns, and the number of each row. The spelling of numbers is dropped batch by batch."""
    available, allocated = system.available_memory(), pa.total_allocated_bytes()
    check_size(source.estimated_rows // 2, len(source.names))  # the estimate is rough
    check_memory(source.estimated_rows, len(wanted), available)

    decimals = dict(wanted)
    chunks: dict[str, list[pa.Array]] = {name: [] for name in wanted}
    row_numbers, rows = [np.empty(0, dtype=np.intp)], 0
    for batch in source.batches():
        row_numbers.append(batch.row_numbers)
        check_size(rows := rows + len(batch.row_numbers), len(source.names))
        check_memory(rows, len(wanted), available, (pa.total_allocated_bytes() - allocated) // 2)
        for name, column in zip(source.names, batch.columns, strict=True):
            if name in wanted:
                chunks[name].append(_compact(column, decimals[name]))
                if chunks[name][-1].type != pa.float64():
                    decimals[name] = None

    # A column that turned to strings late has lost the spelling of its earlier cells.
    late = [name for name, pieces in chunks.items() if pieces and pieces[0].type != pieces[-1].type]
    cells = read_columns(source, dict.fromkeys(late))[0] if late else {}
    cells |= {name: _join(chunks.pop(name)) for name in wanted if name not in cells}
    return cells, np.concatenate(row_numbers)


def _compact(column: pa.Array, decimal: DecimalMark | None) -> pa.Array:
    """Floats if they are welcome and lose nothing, or else a dictionary of strings."""
    if pa.types.is_duration(column.type):
        column = pa.array(column.to_pandas().dt.total_seconds())
    if decimal is None:
        return _encode(column)
    if pa.types.is_floating(column.type):
        return column.cast(pa.float64())
    if pa.types.is_integer(column.type) or pa.types.is_decimal(column.type):
        numbers = column.cast(pa.float64(), safe=False)
        return _encode(column) if loses_digits(np.asarray(numbers)) else numbers
    numbers = plain_numbers(column if column.type == pa.string() else _spell(column), decimal)
    return _encode(column) if numbers is None else numbers


def _encode(column: pa.Array) -> pa.Array:
    if column.type in (pa.float32(), pa.float64()):  # spelling floats is slow, so spell each once
        encoded = column.dictionary_encode("encode")
        return pa.DictionaryArray.from_arrays(encoded.indices, _spell(encoded.dictionary).fill_null(""))
    return _spell(column).fill_null("").dictionary_encode()


def _spell(column: pa.Array) -> pa.Array:
    """Cells of any type as strings, as in the CSV that pandas would write."""
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(column.type):
        column = pa.array(np.asarray(column).astype(str), pa.string())
    try:
        return column.cast(pa.large_string())
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:  # lists, structures and raw bytes
        return pa.array(["" if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string())


def _join(chunks: list[pa.Array]) -> Any:
    if chunks and chunks[0].type == pa.float64():
        return pa.chunked_array(chunks)
    written = pa.concat_arrays(chunks or [_encode(pa.nulls(0))])
    trimmed = _trim(written.dictionary).dictionary_encode()
    return Strings(trimmed.dictionary, trimmed.indices.to_numpy()[written.indices.to_numpy()])


def is_trimmed(cell: str) -> bool:
    return cell == cell.strip(_PADDING) and unicodedata.is_normalized("NFC", cell)


def _trim(texts: pa.Array) -> pa.Array:
    """The strings without padding, and in Unicode's composed form."""
    if pc.any(pc.starts_with(texts, " ")).as_py():  # after a space, the parser took quotes for text
        texts = pc.replace_substring_regex(texts, r'^ +"(.*)" *$', r"\1")
    texts = pc.utf8_trim(texts, _PADDING)
    is_other = pc.invert(pc.string_is_ascii(texts))
    composed = [unicodedata.normalize("NFC", text) for text in texts.filter(is_other).to_pylist()]
    return pc.replace_with_mask(texts, is_other, pa.array(composed, texts.type)) if composed else texts
