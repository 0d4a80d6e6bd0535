"""Read a study's rows into one typed table."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns.cells import Cells, Numbers, Text, as_text, keep_rows, read_all
from sweeps.columns.convert import Converter
from sweeps.columns.inference import Inference
from sweeps.columns.numbers import MISSING_WORDS
from sweeps.columns.schema import Column, Schema
from sweeps.columns.target import describe_target, read_answers
from sweeps.config.spec import DataSpec, ReadingSpec
from sweeps.data import design
from sweeps.data.dataset import Features
from sweeps.data.fingerprint import fingerprint
from sweeps.data.roles import Roles, assign_roles
from sweeps.data.supplied import SuppliedRows, read_supplied_rows
from sweeps.errors import SweepsError
from sweeps.io import builtin, limits
from sweeps.io.frames import open_columns
from sweeps.io.names import UNNAMED, NameFinder
from sweeps.io.readers import open_source
from sweeps.io.source import Request, Source


@dataclass(frozen=True)
class Table:
    """Every labelled row. Supplied test rows come last."""

    schema: Schema
    features: Features
    y: NDArray[Any]  # class numbers, or float64 values
    weights: NDArray[np.float64] | None = None  # row weight times any named class weight
    groups: NDArray[np.int32] | None = None
    order: NDArray[np.float64] | None = None  # NaN in supplied test rows
    supplied_test_rows: int = 0
    balance_classes: bool = False  # left to the split, so that test rows have no say
    rows_without_target: int = 0
    missing_in_ignored: tuple[int, ...] = ()  # for each ignored column
    warnings: tuple[str, ...] = ()

    @property
    def own_rows(self) -> int:
        """How many rows came from the table itself, and not from a test file."""
        return len(self.y) - self.supplied_test_rows

    @cached_property
    def fingerprint(self) -> str:
        ranks = None if self.order is None else np.unique(self.order, return_inverse=True)[1]
        arrays = [*self.features, self.y, self.weights, self.groups, ranks]
        return fingerprint(self.schema, arrays, [self.supplied_test_rows, self.balance_classes])


def read_table(
    data: DataSpec, rows: pd.DataFrame | NDArray[Any] | None = None, test_rows: pd.DataFrame | None = None
) -> Table:
    """Read `rows`, or else `data.path`; then append `test_rows`, or else the file `data.test`."""
    data, source = _open(data, rows)
    roles = assign_roles(data, source)
    table, group_names = _read_training_rows(data, source, roles)
    pa.default_memory_pool().release_unused()
    test = Path(data.test).expanduser() if test_rows is None and data.test else test_rows
    if test is not None:
        table = _with_test_rows(table, read_supplied_rows(test, table.schema, roles, group_names))
    return _with_class_weights(table, data.class_weight)


def _open(data: DataSpec, rows: pd.DataFrame | NDArray[Any] | None) -> tuple[DataSpec, Source]:
    named = [name for name in (data.target, data.group, data.order_by, data.weight) if name]
    request = Request(data, [*named, *data.ignore, *data.kinds])
    if rows is not None:
        return data, open_source(rows, request)
    if data.path is None:
        raise SweepsError('No table is named. Set `path` in [data], such as path = "builtin:digits".')
    if not data.path.startswith(builtin.PREFIX):
        return data, open_source(Path(data.path).expanduser(), request)

    known = builtin.find_builtin(data.path)
    columns = known.columns()
    source = open_columns(list(columns), [pa.array(column) for column in columns.values()])
    if data.target is not None and NameFinder(source.names).get(data.target) != known.target:
        return data, source
    # Stating the kinds keeps the pixels that are blank in every digit.
    kinds = {name: "number" for name in columns if name not in (known.target, *named)} | data.kinds
    return data.model_copy(
        update={"target": known.target, "task": data.task or known.task, "kinds": kinds}
    ), source


def _read_training_rows(data: DataSpec, source: Source, roles: Roles) -> tuple[Table, Text | None]:
    inference = Inference(source, data)
    spelled = {roles.target, roles.group, *source.categorical}
    spelled |= {name for name, kind in roles.kinds.items() if kind != "number"}
    cells, row_numbers = read_all(
        source, {name: None if name in spelled else inference.decimal for name in source.names}
    )
    limits.check_enough_rows(len(row_numbers))

    warnings = list(source.notes)
    target = as_text(cells.pop(roles.target))
    schema = describe_target(roles.target, target, data.task, inference)
    y, known = read_answers(schema, target, Converter(row_numbers, warnings.append))
    labelled = keep_rows(cells, known)
    row_numbers = row_numbers[labelled]
    limits.check_enough_rows(len(labelled))

    group_names = as_text(cells[roles.group]) if roles.group else None
    order = weights = None
    if roles.order_by:
        order = design.read_order(roles.order_by, cells[roles.order_by], row_numbers, inference)
    if roles.weight:
        weights = design.read_weights(roles.weight, cells[roles.weight], row_numbers, inference)

    columns = _infer_columns(cells, roles, inference)
    before_target = set(source.names[: source.names.index(roles.target)])
    schema = schema.model_copy(
        update={
            "columns": columns,
            "target_position": sum(column.name in before_target for column in columns),
            "has_header": source.has_header,
            "reading": ReadingSpec(**data.model_dump(include=set(ReadingSpec.model_fields))),
        }
    )
    missing = tuple(_missing(cells.pop(column.name)) for column in columns if column.kind == "ignored")
    table = Table(
        schema=schema,
        features=Converter(row_numbers, warnings.append).features(schema, cells),
        y=y[labelled],
        weights=weights,
        groups=None if group_names is None else design.read_groups(group_names),
        order=order,
        rows_without_target=len(known) - len(labelled),
        missing_in_ignored=missing,
        warnings=tuple(warnings),
    )
    return table, group_names


def _infer_columns(cells: dict[str, Cells], roles: Roles, inference: Inference) -> tuple[Column, ...]:
    columns = []
    for name in inference.source.names:
        if name in roles.left_out:
            columns.append(Column(name=name, kind="ignored", why=roles.left_out[name]))
        elif name != roles.target:
            column = inference.column(name, cells[name], roles.kinds.get(name))
            if not (column.why == "empty" and name.startswith(UNNAMED)):  # a margin, or a trailing separator
                columns.append(column)
    if all(column.kind == "ignored" for column in columns):
        reasons = "".join(f" {column.name!r} is {column.why}." for column in columns[:10])
        raise SweepsError(
            f"No column is left to predict {roles.target!r} from.{reasons} "
            "Add features, or set `kinds` in [data]."
        )
    return tuple(columns)


def _missing(cells: Cells) -> int:
    if isinstance(cells, Numbers):
        return int(np.isnan(cells.values).sum())
    return int(cells.counts[cells.among(MISSING_WORDS)].sum())


def _with_test_rows(table: Table, test: SuppliedRows) -> Table:
    groups, weights, order = table.groups, table.weights, table.order
    if groups is not None:
        groups = np.concatenate([groups, test.groups + groups.max() + 1])
    if weights is not None:
        weights = np.concatenate([weights, test.weights])
    if order is not None:
        order = np.concatenate([order, np.full(len(test.y), np.nan)])
    return replace(
        table,
        features=Features(
            np.concatenate([table.features.numbers, test.features.numbers]),
            np.concatenate([table.features.codes, test.features.codes]),
        ),
        y=np.concatenate([table.y, test.y]),
        weights=weights,
        groups=groups,
        order=order,
        supplied_test_rows=len(test.y),
        warnings=(*table.warnings, *test.warnings),
    )


def _with_class_weights(table: Table, class_weight: Literal["balanced"] | dict[str, float] | None) -> Table:
    if class_weight is None:
        return table
    if table.schema.task == "regression":
        raise SweepsError(
            "`class_weight` needs classes, and this is a regression. Remove it, or use `weight`."
        )
    if isinstance(class_weight, str):
        return replace(table, balance_classes=True)
    weights = design.named_class_weights(table.schema, class_weight)[table.y]
    return replace(table, weights=weights if table.weights is None else weights * table.weights)
