"""Read a study's rows into one typed table."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns.categories import level_codes, levels_of
from sweeps.columns.cells import Cells, Text, as_text, count_missing, keep_rows, read_columns
from sweeps.columns.convert import Converter
from sweeps.columns.inference import Inference
from sweeps.columns.schema import Column, Schema
from sweeps.columns.target import infer_target, read_target
from sweeps.config.spec import DataSpec, ReadingSpec
from sweeps.data.dataset import Features
from sweeps.data.new_rows import feature_decimals, match_names, open_like
from sweeps.data.roles import Roles, assign_roles, read_groups, read_order, read_weights
from sweeps.errors import SweepsError, option, suggest
from sweeps.io import builtin
from sweeps.io.names import UNNAMED, NameFinder, normalize_name
from sweeps.io.readers import Input, open_source
from sweeps.io.source import Request, Source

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
    rows_without_target: int = 0
    missing_in_ignored: tuple[int, ...] = ()  # for each ignored column
    warnings: tuple[str, ...] = ()

    @property
    def own_rows(self) -> int:
        """How many rows came from the table itself, and not from a test table."""
        return len(self.y) - self.test_rows

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes when a study would learn something else, and not with the file's format.

        Stored studies recognise their table by it, so what it hashes must never change.
        """
        ranks = None if self.order is None else np.unique(self.order, return_inverse=True)[1]
        arrays: list[Any] = [
            self.features.numbers,
            self.features.codes,
            self.y,
            self.weights,
            self.groups,
            ranks,
        ]
        if self.schema.text_names:
            arrays.append(self.features.texts)
        description = [
            self.schema.task,
            [label.casefold().removesuffix(".0") for label in self.schema.classes],
            [
                (normalize_name(column.name), column.kind, column.levels)
                for column in self.schema.used_columns
            ],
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
    table, group_names = _read_training_rows(data, source, roles, like)
    pa.default_memory_pool().release_unused()
    test = data.test if test_rows is None else test_rows
    if test is not None:
        try:
            table = _append_test_rows(table, test, roles, group_names)
        except SweepsError as error:
            raise SweepsError(f"In the test rows: {error}") from error
    return _apply_class_weights(table, data.class_weight)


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
            data = data.model_copy(
                update={"target": known.target, "task": data.task or known.task, "kinds": kinds}
            )
    request = Request(data, [*named, *data.ignore, *data.kinds])
    source = open_source(data.path if rows is None else rows, request)
    return data, match_names(source, like) if like else source


def _read_training_rows(
    data: DataSpec, source: Source, roles: Roles, like: Schema | None
) -> tuple[Table, Text | None]:
    """The table, and each row's group as it is written."""
    inference = Inference(source, data)
    # A column that was empty or constant may have changed into a feature, so it is looked at again.
    stored = (
        {each.name: each for each in like.columns if each.why not in ("empty", "constant")} if like else {}
    )
    kinds = roles.kinds | {name: column.kind for name, column in stored.items() if column.kind != "ignored"}
    strings = {roles.target, roles.group, *source.categorical}
    strings |= {name for name, kind in kinds.items() if kind != "number"}
    decimals = {name: column.decimal for name, column in stored.items() if column.kind == "number"}
    cells, row_numbers = read_columns(
        source,
        {name: None if name in strings else decimals.get(name, inference.decimal) for name in source.names},
    )
    _check_enough_rows(len(row_numbers))

    warnings = list(source.notes)
    target = as_text(cells.pop(roles.target))
    schema = like or infer_target(roles.target, target, data.task, inference)
    y, is_labelled = read_target(schema, target, Converter(row_numbers, warnings.append))
    labelled = keep_rows(cells, is_labelled)
    row_numbers = row_numbers[labelled]
    _check_enough_rows(len(labelled))

    group_names = as_text(cells[roles.group]) if roles.group else None
    order = weights = None
    if roles.order_by:
        order = read_order(roles.order_by, cells[roles.order_by], row_numbers, inference)
    if roles.weight:
        weights = read_weights(roles.weight, cells[roles.weight], row_numbers, inference)

    columns = _infer_columns(cells, roles, inference, stored)
    before_target = set(source.names[: source.names.index(roles.target)])
    schema = schema.model_copy(
        update={
            "columns": columns,
            "target_position": sum(column.name in before_target for column in columns),
            "has_header": source.has_header,
            "reading": ReadingSpec(**data.model_dump(include=set(ReadingSpec.model_fields))),
        }
    )
    missing = tuple(count_missing(cells.pop(column.name)) for column in columns if column.kind == "ignored")
    table = Table(
        schema=schema,
        features=Features(*Converter(row_numbers, warnings.append).features(schema, cells)),
        y=y[labelled],
        weights=weights,
        groups=None if group_names is None else read_groups(group_names),
        order=order,
        rows_without_target=len(y) - len(labelled),
        missing_in_ignored=missing,
        warnings=tuple(warnings),
    )
    return table, group_names


def _check_enough_rows(rows: int) -> None:
    if rows < MIN_ROWS:  # scikit-learn's estimator checks look for the word "sample"
        raise SweepsError(
            f"The table has {rows} sample(s) with a target, and a study needs {MIN_ROWS} or more. Add rows."
        )


def _infer_columns(
    cells: dict[str, Cells], roles: Roles, inference: Inference, stored: dict[str, Column]
) -> tuple[Column, ...]:
    columns = []
    for name in inference.source.names:
        if name in stored:
            columns.append(stored[name])
        elif name in roles.ignored:
            columns.append(Column(name=name, kind="ignored", why=roles.ignored[name]))
        elif name != roles.target:
            column = inference.column(name, cells[name], roles.kinds.get(name))
            if not (column.why == "empty" and name.startswith(UNNAMED)):  # a margin, or a trailing separator
                columns.append(column)
    if all(column.kind == "ignored" for column in columns):
        reasons = "".join(f" {column.name!r} is {column.why}." for column in columns[:10])
        raise SweepsError(
            f"No column is left to predict {roles.target!r} from.{reasons} "
            f"Add features, or set {option('kinds')}."
        )
    return tuple(columns)


def _append_test_rows(table: Table, rows: Input, roles: Roles, training_groups: Text | None) -> Table:
    """The table with more rows, which are read as its schema says."""
    schema, source = table.schema, open_like(rows, table.schema)
    NameFinder(source.names).require(schema.target, "to score against")
    strings = [name for name in source.names if name in (schema.target, roles.group, roles.weight)]
    inference = Inference(source, schema.reading)
    cells, row_numbers = read_columns(
        source, {**feature_decimals(schema, inference), **dict.fromkeys(strings)}
    )

    warnings = list(source.notes)
    converter = Converter(row_numbers, warnings.append, new_file=True, decimal=inference.file_decimal)
    y, is_labelled = read_target(schema, as_text(cells.pop(schema.target)), converter)
    if not is_labelled.any():
        raise SweepsError(f"No row has a value of {schema.target!r}. For such rows, use `sweeps predict`.")
    if not is_labelled.all():
        warnings.append(f"Rows without a target are left out: {(~is_labelled).sum():,}.")
    labelled = keep_rows(cells, is_labelled)
    converter = replace(converter, row_numbers=row_numbers[labelled])

    weights, groups = np.ones(len(labelled)), np.arange(len(labelled), dtype=np.int32)
    if roles.weight in cells:
        weights = read_weights(roles.weight, cells[roles.weight], converter.row_numbers, inference)
    if roles.group in cells and training_groups is not None:
        names = as_text(cells[roles.group])
        groups = read_groups(names)
        if shared := len(set(levels_of(names)).intersection(levels_of(training_groups))):
            warnings.append(f"{shared:,} of the groups are also trained on, which flatters the test error.")
    features: Any = zip(table.features, converter.features(schema, cells), strict=True)
    return replace(
        table,
        features=Features._make(np.concatenate(pair) for pair in features),
        y=np.append(table.y, y[labelled]),
        weights=None if table.weights is None else np.append(table.weights, weights),
        groups=None if table.groups is None else np.append(table.groups, groups + table.groups.max() + 1),
        order=None if table.order is None else np.append(table.order, np.full(len(labelled), np.nan)),
        test_rows=len(labelled),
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
    weights = np.ones(len(classes))
    for label, weight in class_weight.items():
        [code] = level_codes(Text.of(pa.array([label])), classes)
        if code < 0:
            raise SweepsError(f"{name} names {label!r}, which is no class. {suggest(label, classes)}")
        if weight <= 0:
            raise SweepsError(f"{name} gives {label!r} the weight {weight}. Use a positive number.")
        weights[code] = weight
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
