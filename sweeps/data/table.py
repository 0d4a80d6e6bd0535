"""Read a study's rows into one typed table."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns.cells import Cells, Strings, as_strings, read_columns
from sweeps.columns.convert import Converter
from sweeps.columns.inference import Inference
from sweeps.columns.schema import GROUP, Column, Schema
from sweeps.columns.target import infer_target, read_target
from sweeps.config.spec import DataSpec, ReadingSpec
from sweeps.data.copies import find_originals, hash_rows
from sweeps.data.dataset import Features, Rows
from sweeps.data.new_rows import match_names, open_like, wanted_features
from sweeps.data.roles import (
    Roles,
    assign_roles,
    find_group,
    infer_order,
    named_class_weights,
    read_groups,
    read_order,
    read_weights,
)
from sweeps.errors import SweepsError, option
from sweeps.io import builtin
from sweeps.io.names import UNNAMED, NameFinder, normalize_name
from sweeps.io.readers import Input, open_source
from sweeps.io.source import MISSING_WORDS, Request, Source

MIN_ROWS = 5
HASHED_BLOCK_CELLS = 2**14


@dataclass(frozen=True)
class Table:
    """Every labelled row. The rows of a separate test table come last."""

    schema: Schema
    features: Features
    y: NDArray[Any]  # class numbers, or float64 values
    weights: NDArray[np.float64] | None = None  # row weight times any named class weight
    groups: NDArray[np.int32] | None = None
    order: NDArray[np.float64] | None = None  # NaN in the rows of a test table
    test_rows: int = 0  # how many came from a test table
    balance_classes: bool = False  # done after the split, so that test rows do not count
    may_have_copies: bool = False  # of a row, which a split is then to keep together
    rows_without_target: int = 0
    positions: Rows | None = None  # where each of its own rows stood, if some had no target
    missing_in_ignored: tuple[int, ...] = ()  # for each ignored column
    warnings: tuple[str, ...] = ()

    @property
    def own_rows(self) -> int:
        """How many rows came from the table itself, and not from a test table."""
        return len(self.y) - self.test_rows

    @cached_property
    def row_hashes(self) -> NDArray[np.uint64]:
        """Of the features of the table's own rows."""
        return hash_rows(self.features.take(slice(self.own_rows)))

    @cached_property
    def originals(self) -> Rows:
        """For each row, the first row that it is a copy of, or else itself."""
        rows, own = np.arange(len(self.y)), slice(self.own_rows)
        if self.may_have_copies:
            rows[own] = find_originals(self.features.take(own), self.row_hashes, self.y[own])
        return rows

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes when a study would learn something else, and not with the file's format.

        Stored studies recognise their table by it, so what it hashes must never change.
        """
        ranks = None if self.order is None else np.unique(self.order, return_inverse=True)[1]
        numbers, codes, texts = self.features
        arrays: list[Any] = [numbers, codes, self.y, self.weights, self.groups, ranks]
        if self.schema.text_names:
            arrays.append(texts)
        description = [
            self.schema.task,
            [label.casefold().removesuffix(".0") for label in self.schema.classes],
            [(normalize_name(each.name), each.kind, each.levels) for each in self.schema.used_columns],
            [None if array is None else array.shape for array in arrays],
            [self.test_rows, self.balance_classes],
        ]
        digest = hashlib.sha256(json.dumps(description).encode())
        for cells in (array.reshape(-1) for array in arrays if array is not None):
            for start in range(0, len(cells), HASHED_BLOCK_CELLS):
                digest.update(_canonical_bytes(cells[start : start + HASHED_BLOCK_CELLS]))
        return digest.hexdigest()[:32]


def read_table(
    data: DataSpec, rows: Input = None, test_rows: Input = None, *, like: Schema | None = None
) -> Table:
    """Read `rows`, or else `data.path`; then append `test_rows`, or else the file `data.test`.

    `like` is the schema of a stored study with the same options. The target and the columns that it
    knows are read as it says, so that an unchanged table keeps its fingerprint when inference changes.
    """
    data, source = _open(data, rows, like)
    roles = assign_roles(data, source)
    table, group_names = _read_rows(Inference(source, data), roles, like)
    if len(table.y) < MIN_ROWS:
        raise _too_few_rows(len(table.y))
    pa.default_memory_pool().release_unused()
    if (test := data.test if test_rows is None else test_rows) is not None:
        try:
            table = _append_test_rows(table, test, roles, group_names)
        except SweepsError as error:
            raise SweepsError(f"In the test rows: {error}") from error
    may_have_copies = data.group is not False and not data.order_by
    return _apply_class_weights(replace(table, may_have_copies=may_have_copies), data.class_weight)


def read_cells(data: DataSpec, schema: Schema, names: Sequence[str], rows: Rows | None) -> dict[str, Any]:
    """Some columns of a study's table as they are written, for these rows or for all."""
    source = _open(data, None, schema)[1]
    wanted = [NameFinder(source.names).require(name, "to keep") for name in names]
    batches = [[batch.columns[source.names.index(name)] for name in wanted] for batch in source.batches()]
    columns = (
        pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks)) for chunks in zip(*batches, strict=True)
    )
    return {
        name: cells if rows is None else cells.take(rows) for name, cells in zip(wanted, columns, strict=True)
    }


