"""The columns that a study names, matched to those that the table has."""

import math
from dataclasses import dataclass

from sweeps.columns.schema import Kind
from sweeps.config.spec import DataSpec
from sweeps.errors import SweepsError, suggest
from sweeps.io.names import NameFinder
from sweeps.io.source import Source


@dataclass(frozen=True)
class Roles:
    target: str
    group: str | None
    order_by: str | None
    weight: str | None
    kinds: dict[str, Kind]  # those that are not left to inference
    left_out: dict[str, str]  # with the reason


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
        raise SweepsError(f"`kinds` is for features, and {target!r} is the target. Use --task for it.")

    left_out = {name: "ignored on request" for name, kind in stated.items() if kind == "ignored"}
    for name, why in ((group, "the group"), (weight, "the row weight")):
        if name is not None and name not in stated:
            left_out[name] = why
    kinds: dict[str, Kind] = {name: kind for name, kind in stated.items() if name not in left_out}
    if data.image_shape:
        pixels = [name for name in source.names if name != target and name not in left_out]
        _check_pixels(data.image_shape, len(pixels))
        kinds = dict.fromkeys(pixels, "number")
    return Roles(target, group, order_by, weight, kinds, left_out)


def _default_target(source: Source) -> str:
    """Arrays follow a convention: `y`, or else the last column. Other tables must be told."""
    if source.types and not source.has_header:
        return "y" if "y" in source.names else source.names[-1]
    raise SweepsError(f"Name the column to predict with --target. {suggest('', source.names)}")


def _check_pixels(shape: tuple[int, ...], columns: int) -> None:
    if min(shape) < 1 or math.prod(shape) != columns:
        raise SweepsError(
            f"image_shape = {list(shape)} needs {math.prod(shape):,} pixel columns, and the table has "
            f"{columns:,} features. Correct the shape, or ignore the other columns."
        )
