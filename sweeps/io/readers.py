"""Choose the reader for a file, a DataFrame or an array."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.errors import SweepsError, suggest
from sweeps.io import frames as typed
from sweeps.io.delimited import open_delimited
from sweeps.io.source import Request, Source
from sweeps.io.workbook import open_workbook

Input: TypeAlias = "Path | pd.DataFrame | NDArray[Any]"

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNSUPPORTED = (".json", ".jsonl", ".ndjson", ".arff", ".pkl", ".pickle", ".feather", ".zip", ".xz", ".db")


def open_source(rows: Input, request: Request) -> Source:
    if isinstance(rows, pd.DataFrame):
        return typed.open_frame(rows)
    if isinstance(rows, Path):
        return _open_file(rows, request)
    return typed.open_array(np.asarray(rows))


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
    try:
        if suffix in WORKBOOKS:
            return open_workbook(path, request)
        if suffix in (".parquet", ".pq"):
            return typed.open_parquet(path)
        if suffix in (".npz", ".npy"):
            return typed.open_numpy(path)
        return open_delimited(path, request)
    except OSError as error:
        raise SweepsError(f"Cannot read {path}: {error}. Check that it is whole and readable.") from error
