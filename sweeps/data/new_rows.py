"""Read rows other than the training rows, as a stored schema says."""

import logging
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns.cells import Wanted, read_batch, read_columns
from sweeps.columns.convert import Converter
from sweeps.columns.inference import Inference
from sweeps.columns.schema import GROUP, WEIGHT, Schema
from sweeps.config.spec import DataSpec, DecimalMark
from sweeps.data.dataset import Features
from sweeps.errors import SweepsError
from sweeps.io.names import NameFinder, positions
from sweeps.io.readers import Input, open_source
from sweeps.io.source import Batch, Request, Source

MAX_WARNINGS = 10

_log = logging.getLogger(__name__)


def read_new_rows(
    source: Input, schema: Schema, keep: Sequence[str] = (), warn: Callable[[str], None] = _log.warning
) -> Iterator[tuple[Features, pd.DataFrame]]:
    """Chunks of features, and of the kept columns as they were written. No rows give one empty chunk."""
    table = source if isinstance(source, Source) else open_like(source, schema, every_row=True)
    finder = NameFinder(table.names)
    kept = {name: table.names.index(name) for name in (finder.require(name, "to keep") for name in keep)}
    batches = table.batches()
    first = next(batches, None) or Batch([pa.array([], pa.string())] * len(table.names), np.empty(0, np.intp))
    inference = Inference(table, DataSpec())
    wanted = wanted_features(schema, inference.file_decimal)
    cells = read_batch(first, table.names, wanted)

    # The first batch settles how most columns are spelled. The others are read to the end first.
    trained = {column.name: column for column in schema.used_columns}
    adapted = {name: inference.adapt(column, cells[name]) for name, column in trained.items()}
    if unsettled := {name: wanted[name] for name, (_, is_settled) in adapted.items() if not is_settled}:
        whole, row_numbers = read_columns(table, unsettled)
        for name in unsettled:
            adapted[name] = inference.adapt(trained[name], whole[name])
            Converter(row_numbers, lambda _: None).values(adapted[name][0], whole.pop(name))  # may refuse
    schema = schema.model_copy(update={"columns": tuple(column for column, _ in adapted.values())})

    warnings: list[str] = []
    start = 0
    for batch in chain([first], batches):
        shown, stop = len(warnings), start + len(batch.row_numbers)
        converter = Converter(batch.row_numbers, warnings.append, has_all_rows=False)
        features = Features(*converter.features(schema, cells or read_batch(batch, table.names, wanted)))
        for warning in warnings[shown:MAX_WARNINGS]:
            warn(warning)
        if isinstance(source, pd.DataFrame):
            columns = {name: source.iloc[start:stop, at].array for name, at in kept.items()}
        else:
            columns = {name: pd.arrays.ArrowExtensionArray(batch.columns[at]) for name, at in kept.items()}
        yield features, pd.DataFrame(columns, index=pd.RangeIndex(stop - start))
        start = stop
    for note in table.notes.values():
        warn(note)


def label_values(schema: Schema) -> NDArray[Any]:
    """The classes, with the type that they had in the user's table."""
    if schema.label_type == "bool":
        return np.array([label.casefold() == "true" for label in schema.classes])
    dtypes = {"str": object, "int": np.int64, "float": np.float64}
    return np.array(schema.classes).astype(dtypes[schema.label_type])


def open_like(rows: Input, schema: Schema, *, every_row: bool = False) -> Source:
    """Another table, whose columns go by the schema's names."""
    features, known = [column.name for column in schema.columns], training_names(schema)
    stored = schema.reading.model_copy(update={"header": True} if schema.has_header else {})
    source = open_source(rows, Request(known, DataSpec(), stored, every_row))
    is_named = source.has_header and set(features) <= set(source.names)
    may_be_unnamed = source.types or not schema.has_header or all(map(str.isdigit, features))
    if may_be_unnamed and not is_named and source.names == positions(len(source.names)):
        own = [column.name for column in schema.columns if column.why not in (GROUP, WEIGHT)]
        if names := [each for each in (features, known, own) if len(each) == len(source.names)]:
            return source.rename(names[0])
        raise SweepsError(
            f"The rows have {len(source.names)} unnamed columns, and training had {len(features)} beside "
            "the target. Pass the same columns in the same order."
        )

    source = match_names(source, schema)
    present = set(source.names)
    if missing := [column.name for column in schema.used_columns if column.name not in present]:
        listed = ", ".join(map(repr, missing[:10])) + (", …" if missing[10:] else "")
        near = get_close_matches(missing[0], sorted(present.difference(known)), n=1)
        remedy = f"Is {near[0]!r} meant? Then rename it." if near else "Add them; their cells may be empty."
        raise SweepsError(f"The rows lack columns that the model needs: {listed}. {remedy}")
    return source


def match_names(source: Source, schema: Schema) -> Source:
    """The source with the schema's names, where its own differ only in case or spacing."""
    known, finder = training_names(schema), NameFinder(source.names)
    renames = {found: name for name in known if (found := finder.get(name))}
    renames |= {name: name for name in set(known).intersection(source.names)}  # `x` and `X` may both exist
    return source.rename([renames.get(name, name) for name in source.names])


def wanted_features(schema: Schema, decimal: DecimalMark | None) -> Wanted:
    """How to load the schema's features from a file that may prove its own decimal mark."""
    numbers = {each.name: decimal or each.decimal for each in schema.columns if each.kind == "number"}
    return {column.name: numbers.get(column.name) for column in schema.used_columns}


def training_names(schema: Schema) -> list[str]:
    names = [column.name for column in schema.columns]
    names.insert(len(names) if schema.target_position is None else schema.target_position, schema.target)
    return names