def _open(data: DataSpec, rows: Input, like: Schema | None) -> tuple[DataSpec, Source]:
    named = [name for name in (data.target, data.group, data.order_by, data.weight) if name]
    if rows is None and data.path is None:
        raise SweepsError(f"No table is named. Set {option('path', 'builtin:digits')}, or another path.")
    if rows is None and data.path and data.path.startswith(builtin.PREFIX):
        known = builtin.find_builtin(data.path)
        rows = known.load()
        if data.target is None or NameFinder(list(rows)).get(data.target) == known.target:
            # Stating the kinds keeps the pixels that are blank in every digit.
            kinds = {name: "number" for name in rows if name not in (known.target, *named)} | data.kinds
            task = data.task or known.task
            data = data.model_copy(update={"target": known.target, "task": task, "kinds": kinds})
    request = Request([*named, *data.ignore, *data.kinds], data, like.reading if like else ReadingSpec())
    source = open_source(data.path if rows is None else rows, request)
    if like:  # `first_year` is for an order that the schema has no column for
        return data.model_copy(update={"first_year": like.reading.first_year}), match_names(source, like)
    return data, source


def _read_rows(
    inference: Inference, roles: Roles, like: Schema | None, is_test: bool = False
) -> tuple[Table, set[str]]:
    """The labelled rows, and the names of their groups. Test rows may spell cells their own way."""
    source = inference.source
    wanted = dict(wanted_features(like, inference.file_decimal if is_test else None)) if like else {}
    for name in filter(None, [roles.weight] if is_test else source.names):
        is_typed_category = source.has_type(name, pa.types.is_dictionary)
        is_number = roles.kinds.get(name, "number") == "number" and not is_typed_category
        wanted.setdefault(name, (inference.file_decimal or ".") if is_number else None)
    wanted |= dict.fromkeys(filter(None, [roles.target, roles.group]))
    cells, row_numbers = read_columns(source, wanted)
    if len(row_numbers) < MIN_ROWS and not is_test:
        raise _too_few_rows(len(row_numbers))

    warnings: list[str] = []
    target = cells.pop(roles.target)
    schema = like or infer_target(roles.target, target, inference)
    if is_test:
        schema = schema.model_copy(update={"target_column": inference.adapt(schema.target_column, target)[0]})
    y, is_labelled = read_target(schema, target, Converter(row_numbers, warnings.append))
    if not len(labelled := np.flatnonzero(is_labelled)):
        raise SweepsError(f"No row has a value of {roles.target!r}. For such rows, use `sweeps predict`.")
    row_numbers = row_numbers[labelled]
    for name in cells if len(labelled) < len(y) else ():  # one column at a time, to spare memory
        cells[name] = cells[name].take(labelled)

    if is_test:
        columns = tuple(inference.adapt(column, cells[column.name])[0] for column in schema.used_columns)
        schema = schema.model_copy(update={"columns": columns})
    else:
        schema = _with_columns(schema, cells, roles, inference)
    if not like and inference.options.group is None and not roles.order_by:
        schema = _with_found_group(schema, find_group(schema.columns, cells, roles))
    order = weights = groups = None
    group_names: set[str] = set()
    if roles.order_by and schema.order_column:
        order = read_order(schema.order_column, cells[roles.order_by], row_numbers)
    if roles.weight and schema.weight_column:
        weights = read_weights(schema.weight_column, cells[roles.weight], row_numbers)
    if (group := roles.group or schema.found_group) and group in cells:
        is_cased = any(each.name == group and each.case_sensitive for each in (like or schema).columns)
        groups, group_names = read_groups(as_strings(cells[group]), is_cased)
    missing = tuple(_count_missing(cells.pop(each.name)) for each in schema.columns if each.kind == "ignored")
    features = Features(*Converter(row_numbers, warnings.append).features(schema, cells))
    table = Table(schema, features, y[labelled], weights, groups, order, missing_in_ignored=missing)
    if left_out := len(y) - len(labelled):
        table = replace(table, rows_without_target=left_out, positions=labelled)
    return replace(table, warnings=(*source.notes.values(), *warnings)), group_names


def _too_few_rows(rows: int) -> SweepsError:
    # scikit-learn's estimator checks look for the word "sample".
    return SweepsError(
        f"The table has {rows} sample(s) with a target, and a study needs {MIN_ROWS} or more. Add rows."
    )


