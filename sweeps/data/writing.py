"""Write a table that arrives in chunks."""

import gzip
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from sweeps.errors import SweepsError

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_PLAIN_NUMBER = r"\s*[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?"
_NOT_WRITTEN = (".xlsx", ".xlsm", ".xls", ".ods", ".json", ".jsonl", ".npz", ".npy", ".zip", ".bz2", ".xz")


def write_table(chunks: Iterable[pd.DataFrame], out: Path | None) -> None:
    """The suffix chooses the format, and None is CSV on stdout. The file appears whole or not at all."""
    if out is None:
        _write_text(chunks, sys.stdout, ",")
        return
    if out.suffix.lower() in _NOT_WRITTEN or out.is_dir():
        raise SweepsError(f"Cannot write {out}. Name a file that ends in .csv, .tsv, .csv.gz or .parquet.")
    try:
        if out.exists() and not out.is_file():  # a pipe or a device must be written to, not replaced
            _write_file(chunks, out, out.name.lower())
            return
        out.parent.mkdir(parents=True, exist_ok=True)
        partial = out.with_name(f".{out.name}.{os.getpid()}.partial")
        try:
            _write_file(chunks, partial, out.name.lower())
            partial.replace(out)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SweepsError(f"Cannot write {out}: {error.strerror or error}. Choose another place.") from error


def _write_file(chunks: Iterable[pd.DataFrame], path: Path, name: str) -> None:
    if name.endswith((".parquet", ".pq")):
        _write_parquet(chunks, path)
        return
    separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    if name.endswith(".gz"):
        with gzip.open(path, "wt", compresslevel=3, encoding="utf-8", newline="") as packed:
            _write_text(chunks, packed, separator)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            _write_text(chunks, file, separator)


def _write_parquet(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq  # not needed for an ordinary CSV

    tables = (pa.Table.from_pandas(chunk, preserve_index=False).replace_schema_metadata() for chunk in chunks)
    first = next(tables, pa.table({}))
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _write_text(chunks: Iterable[pd.DataFrame], file: IO[str], separator: str) -> None:
    for number, chunk in enumerate(chunks):
        safe = pd.concat([_defused(column) for _, column in chunk.items()], axis=1)
        header = _defused(pd.Series(chunk.columns, dtype="str")).tolist() if number == 0 else False
        safe.to_csv(file, sep=separator, header=header, index=False, lineterminator="\n")


def _defused(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    text = cells.astype("str")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_PLAIN_NUMBER), "'" + text)
