"""Search spaces: for each hyperparameter a range, a list of choices, or one fixed value."""

from dataclasses import asdict, dataclass
from math import log
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from nncore import recipe
from nncore.layers.activations import ACTIVATIONS
from nncore.recipe import Recipe
from nncore.training.radial import MAX_EPOCHS as MAX_RADIAL_EPOCHS
from sweeps.errors import SweepsError, suggest

# Hyperparameters by their keys in a study file, with values that go to JSON and TOML as they are.
Params = dict[str, Any]

LAYER_KEYS = ("hidden", "width", "depth")
DOMAINS = {name.rstrip("_"): domain for name, domain in recipe.DOMAINS.items()}
DOMAINS |= {"width": recipe.WIDTH, "depth": recipe.DEPTH}


@dataclass(frozen=True)
class Range:
    """Every number from `low` to `high`, or every whole number if those are whole."""

    low: Any
    high: Any
    log: bool = False
    is_searched = True

    def nearest(self, value: float) -> Any:
        return min(max(value, self.low), self.high)

    def position(self, value: float) -> float:
        """From 0 at the bottom of the range to 1 at its top."""
        scale, value = log if self.log else float, self.nearest(value)
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def to_toml(self) -> Any:
        return asdict(self)


@dataclass(frozen=True)
class Choices:
    """A list of values. A fixed value is a list of one."""

    values: tuple[Any, ...]

    @property
    def is_searched(self) -> bool:
        return len(self.values) > 1

    @property
    def low(self) -> Any:
        return min(self.values)

    @property
    def high(self) -> Any:
        return max(self.values)

    def nearest(self, value: Any) -> Any:
        """The closest number. Any other value that is not listed gives the first choice."""
        if isinstance(value, int | float):
            return min(self.values, key=lambda choice: abs(choice - value))
        return value if value in self.values else self.values[0]

    def position(self, value: float) -> float:
        """From 0 for the least choice to 1 for the greatest."""
        return float(sum(choice < value for choice in self.values) / (len(self.values) - 1))

    def to_toml(self) -> Any:
        return list(self.values) if self.is_searched else self.values[0]


Dimension = Range | Choices
Space = dict[str, Dimension]


def make_recipe(params: Params) -> Recipe:
    values: Params = {"lambda_" if key == "lambda" else key: value for key, value in params.items()}
    if "width" in values:
        values.setdefault("hidden", [values.pop("width")] * values.pop("depth"))
    return Recipe(**values)


def is_radial(params: Params) -> bool:
    return ACTIVATIONS[params.get("activation", "relu")].is_radial


def conformed(params: Params) -> Params:
    """The recipe as it will run: a radial network has one hidden layer and few epochs."""
    if not is_radial(params):
        return params
    layers = {"depth": 1, "hidden": params.get("hidden", [])[:1] or [params.get("width", 64)]}
    changes = layers | {"epochs": min(params["epochs"], MAX_RADIAL_EPOCHS)}
    return params | {key: value for key, value in changes.items() if key in params}


def recipe_params(recipe: Recipe) -> Params:
    """Every field of a recipe, by its key in a study file."""
    return {name.rstrip("_"): value for name, value in asdict(recipe).items()} | {"hidden": [*recipe.hidden]}


def fixed_space(params: Params) -> Space:
    return {key: Choices((value,)) for key, value in params.items()}


def with_changes(params: Params, changes: Params) -> Params:
    """The recipe with some values changed. The layers may be given one way in each."""
    if "hidden" in changes:
        params = {key: value for key, value in params.items() if key not in LAYER_KEYS}
    elif changes.keys() & LAYER_KEYS and "hidden" in params:
        layers = {"width": max(params["hidden"], default=64), "depth": len(params["hidden"])}
        params = {key: value for key, value in params.items() if key != "hidden"} | layers
    return params | changes