def _count_missing(cells: Cells) -> int:
    if isinstance(cells, Strings):
        return int(cells.counts[cells.among(MISSING_WORDS)].sum())
    return int(np.isnan(cells).sum())


def _with_columns(schema: Schema, cells: dict[str, Cells], roles: Roles, inference: Inference) -> Schema:
    """The schema with this table's columns. Those that it has already are kept as they are."""
    source, order_by, weight = inference.source, roles.order_by, roles.weight
    # A column that was empty or constant may have changed into a feature, so it is looked at again.
    stored = {column.name: column for column in schema.columns if column.why not in ("empty", "constant")}
    columns: list[Column] = []
    for name in source.names:
        if name == roles.target:
            position = len(columns)
        elif name in stored:
            columns.append(stored[name])
        elif why := roles.ignored.get(name):
            is_cased = name in inference.case_sensitive  # for the names of groups
            columns.append(Column(name=name, kind="ignored", why=why, case_sensitive=is_cased))
        else:
            column = inference.column(name, cells[name], roles.kinds.get(name))
            if not (column.why == "empty" and name.startswith(UNNAMED)):  # a margin, or a trailing separator
                columns.append(column)
    if all(column.kind == "ignored" for column in columns):
        reasons = "".join(f" {column.name!r} is {column.why}." for column in columns[:10])
        raise SweepsError(
            f"No column is left to predict {roles.target!r} from.{reasons} "
            f"Add features, or set {option('kinds')}."
        )
    stated = inference.options.model_dump(include=set(ReadingSpec.model_fields))
    update = {
        "columns": tuple(columns),
        "target_position": position,
        "has_header": source.has_header,
        "reading": ReadingSpec(**stated | source.settings),
    }
    if order_by and not schema.order_column:
        update["order_column"] = infer_order(order_by, cells[order_by], inference)
    if weight and not schema.weight_column:
        update["weight_column"] = inference.number(weight, cells[weight])[0]
    return schema.model_copy(update=update)


def _with_found_group(schema: Schema, name: str | None) -> Schema:
    group = Column(name=name or "", kind="ignored", why=GROUP)
    columns = tuple(group if column.name == name else column for column in schema.columns)
    if all(column.kind == "ignored" for column in columns):  # then it is all that there is to learn from
        return schema
    return schema.model_copy(update={"columns": columns, "found_group": name})


def _append_test_rows(table: Table, rows: Input, roles: Roles, training_groups: set[str]) -> Table:
    source = open_like(rows, table.schema)
    NameFinder(source.names).require(roles.target, "to score against")
    named = roles.group or table.schema.found_group, roles.weight
    group, weight = (name if name in source.names else None for name in named)
    roles = replace(roles, group=group, weight=weight, order_by=None)
    test, group_names = _read_rows(Inference(source, DataSpec()), roles, table.schema, is_test=True)
    warnings, count = list(test.warnings), len(test.y)
    if test.rows_without_target:
        warnings.append(f"Rows without a target are left out: {test.rows_without_target:,}.")
    if shared := len(group_names & training_groups):
        warnings.append(f"{shared:,} of the groups are also trained on, which flatters the test error.")
    weights = np.ones(count) if test.weights is None else test.weights
    groups = np.arange(count, dtype=np.int32) if test.groups is None else test.groups
    return replace(
        table,
        features=Features.concatenate([table.features, test.features]),
        y=np.append(table.y, test.y),
        weights=None if table.weights is None else np.append(table.weights, weights),
        groups=None if table.groups is None else np.append(table.groups, groups + table.groups.max() + 1),
        order=None if table.order is None else np.append(table.order, np.full(count, np.nan)),
        test_rows=count,
        warnings=(*table.warnings, *(f"In the test rows: {warning}" for warning in warnings)),
    )


def _apply_class_weights(table: Table, class_weight: Literal["balanced"] | dict[str, float] | None) -> Table:
    if class_weight is None:
        return table
    name, classes = option("class_weight"), table.schema.classes
    if not classes:
        raise SweepsError(
            f"{name} needs classes, and this is a regression. Remove it, or use {option('weight')}."
        )
    if isinstance(class_weight, str):
        return replace(table, balance_classes=True)
    weights = named_class_weights(class_weight, classes)
    return replace(table, weights=weights[table.y] * (1 if table.weights is None else table.weights))


def _canonical_bytes(values: NDArray[Any]) -> bytes:
    """Formats differ in the last digits of a float, so only those count that a float32 network sees."""
    if values.dtype == object:
        return json.dumps(values.tolist()).encode()
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            values = values.astype(np.float32) + np.float32(0)  # the sum makes -0 into 0
        values[np.isnan(values)] = np.nan  # NaN has many bit patterns
    return values.tobytes()
