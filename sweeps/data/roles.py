"""The columns that a study gives a role: the target, the group, the order, the weight, and those ignored."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweeps.columns.categories import level_codes, levels_of
from sweeps.columns.cells import Cells, Numbers, Text, as_text
from sweeps.columns.inference import Inference
from sweeps.config.spec import DataSpec, Kind
from sweeps.data.dataset import MISSING_LEVEL, Rows
from sweeps.errors import SweepsError, option, suggest
from sweeps.io.names import NameFinder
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
    group = optional(data.group, "to group by")
    order_by = optional(data.order_by, "to order by")
    weight = optional(data.weight, "to weight by")
    stated = {finder.require(name, "to set the kind of"): kind for name, kind in data.kinds.items()}
    stated |= {finder.require(name, "to ignore"): "ignored" for name in data.ignore}
    if target in (group, order_by, weight) or stated.get(target) == "ignored":
        raise SweepsError(
            f"The target {target!r} cannot be ignored, or be the group, order or weight. Name another column."
        )
    if target in stated:
        raise SweepsError(
            f"{option('kinds')} is for features, and {target!r} is the target. Use {option('task')} for it."
        )

    ignored = {name: "ignored on request" for name, kind in stated.items() if kind == "ignored"}
    for name, why in ((group, "the group"), (weight, "the row weight")):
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
    if source.types and not source.has_header:
        return "y" if "y" in source.names else source.names[-1]
    raise SweepsError(f"Name the column to predict with {option('target')}. {suggest('', source.names)}")


def _check_pixels(shape: tuple[int, ...], columns: int) -> None:
    if min(shape) < 1 or math.prod(shape) != columns:
        raise SweepsError(
            f"{option('image_shape', list(shape))} needs {math.prod(shape):,} pixel columns, "
            f"and the table has {columns:,} features. Correct the shape, or ignore the others."
        )


def read_groups(text: Text) -> NDArray[np.int32]:
    """Group numbers. A row without a group is a group of its own."""
    levels = levels_of(text)
    groups = level_codes(text, levels)
    alone = groups == MISSING_LEVEL
    groups[alone] = len(levels) + np.arange(alone.sum())
    return groups


def read_order(name: str, cells: Cells, row_numbers: Rows, inference: Inference) -> NDArray[np.float64]:
    order = _row_values(cells, inference.number(name, cells)[1])
    if isinstance(cells, Text) and np.isnan(order).any():
        days = inference.date(name, cells)[1][cells.codes]
        order = min(order, days, key=lambda values: np.isnan(values).sum())
    _require(
        np.isfinite(order), f"To order by {name!r}, every row needs a date or a number", cells, row_numbers
    )
    return order


def read_weights(name: str, cells: Cells, row_numbers: Rows, inference: Inference) -> NDArray[np.float64]:
    weights = _row_values(cells, inference.number(name, cells)[1])
    is_valid = np.isfinite(weights) & (weights >= 0)
    _require(is_valid, f"To weight by {name!r}, every row needs a number of at least 0", cells, row_numbers)
    if not weights.any():
        raise SweepsError(f"Every weight in {name!r} is 0. Give some rows a positive weight.")
    return weights


def _row_values(cells: Cells, values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values.copy() if isinstance(cells, Numbers) else values[cells.codes]


def _require(is_valid: NDArray[np.bool_], rule: str, cells: Cells, row_numbers: Rows) -> None:
    if not is_valid.all():
        row = int(is_valid.argmin())
        cell = as_text(cells.take(np.array([row]))).cell(0)
        found = repr(cell[:60]) if cell else "nothing"
        raise SweepsError(f"{rule}, and row {row_numbers[row]} holds {found}. Mend or remove that row.")