def nearest_point(space: Space, wanted: Params) -> Params:
    """The point of the space that is nearest to `wanted`, which may come from another space."""
    if "width" in wanted and "depth" in wanted:
        wanted = {"hidden": [wanted["width"]] * wanted["depth"]} | wanted
    first = {key: each.low if isinstance(each, Range) else each.values[0] for key, each in space.items()}
    return {key: dimension.nearest((first | wanted)[key]) for key, dimension in space.items()}


def parse_space(written: Any) -> Space:
    """Validates a space as it is written in a study file."""
    if not isinstance(written, dict):
        raise SweepsError(f"[space] must map hyperparameters to their values; got {written!r}.")
    for key in written:
        if key not in DOMAINS:
            raise SweepsError(f"[space] has an unknown key {key!r}. {suggest(str(key), DOMAINS)}")
    if "hidden" in written and written.keys() & {"width", "depth"}:
        raise SweepsError("[space] sets both hidden and width or depth. Keep hidden, or the other two.")
    return _parse_dimensions(written)


def _parse_dimensions(written: dict[str, Any]) -> Space:
    return {key: _parse_dimension(key, value) for key, value in written.items()}


def parse_params(written: Params) -> Params:
    """Validates one value for each of some hyperparameters."""
    parse_space({key: [value] for key, value in written.items()})
    return {key: _parse_value(key, value) for key, value in written.items()}


def dump_space(space: Space) -> dict[str, Any]:
    return {key: dimension.to_toml() for key, dimension in space.items()}


SpaceField = Annotated[Space, PlainValidator(parse_space), PlainSerializer(dump_space)]
# Its keys come from several spaces, so it may have both hidden and width.
EarlierSpace = Annotated[Space, PlainValidator(_parse_dimensions), PlainSerializer(dump_space)]


def _parse_dimension(key: str, written: Any) -> Dimension:
    if isinstance(written, Dimension):
        return written
    if isinstance(written, dict):
        return _parse_range(key, written)
    is_list = isinstance(written, list | tuple)
    if key == "hidden":  # one network is a list already
        is_list = is_list and any(isinstance(item, list | tuple) for item in written)
    values = [_parse_value(key, value) for value in (written if is_list else [written])]
    if not values:
        raise SweepsError(f"[space] {key} is an empty list. Give at least one choice.")
    return Choices(tuple(value for index, value in enumerate(values) if value not in values[:index]))


def _parse_range(key: str, written: dict[str, Any]) -> Dimension:
    if DOMAINS[key].limits is None:
        raise SweepsError(f"[space] {key} cannot be a range. Give one value or a list of choices.")
    if unknown := sorted(written.keys() - {"low", "high", "log"}):
        remedy = suggest(unknown[0], ["low", "high", "log"])
        raise SweepsError(f"[space] {key} has an unknown key {unknown[0]!r}. {remedy}")
    is_log = written.get("log", False)
    if not {"low", "high"} <= written.keys() or not isinstance(is_log, bool):
        example = "{ low = 1, high = 10, log = true }"
        raise SweepsError(f"[space] {key} must be written as {example}; got {written}.")
    low, high = _parse_value(key, written["low"]), _parse_value(key, written["high"])
    if low > high:
        raise SweepsError(f"[space] {key} has low = {low:g} above high = {high:g}. Swap them.")
    if is_log and low <= 0:
        raise SweepsError(f"[space] {key} is on a log scale, so low must be above 0; got {low:g}.")
    return Choices((low,)) if low == high else Range(low, high, is_log)


def _parse_value(key: str, value: Any) -> Any:
    domain = DOMAINS[key]
    if domain.type is str and str(value) not in domain.choices:
        raise SweepsError(f"[space] {key} cannot be {value!r}. {suggest(str(value), domain.choices)}")
    try:
        value = domain.validate(key, value)
    except ValueError as error:
        raise SweepsError(f"[space] {error}") from None
    return list(value) if isinstance(value, tuple) else value
