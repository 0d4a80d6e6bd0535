"""The [space] section: for each hyperparameter a range, a list of choices, or one fixed value."""

from dataclasses import fields
from math import isfinite
from typing import Any, NamedTuple, get_args

from nncore.activations import ACTIVATIONS
from nncore.recipe import Recipe
from sweeps.errors import SweepsError, suggest

MOST_UNITS, MOST_LAYERS = 8192, 64

# Both are written as in a study file, and so go to JSON and TOML as they are.
Space = dict[str, Any]
Params = dict[str, Any]


class Kind(NamedTuple):
    type: Any
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()


KINDS = {
    field.name.rstrip("_"): Kind(
        type(field.default),
        field.metadata.get("limits"),
        get_args(field.type) * isinstance(field.default, str),
    )
    for field in fields(Recipe)
} | {
    "activation": Kind(str, choices=tuple(ACTIVATIONS)),
    "width": Kind(int, (1, MOST_UNITS)),
    "depth": Kind(int, (0, MOST_LAYERS)),
}


def recipe_from(params: Params) -> Recipe:
    values: Params = {"lambda_" if key == "lambda" else key: value for key, value in params.items()}
    if "width" in values:
        values["hidden"] = [values.pop("width")] * values.pop("depth")
    values["hidden"] = tuple(values["hidden"])
    return Recipe(**values)


def is_range(dimension: Any) -> bool:
    return isinstance(dimension, dict)


def is_searched(dimension: Any) -> bool:
    return is_range(dimension) or len(dimension) > 1


def as_written(dimension: Any) -> Any:
    return dimension if is_searched(dimension) else dimension[0]


def nearest(dimension: Any, value: Any) -> Any:
    """The value that a dimension allows and that is closest to `value`."""
    if is_range(dimension):
        return min(max(value, dimension["low"]), dimension["high"])
    if isinstance(value, int | float):
        return min(dimension, key=lambda choice: abs(choice - value))
    return value if value in dimension else dimension[0]


def checked_space(written: dict[str, Any]) -> Space:
    """The space with every fixed value as a list of one choice, so that only two forms remain."""
    for key in written:
        if key not in KINDS:
            raise SweepsError(f"[space] has an unknown key {key!r}. {suggest(key, KINDS)}")
    if "hidden" in written and written.keys() & {"width", "depth"}:
        raise SweepsError("[space] sets both hidden and width or depth. Keep hidden, or the other two.")
    return {key: _checked_dimension(key, value) for key, value in written.items()}


def _checked_dimension(key: str, written: Any) -> Any:
    if is_range(written):
        return _checked_range(key, written)
    listed = isinstance(written, list | tuple)
    if key == "hidden":
        listed = listed and any(isinstance(item, list | tuple) for item in written)
    choices = [_checked_value(key, value) for value in (written if listed else [written])]
    if not choices:
        raise SweepsError(f"[space] {key} is an empty list. Give at least one choice.")
    return [choice for place, choice in enumerate(choices) if choice not in choices[:place]]


def _checked_range(key: str, written: dict[str, Any]) -> Any:
    if KINDS[key].limits is None:
        raise SweepsError(f"[space] {key} cannot be a range. Give one value or a list of choices.")
    if unknown := sorted(written.keys() - {"low", "high", "log"}):
        raise SweepsError(
            f"[space] {key} has an unknown key {unknown[0]!r}. {suggest(unknown[0], ['low', 'high', 'log'])}"
        )
    log = written.get("log", False)
    if not {"low", "high"} <= written.keys() or not isinstance(log, bool):
        raise SweepsError(
            f"[space] {key} must be written as {{ low = 1, high = 10, log = true }}; got {written}."
        )
    low, high = _checked_value(key, written["low"]), _checked_value(key, written["high"])
    if low > high:
        raise SweepsError(f"[space] {key} has low = {low:g} above high = {high:g}. Swap them.")
    if log and low <= 0:
        raise SweepsError(f"[space] {key} is on a log scale, so low must be above 0; got {low:g}.")
    return [low] if low == high else {"low": low, "high": high, "log": log}


def _checked_value(key: str, value: Any) -> Any:
    kind = KINDS[key]
    if key == "hidden":
        if not isinstance(value, list | tuple) or len(value) > MOST_LAYERS:
            raise SweepsError(
                f"[space] hidden must list up to {MOST_LAYERS} widths, as [128, 64]; got {value!r}."
            )
        return [_checked_value("width", width) for width in value]
    if kind.choices and value not in kind.choices:
        raise SweepsError(f"[space] {key} cannot be {value!r}. {suggest(str(value), kind.choices)}")
    if kind.type is bool and not isinstance(value, bool):
        raise SweepsError(f"[space] {key} must be true or false; got {value!r}.")
    if kind.limits:
        low, high = kind.limits
        is_number = isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)
        if not (is_number and low <= value <= high and kind.type(value) == value):
            noun = "a whole number" if kind.type is int else "a number"
            raise SweepsError(f"[space] {key} must be {noun} from {low:g} to {high:g}; got {value!r}.")
    return kind.type(value)
