"""Tables whose columns carry their own types: DataFrames, Arrow and Polars tables, dicts and arrays."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweeps.errors import SweepsError
from sweeps.io.names import positions, unique_names
from sweeps.io.source import HEAD_ROWS, STRINGS, Batch, Source, check_size

BATCH_CELLS = 2_000_000


def open_memory(rows: Any) -> Source:
    if isinstance(rows, Mapping) and all(map(pd.api.types.is_scalar, rows.values())):
        rows = [rows]
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, Mapping) for row in rows):
        rows = {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}
    if isinstance(rows, Mapping | pd.DataFrame):
        check_size(0, len(rows.keys()))
        columns = [_to_arrow(name, cells) for name, cells in rows.items()]
        if len(lengths := set(map(len, columns))) > 1:
            raise SweepsError(
                f"The columns have from {min(lengths)} to {max(lengths)} rows. Make them equal."
            )
        rows = pa.table(columns, names=list(map(str, rows.keys())))
    if hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, pd.Series):
        table = rows if isinstance(rows, pa.Table) else pa.table(rows)
        return open_arrow(table.schema, table.to_batches, len(table))
    return _open_sparse(rows.tocsr()) if hasattr(rows, "tocsr") else _open_array(np.asanyarray(rows))


def open_arrow(schema: pa.Schema, read: Callable[[int], Iterable[pa.RecordBatch]], rows: int) -> Source:
    """`read` gives the table in batches of at most so many rows."""
    check_size(0, len(schema))
    kept = [index for index, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    if not kept:
        raise SweepsError("The table has no columns. Pass one with features and a target.")

    def batches() -> Iterator[Batch]:
        start = 1
        for batch in filter(len, read(max(HEAD_ROWS, BATCH_CELLS // len(kept)))):
            yield Batch([_plain(batch[index]) for index in kept], np.arange(start, start + len(batch)))
            start += len(batch)

    fields = [schema[index] for index in kept]
    types = dict(zip(unique_names(each.name for each in fields), (each.type for each in fields), strict=True))
    first = next(batches(), None) if any("string" in str(type_) for type_ in types.values()) else None
    head = [column[:HEAD_ROWS] for column in first.columns if column.type in STRINGS] if first else []
    index = [each for each in (schema.pandas_metadata or {}).get("index_columns", ()) if type(each) is str]
    return Source(list(types), batches, rows, head, types=types, index_names=unique_names(index))


def with_column(source: Source, name: str, cells: Any) -> Source:
    """A table in memory with one more column, whose cells are matched to the rows by their position."""
    cells = np.ravel(cells) if np.shape(cells)[1:] == (1,) else cells
    if np.shape(cells) != (source.estimated_rows,):
        raise SweepsError(
            f"There are {source.estimated_rows:,} rows, and {name} has the shape {np.shape(cells)}. "
            "Give one value for each row."
        )
    typed = pa.chunked_array(_to_arrow(name, cells)).combine_chunks()
    column = _plain(typed)

    def batches() -> Iterator[Batch]:
        for columns, row_numbers in source.batches():
            yield Batch([*columns, column.take(row_numbers - 1)], row_numbers)

    return replace(
        source, names=[*source.names, name], batches=batches, types=source.types | {name: typed.type}
    )


def flatten(array: Any) -> pd.DataFrame:
    """One column for each value of a row, which may be an image."""
    return pd.DataFrame(array.reshape(len(array), math.prod(array.shape[1:])), copy=False)


def _open_array(array: Any) -> Source:
    if array.dtype.names:
        return open_memory({name: array[name] for name in array.dtype.names})
    if np.ma.is_masked(array) and array.dtype.kind in "US":
        array = array.astype(object)
    if array.ndim < 2:
        raise SweepsError(
            f"The rows must be a table or an array of shape (rows, columns), not of shape {array.shape}. "
            "Use reshape(1, -1) for one row, or reshape(-1, 1) for one column."
        )
    return replace(open_memory(flatten(array)), has_header=False)


def _open_sparse(matrix: Any) -> Source:
    def read(size: int) -> Iterator[pa.RecordBatch]:
        for start in range(0, matrix.shape[0], size):
            yield pa.record_batch(list(matrix[start : start + size].toarray(order="F").T), schema=schema)

    check_size(*matrix.shape)
    schema = pa.schema((name, pa.from_numpy_dtype(matrix.dtype)) for name in positions(matrix.shape[1]))
    return replace(open_arrow(schema, read, matrix.shape[0]), has_header=False)


def _to_arrow(name: object, cells: Any) -> pa.Array | pa.ChunkedArray:
    if np.ma.isMaskedArray(cells):
        cells = cells.tolist()
    elif not isinstance(cells, pd.Series) and hasattr(cells, "__arrow_c_stream__"):
        return pa.chunked_array(cells)
    series = pd.Series(cells, dtype=object if isinstance(cells, list | tuple) else None, copy=False)
    if pd.api.types.is_complex_dtype(series):
        raise SweepsError(f"Column {name!r} holds complex numbers. Split it into two real columns.")
    if isinstance(series.dtype, pd.SparseDtype):
        series = pd.Series(np.asarray(series))
    with suppress(pa.ArrowException, OverflowError, TypeError):
        array = pa.array(series, from_pandas=True)
        if not (series.dtype == object and pa.types.is_timestamp(array.type)):
            return array
    # Mixed objects, and times to which Arrow would give one offset, are read as their CSV would be.
    return _as_written(series)


def _plain(column: pa.Array) -> pa.Array:
    """The column without the types that Arrow cannot compute on: dictionaries, views and extensions."""
    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    if isinstance(column.type, pa.BaseExtensionType):  # such as pandas' periods and intervals
        return _as_written(pa.table({"cells": column}).to_pandas()["cells"])
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _as_written(series: pd.Series[Any]) -> pa.Array:
    return pa.array(list(map(str, series.astype(object))), pa.large_string(), mask=series.isna().to_numpy())
