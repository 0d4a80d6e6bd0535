"""Open a file, a folder or a table in memory as a Source."""

import io
import json
import os
import re
import shutil
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from pyarrow import dataset
lazy from scipy.sparse import load_npz

from sweeps import system
from sweeps.errors import SweepsError, suggest
from sweeps.io.memory import flatten, open_arrow, open_memory
from sweeps.io.source import Batch, Request, Source, check_memory
lazy from sweeps.io.delimited import COMPRESSIONS, open_delimited, read_sample
lazy from sweeps.io.workbook import open_workbook  # a served model does not have its library

type Input = Any  # a path, a Source, or any table that `open_memory` takes

PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson")
NOT_A_TABLE = re.compile(r"(?i)(^|/)[._]|/$|readme|licen[cs]e|\.(md|pdf|names|zip)$")  # in a zip
UNSUPPORTED = (".json", ".arff", ".pkl", ".pickle", ".feather", ".xz", ".db")


def open_source(rows: Input, request: Request) -> Source:
    if isinstance(rows, Source):
        return rows
    if not isinstance(rows, str | os.PathLike):
        return open_rows(rows)
    # Imported here, so that a model that is served rows in memory does not require its libraries.
    path = Path(rows).expanduser()
    if not path.exists():
        neighbours = sorted(file.name for file in path.parent.glob("*") if file.is_file())
        remedy = suggest(path.name, neighbours) if neighbours else "Check the path."
        raise SweepsError(f"There is no file {path}. {remedy}")
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise SweepsError(f"Cannot read {suffix} files like {path}. Save it as CSV, Parquet or JSON Lines.")
    if suffix in COMPRESSIONS and path.with_suffix("").suffix.lower() in JSON_LINES:
        suffix = ".jsonl"
    try:
        return READERS.get(suffix, open_delimited)(path, request)
    except (OSError, BadZipFile, zlib.error) as error:
        raise SweepsError(f"Cannot read {path}: {error}. Check that it is whole and readable.") from error


def open_rows(rows: Any) -> Source:
    """A table in memory."""
    try:
        return open_memory(rows)
    except SweepsError:
        raise
    except (ValueError, TypeError) as error:
        raise SweepsError(f"The rows cannot be read as a table: {error}. Pass a DataFrame.") from error


def file_name(rows: Input) -> str | None:
    return Path(rows).name if isinstance(rows, str | os.PathLike) else None


def _open_parquet(path: Path, request: Request) -> Source:
    """One file, or all those in a folder. Subfolders named like `year=2024` add a column."""

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise SweepsError(f"{path} is not a whole Parquet table: {error} Export it again.") from error

    def read(size: int) -> Iterator[pa.RecordBatch]:
        with explained():
            for batch in table.to_batches(batch_size=size, batch_readahead=1, use_threads=False):
                yield batch if schema == table.schema else batch.cast(schema)

    files = [file for file in path.rglob("*.*") if file.suffix in PARQUET and file.is_file()]
    # Spark and others keep their drafts under names like `_temporary`.
    files = [file for file in files if not re.search("(^|/)[._]", file.relative_to(path).as_posix())]
    if path.is_dir() and not files:
        raise SweepsError(f"{path} is a folder without Parquet files. Name one table in it.")
    pa.array(pd.PeriodIndex([], freq="D").array)  # makes pandas tell Arrow of its own types
    with explained():
        parts = {"partitioning": "hive", "partition_base_dir": str(path)} if files else {}
        names = sorted(map(str, files)) or str(path)
        table = dataset.dataset(names, format=dataset.ParquetFileFormat(pre_buffer=False), **parts)
        schemas = [table.schema, *(file.physical_schema for file in table.get_fragments())]
        table = table.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))
        schema = table.schema
        for index, field in enumerate(schema):
            is_period = getattr(field.type, "extension_name", None) == "pandas.period"
            if is_period and (request.options.period_numbers or request.stored.period_numbers):
                schema = schema.set(index, field.with_type(pa.int64()))
        return open_arrow(schema, read, table.count_rows())


def _open_json_lines(path: Path, request: Request) -> Source:
    sample, rows = read_sample(path)
    keys = sample.count(b'":') // (sample.count(b"\n") + 1) + 1
    check_memory(rows, keys, system.available_memory(), held=rows * keys * 40)  # as Python's objects
    records: list[Any] = []
    try:
        with pa.input_stream(path, COMPRESSIONS.get(path.suffix.lower())) as stream:
            # Not Arrow's reader: it turns times into UTC, and refuses a column of mixed types.
            for line in filter(str.strip, io.TextIOWrapper(stream, "utf-8-sig")):
                records.append({**json.loads(line)})
    except (ValueError, TypeError, RecursionError) as error:
        raise SweepsError(
            f"In {path}, record {len(records) + 1} cannot be read. Write one JSON object a line, in UTF-8."
        ) from error
    return open_source(records or {}, request)


def _open_workbook(path: Path, request: Request) -> Source:
    return open_workbook(path, request)


def _open_zip(path: Path, request: Request) -> Source:
    def batches() -> Iterator[Batch]:
        yield from source.batches()

    with ZipFile(path) as archive:
        files = [each for each in archive.infolist() if not NOT_A_TABLE.search(each.filename)]
        if len(files) != 1 or files[0].flag_bits & 1 or files[0].file_size > system.available_memory():
            raise SweepsError(
                f"{path} must hold one table that fits in memory, without a password. Unpack it."
            )
        folder = mkdtemp()
        weakref.finalize(batches, shutil.rmtree, folder)
        source = open_source(archive.extract(files[0], folder), request)
    return replace(source, batches=batches)


def _open_numpy(path: Path, request: Request) -> Source:
    """One matrix, dense or sparse; or one beside named columns such as `y`; or named columns alone."""
    try:
        with path.open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            arrays = {"": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (ValueError, EOFError, BadZipFile) as error:
        raise SweepsError(
            f"{path} is damaged or holds Python objects. Save numbers or text in it."
        ) from error
    if {"format", "shape", "data"} <= arrays.keys():
        return open_memory(load_npz(path))
    if len(arrays) == 1:
        return open_memory(*arrays.values())
    columns = {name: array.ravel() for name, array in arrays.items() if array.shape[1:] in ((), (1,))}
    matrices = [flatten(array) for name, array in arrays.items() if name not in columns]
    if len(matrices) > 1 or len({array.shape[:1] for array in arrays.values()}) != 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
        raise SweepsError(
            f"{path} holds {shapes}. Save one matrix and its target: numpy.savez(file, X=X, y=y)."
        )
    source = open_memory(pd.concat([*matrices, pd.DataFrame(columns)], axis=1))
    return replace(source, has_header=not matrices)


# By suffix. Any other file is read as delimited text.
READERS: dict[str, Callable[[Path, Request], Source]] = {
    **dict.fromkeys(PARQUET, _open_parquet),
    **dict.fromkeys(JSON_LINES, _open_json_lines),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _open_workbook),
    **dict.fromkeys((".npz", ".npy"), _open_numpy),
    ".zip": _open_zip,
}
