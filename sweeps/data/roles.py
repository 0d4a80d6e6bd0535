"""The columns that a study gives a role: the target, the group, the order, the weight, and those ignored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns import identifiers
from sweeps.columns.categories import count_values, find_levels, level_codes
from sweeps.columns.cells import Cells, Strings, as_strings, per_row
from sweeps.columns.convert import parse
from sweeps.columns.inference import Inference
from sweeps.columns.schema import GROUP, WEIGHT, Column
from sweeps.config.spec import DataSpec, Kind
from sweeps.data.dataset import MISSING_LEVEL, Rows
from sweeps.errors import SweepsError, option, suggest
from sweeps.io.names import NameFinder, positions
from sweeps.io.source import Source


@dataclass(frozen=True)
class Roles:
    target: str
    group: str | None
    order_by: str | None
    weight: str | None
    kinds: dict[str, Kind]  # those that are not left to inference
    ignored: dict[str, str]  # with the reason


def assign_roles(data: DataSpec, source: Source) -> Roles:
    finder = NameFinder(source.names)

    def optional(typed: str | None, purpose: str) -> str | None:
        return None if typed is None else finder.require(typed, purpose)

    target = optional(data.target, "to predict") or _default_target(source)
    group = optional(data.group or None, "to group by")
    order_by = optional(data.order_by, "to order by")
    weight = optional(data.weight, "to weight by")
    stated = {finder.require(name, "to set the kind of"): kind for name, kind in data.kinds.items()}
    stated |= {finder.require(name, "to ignore"): "ignored" for name in data.ignore}
    if target in (group, order_by, weight) or stated.get(target) == "ignored":
        raise SweepsError(
            f"The target {target!r} cannot be ignored, or be the group, order or weight. Name another column."
        )
    if target in source.index_names:
        raise SweepsError(
            f"{target!r} is the table's stored index. To predict it, save it with reset_index()."
        )
    if target in stated:
        raise SweepsError(
            f"{option('kinds')} is for features, and {target!r} is the target. Use {option('task')} for it."
        )

    ignored = {name: "ignored on request" for name, kind in stated.items() if kind == "ignored"}
    reasons = {group: GROUP, weight: WEIGHT}
    for name, why in (dict.fromkeys(source.index_names, identifiers.ROW_INDEX) | reasons).items():
        if name is not None and name not in stated:
            ignored[name] = why
    kinds: dict[str, Kind] = {name: kind for name, kind in stated.items() if name not in ignored}
    if data.image_shape:
        pixels = [name for name in source.names if name != target and name not in ignored]
        _check_pixels(data.image_shape, len(pixels))
        kinds = dict.fromkeys(pixels, "number")
    return Roles(target, group, order_by, weight, kinds, ignored)


def _default_target(source: Source) -> str:
    """Arrays follow a convention: `y`, or else the last column. Other tables must be told."""
    names = [name for name in source.names if name not in source.index_names]
    if source.types and (not source.has_header or names == positions(len(names))):
        return "y" if "y" in names else names[-1]
    raise SweepsError(f"Name the column to predict with {option('target')}. {suggest('', source.names)}")


def _check_pixels(shape: tuple[int, ...], columns: int) -> None:
    if min(shape) < 1 or math.prod(shape) != columns:
        raise SweepsError(
            f"{option('image_shape', list(shape))} needs {math.prod(shape):,} pixel columns, "
            f"and the table has {columns:,} features. Correct the shape, or ignore the others."
        )


def find_group(columns: Sequence[Column], cells: Mapping[str, Cells], roles: Roles) -> str | None:
    """The identifier, such as `patient_id`, to group by if none is named. Of several, the coarsest."""
    found = {}
    for name, why in ((each.name, each.why) for each in columns if each.name not in roles.kinds):
        if identifiers.may_name_groups(name) and name != roles.weight:
            counts = count_values(as_strings(cells[name]))
            if identifiers.names_groups(name, counts, why == identifiers.IDENTIFIER):
                found[name] = len(counts)
    return min(found, key=found.__getitem__, default=None)


def read_groups(strings: Strings, case_sensitive: bool) -> tuple[NDArray[np.int32], set[str]]:
    """Each row's group number, and the groups' names. A row without a group is a group of its own."""
    levels = find_levels(count_values(strings), case_sensitive)
    groups = level_codes(strings, levels, case_sensitive)
    alone = groups == MISSING_LEVEL
    groups[alone] = len(levels) + np.arange(alone.sum())
    return groups, set(levels)


def infer_order(name: str, cells: Cells, inference: Inference) -> Column:
    column, values = inference.number(name, cells)
    if isinstance(cells, Strings) and np.isnan(values).any():
        dates, days = inference.date(name, cells)
        if np.isnan(days).sum() < np.isnan(values).sum():
            return dates.replace(utc=True)  # what came first does not depend on the zone
    return column


def read_order(column: Column, cells: Cells, row_numbers: Rows) -> NDArray[np.float64]:
    order = np.array(per_row(cells, parse(column, cells)))
    rule = f"To order by {column.name!r}, every row needs a date or a number"
    _require(np.isfinite(order), rule, cells, row_numbers)
    return order


def read_weights(column: Column, cells: Cells, row_numbers: Rows) -> NDArray[np.float64]:
    weights = np.array(per_row(cells, parse(column, cells)))
    rule = f"To weight by {column.name!r}, every row needs a number of at least 0"
    _require(np.isfinite(weights) & (weights >= 0), rule, cells, row_numbers)
    if not weights.any():
        raise SweepsError(f"Every weight in {column.name!r} is 0. Give some rows a positive weight.")
    return weights


def named_class_weights(class_weight: Mapping[str, float], classes: tuple[str, ...]) -> NDArray[np.float64]:
    name, weights = option("class_weight"), np.ones(len(classes))
    for label, weight in class_weight.items():
        if weight <= 0:
            raise SweepsError(f"{name} gives {label!r} the weight {weight}. Use a positive number.")
        weights[find_class(label, classes, name)] = weight
    return weights


def balanced_class_weights(y: Rows, weights: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """The weights that give every class of these rows the same total."""
    totals = np.bincount(y, weights, minlength=classes)
    even = totals.sum() / np.count_nonzero(totals)
    return np.asarray(even / np.where(totals > 0, totals, even))


def find_class(label: object, classes: tuple[str, ...], named_by: str) -> int:
    """The number of a class, in any spelling that a table's cell could have."""
    [code] = level_codes(as_strings(pa.chunked_array([[str(label)]])), classes, case_sensitive=False)
    if code < 0:
        raise SweepsError(f"{named_by} names {label!r}, which is no class. {suggest(str(label), classes)}")
    return int(code)


def _require(is_valid: NDArray[np.bool_], rule: str, cells: Cells, row_numbers: Rows) -> None:
    if len(rows := np.flatnonzero(~is_valid)[:1]):
        cell = as_strings(cells.take(rows)).cell(0)
        found = "nothing" if cell in ("", "nan") else repr(cell)
        raise SweepsError(f"{rule}, and row {row_numbers[rows[0]]} holds {found}. Mend or remove that row.")
