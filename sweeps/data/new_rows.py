"""Read the rows to predict, and write the predictions."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns.cells import read_batch
from sweeps.columns.convert import Converter
from sweeps.columns.schema import Schema
from sweeps.data.dataset import Features
from sweeps.data.matching import open_like, wanted_features
from sweeps.io.names import NameFinder
from sweeps.io.source import Batch
from sweeps.io.writers import write_table

__all__ = ["label_values", "read_new_rows", "write_table"]

MOST_WARNINGS = 10

_log = logging.getLogger(__name__)


def read_new_rows(
    source: Path | pd.DataFrame | NDArray[Any],
    schema: Schema,
    keep: Sequence[str] = (),
    warn: Callable[[str], None] = _log.warning,
) -> Iterator[tuple[Features, pd.DataFrame]]:
    """Chunks of features, and of the kept columns as they were written. No rows give one empty chunk."""
    table = open_like(source, schema)
    finder = NameFinder(table.names)
    kept = {name: table.names.index(name) for name in (finder.require(name, "to keep") for name in keep)}
    wanted = wanted_features(schema, table)
    warnings: list[str] = []

    def warn_a_few_times(message: str) -> None:
        warnings.append(message)
        if len(warnings) <= MOST_WARNINGS:
            warn(message)

    batches = table.batches()
    nothing = Batch([pa.array([], pa.string())] * len(table.names), np.empty(0, dtype=np.intp))
    start = 0
    for batch in chain([next(batches, nothing)], batches):
        converter = Converter(batch.row_numbers, warn_a_few_times, new_file=True, decimal=table.decimal)
        features = converter.features(schema, read_batch(batch, table.names, wanted))
        stop = start + len(batch.row_numbers)
        if isinstance(source, pd.DataFrame):
            columns = {name: source.iloc[start:stop, place].array for name, place in kept.items()}
        else:
            columns = {
                name: pd.arrays.ArrowExtensionArray(batch.columns[place]) for name, place in kept.items()
            }
        yield features, pd.DataFrame(columns, index=pd.RangeIndex(stop - start))
        start = stop
    for note in table.notes:
        warn(note)


def label_values(schema: Schema) -> NDArray[Any]:
    """The classes, with the type that they had in the user's table."""
    if schema.label_type == "bool":
        return np.array([label.casefold() == "true" for label in schema.classes])
    if schema.label_type == "str":
        return np.array(schema.classes, dtype=object)
    return np.array(schema.classes).astype(np.int64 if schema.label_type == "int" else np.float64)
