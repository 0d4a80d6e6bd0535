"""Write a table that arrives in chunks."""

import gzip
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from sweeps.errors import SweepsError
from sweeps.files import atomic_write
from sweeps.formatting import printable

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # spelled out on stdout, which may lead to a terminal
_PLAIN_NUMBER = r"\s*[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?"
_NOT_WRITTEN = (".xlsx", ".xlsm", ".xls", ".ods", ".json", ".jsonl", ".npz", ".npy", ".zip", ".bz2", ".xz")


def write_table(chunks: Iterable[pd.DataFrame], out: Path | None) -> None:
    """Write a file, whole or not at all, in the format that its suffix names. None is CSV on stdout."""
    if out is None:
        for text in _to_csv(chunks, ","):
            sys.stdout.write(re.sub(_CONTROL, lambda match: printable(match[0]), text))
        return
    if out.suffix.lower() in _NOT_WRITTEN or out.is_dir():
        raise SweepsError(f"Cannot write {out}. Name a file that ends in .csv, .tsv, .csv.gz or .parquet.")
    try:
        if out.exists() and not out.is_file():  # a pipe or a device must be written to, not replaced
            _write_file(chunks, out, out.name.lower())
            return
        with atomic_write(out) as draft:
            _write_file(chunks, draft, out.name.lower())
    except OSError as error:
        raise SweepsError(f"Cannot write {out}: {error.strerror or error}. Choose another path.") from error


def _write_file(chunks: Iterable[pd.DataFrame], path: Path, name: str) -> None:
    if name.endswith((".parquet", ".pq")):
        _write_parquet(chunks, path)
        return
    separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    opener: Any = partial(gzip.open, compresslevel=3) if name.endswith(".gz") else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        file.writelines(_to_csv(chunks, separator))


def _write_parquet(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    tables = (pa.Table.from_pandas(chunk, preserve_index=False).replace_schema_metadata() for chunk in chunks)
    first = next(tables, pa.table({}))
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _to_csv(chunks: Iterable[pd.DataFrame], separator: str) -> Iterator[str]:
    """pandas formats numbers several times slower than this, and Arrow's own writer quotes every word."""
    for number, chunk in enumerate(chunks):
        if number == 0:
            yield separator.join(_cells(pd.Series(chunk.columns, dtype="str"), separator).to_pylist()) + "\n"
        columns = [_cells(column, separator) for _, column in chunk.items()]
        yield "\n".join([*pc.binary_join_element_wise(*columns, separator).to_pylist(), ""])


def _cells(column: pd.Series[Any], separator: str) -> pa.Array:
    if pd.api.types.is_any_real_numeric_dtype(column):
        return pa.array(column).cast(pa.string()).fill_null("")
    codes, distinct = column.astype("string").factorize()
    text = pd.Series(distinct, dtype="str")
    # A leading apostrophe stops a spreadsheet from running text as a formula.
    text = text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_PLAIN_NUMBER), "'" + text)
    text = text.mask(text.str.contains(f'["\r\n{separator}]'), '"' + text.str.replace('"', '""') + '"')
    return pa.array(text).cast(pa.string()).take(pa.array(codes, mask=codes < 0)).fill_null("")
