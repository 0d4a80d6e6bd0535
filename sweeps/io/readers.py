"""Open a file, a DataFrame or an array as a Source."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.errors import SweepsError, suggest
from sweeps.io.names import positions, unique_names
from sweeps.io.source import HEAD_ROWS, Batch, Request, Source, check_size

BATCH_CELLS = 2_000_000


Input: TypeAlias = Any  # a path, or a table in memory

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNSUPPORTED = (".json", ".jsonl", ".ndjson", ".arff", ".pkl", ".pickle", ".feather", ".zip", ".xz", ".db")


def open_source(rows: Input, request: Request) -> Source:
    if isinstance(rows, pd.DataFrame):
        return open_frame(rows)
    if isinstance(rows, str | Path):
        return _open_file(Path(rows).expanduser(), request)
    return open_array(np.asarray(rows))


def _open_file(path: Path, request: Request) -> Source:
    if path.is_dir():
        raise SweepsError(f"{path} is a folder. Name one table in it.")
    if not path.exists():
        neighbours = sorted(file.name for file in path.parent.glob("*") if file.is_file())
        remedy = suggest(path.name, neighbours) if neighbours else "Check the path."
        raise SweepsError(f"There is no file {path}. {remedy}")
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise SweepsError(f"Cannot read {suffix} files like {path}. Save it as CSV, Parquet, Excel or .npz.")
    # Imported here, so that a model that is served rows in memory does not require their libraries.
    from sweeps.io.delimited import open_delimited
    from sweeps.io.workbook import open_workbook

    try:
        if suffix in WORKBOOKS:
            return open_workbook(path, request)
        if suffix in (".parquet", ".pq"):
            return open_parquet(path)
        if suffix in (".npz", ".npy"):
            return open_numpy(path)
        return open_delimited(path, request)
    except OSError as error:
        raise SweepsError(f"Cannot read {path}: {error}. Check that it is whole and readable.") from error


def open_frame(frame: pd.DataFrame) -> Source:
    check_size(0, frame.shape[1])
    source = open_columns(list(frame.columns), [_to_arrow(series) for _, series in frame.items()])
    return replace(source, has_header=source.names != positions(frame.shape[1]))


def open_array(array: NDArray[Any]) -> Source:
    if array.dtype.names:
        return open_frame(pd.DataFrame(array))
    if array.ndim < 2:
        raise SweepsError(
            f"The rows must be a DataFrame or an array of shape (rows, columns), not of shape {array.shape}. "
            "Use reshape(1, -1) for one row, or reshape(-1, 1) for one column."
        )
    return open_frame(_flattened(array))


def open_numpy(path: Path) -> Source:
    """One matrix; or a matrix of features beside named columns such as `y`; or named columns alone."""
    try:
        with path.open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            arrays = {"": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (ValueError, EOFError, BadZipFile) as error:
        raise SweepsError(
            f"{path} is damaged or holds Python objects. Save arrays of numbers or text with numpy.savez."
        ) from error
    if len(arrays) == 1:
        return open_array(*arrays.values())

    columns = {name: array.ravel() for name, array in arrays.items() if array.shape[1:] in ((), (1,))}
    matrices = [_flattened(array) for name, array in arrays.items() if name not in columns]
    if len(matrices) > 1 or len({array.shape[:1] for array in arrays.values()}) != 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
        raise SweepsError(
            f"{path} holds {shapes}. "
            "Save one matrix and its target, of equal length: numpy.savez(file, X=X, y=y)."
        )
    source = open_frame(pd.concat([*matrices, pd.DataFrame(columns)], axis=1))
    return replace(source, has_header=not matrices)


def open_parquet(path: Path) -> Source:
    import pyarrow.parquet as pq  # not needed for an ordinary CSV

    def damaged(error: Exception) -> SweepsError:
        return SweepsError(f"{path} is not a whole Parquet file: {error} Export it again.")

    try:
        with pq.ParquetFile(path) as file:
            fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
            rows = file.metadata.num_rows
    except pa.ArrowException as error:
        raise damaged(error) from error

    def pieces() -> Iterator[list[pa.Array]]:
        try:
            with pq.ParquetFile(path, pre_buffer=False) as file:
                for batch in file.iter_batches(_batch_rows(len(fields))):
                    yield batch.columns[: len(fields)]  # pandas stores its index last
        except (pa.ArrowException, OSError) as error:
            raise damaged(error) from error

    return _source([field.name for field in fields], [field.type for field in fields], pieces, rows)


def open_columns(header: Sequence[object], columns: Sequence[pa.Array]) -> Source:
    rows, step = len(columns[0]) if columns else 0, _batch_rows(len(columns))

    def pieces() -> Iterator[list[pa.Array]]:
        for start in range(0, rows, step):
            yield [column.slice(start, step) for column in columns]

    return _source(header, [column.type for column in columns], pieces, rows)


def _source(
    header: Sequence[object],
    types: Sequence[pa.DataType],
    pieces: Callable[[], Iterable[list[pa.Array]]],
    rows: int,
) -> Source:
    def batches() -> Iterator[Batch]:
        start = 1
        for columns in pieces():
            yield Batch(columns, np.arange(start, start + len(columns[0])))
            start += len(columns[0])

    if not header:
        raise SweepsError("The table has no columns. Pass one with features and a target.")
    types_by_name = dict(zip(unique_names(header), types, strict=True))
    head = next(iter(pieces()), []) if any(map(_is_text, types)) else []
    return Source(
        names=list(types_by_name),
        batches=batches,
        estimated_rows=rows,
        head=[column[:HEAD_ROWS] for column in head if _is_text(column.type)],
        categorical=frozenset(name for name, type_ in types_by_name.items() if pa.types.is_dictionary(type_)),
        types=types_by_name,
    )


def _is_text(type_: pa.DataType) -> bool:
    return bool(pa.types.is_string(type_) or pa.types.is_large_string(type_))


def _batch_rows(columns: int) -> int:
    return max(1_000, BATCH_CELLS // max(1, columns))


def _flattened(array: NDArray[Any]) -> pd.DataFrame:
    return pd.DataFrame(array.reshape(len(array), math.prod(array.shape[1:])), copy=False)


def _to_arrow(series: "pd.Series[Any]") -> pa.Array:
    if pd.api.types.is_complex_dtype(series):
        raise SweepsError(f"Column {series.name!r} holds complex numbers. Split it into two real columns.")
    if isinstance(series.dtype, pd.CategoricalDtype) and isinstance(
        series.dtype.categories, pd.IntervalIndex
    ):
        series = series.cat.rename_categories(str)
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # mixed Python objects: read as their CSV would be
        array = None
    if array is None or isinstance(array.type, pa.ExtensionType):
        array = pa.array(series.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
