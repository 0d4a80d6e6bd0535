"""Read rows other than the training rows, as a stored schema says."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns.cells import Wanted, read_batch
from sweeps.columns.convert import Converter
from sweeps.columns.inference import Inference
from sweeps.columns.schema import Schema
from sweeps.data.dataset import Features
from sweeps.errors import SweepsError
from sweeps.io.names import NameFinder, positions
from sweeps.io.readers import Input, open_source
from sweeps.io.source import Batch, Request, Source

MAX_WARNINGS = 10

_log = logging.getLogger(__name__)


def read_new_rows(
    source: Input,
    schema: Schema,
    keep: Sequence[str] = (),
    warn: Callable[[str], None] = _log.warning,
) -> Iterator[tuple[Features, pd.DataFrame]]:
    """Chunks of features, and of the kept columns as they were written. No rows give one empty chunk."""
    table = open_like(source, schema)
    finder = NameFinder(table.names)
    kept = {name: table.names.index(name) for name in (finder.require(name, "to keep") for name in keep)}
    inference = Inference(table, schema.reading)
    wanted = feature_decimals(schema, inference)
    warnings: list[str] = []

    def warn_a_few_times(message: str) -> None:
        warnings.append(message)
        if len(warnings) <= MAX_WARNINGS:
            warn(message)

    batches = table.batches()
    nothing = Batch([pa.array([], pa.string())] * len(table.names), np.empty(0, dtype=np.intp))
    start = 0
    for batch in chain([next(batches, nothing)], batches):
        converter = Converter(
            batch.row_numbers, warn_a_few_times, new_file=True, decimal=inference.file_decimal
        )
        features = Features(*converter.features(schema, read_batch(batch, table.names, wanted)))
        stop = start + len(batch.row_numbers)
        if isinstance(source, pd.DataFrame):
            columns = {name: source.iloc[start:stop, index].array for name, index in kept.items()}
        else:
            columns = {
                name: pd.arrays.ArrowExtensionArray(batch.columns[index]) for name, index in kept.items()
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


def open_like(rows: Input, schema: Schema) -> Source:
    """A source in which the schema's columns go by the schema's names."""
    known = _training_names(schema)
    source = open_source(rows, Request(schema.reading, known, inherited=True))
    if source.names == positions(len(source.names)) and (source.types or not schema.has_header):
        return replace(source, names=_by_position(schema, len(source.names)))

    source = match_names(source, schema)
    present = set(source.names)
    if missing := [column.name for column in schema.used_columns if column.name not in present]:
        raise _lacking(missing, spare=sorted(present.difference(known)))
    return source


def match_names(source: Source, schema: Schema) -> Source:
    """The source with the schema's names, where its own differ only in case or spacing."""
    known, finder = _training_names(schema), NameFinder(source.names)
    renames = {found: name for name in known if (found := finder.get(name))}
    renames |= {name: name for name in set(known).intersection(source.names)}  # `x` and `X` may both exist
    return replace(source, names=[renames.get(name, name) for name in source.names])


def feature_decimals(schema: Schema, inference: Inference) -> Wanted:
    return {
        column.name: inference.file_decimal or column.decimal if column.kind == "number" else None
        for column in schema.used_columns
    }


def _lacking(missing: list[str], spare: list[str]) -> SweepsError:
    listed = ", ".join(map(repr, missing[:10])) + (f" and {len(missing) - 10:,} more" if missing[10:] else "")
    nearest = get_close_matches(missing[0], spare, n=1)
    remedy = f"Is {nearest[0]!r} meant? Then rename it." if nearest else "Add them; their cells may be empty."
    return SweepsError(f"The rows lack columns that the model needs: {listed}. {remedy}")


def _training_names(schema: Schema) -> list[str]:
    names = [column.name for column in schema.columns]
    names.insert(len(names) if schema.target_position is None else schema.target_position, schema.target)
    return names


def _by_position(schema: Schema, width: int) -> list[str]:
    """Unnamed columns stand as in training, with or without the target."""
    without_target = [column.name for column in schema.columns]
    for names in (without_target, _training_names(schema)):
        if len(names) == width:
            return names
    raise SweepsError(
        f"The rows have {width} unnamed columns, and training had {len(without_target)} beside the target. "
        "Pass the same columns in the same order."
    )
