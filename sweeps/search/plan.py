"""A study's space, filled in by its preset for the table at hand."""

from math import prod
from typing import Any

from sweeps.errors import SweepsError
from sweeps.spec.presets import Preset
from sweeps.spec.space import KINDS, Params, Space, is_range, is_searched, nearest
from sweeps.spec.study import Spec

DEFAULT_TRIALS = 30
MOST_GRID_POINTS = 100_000


def filled_space(spec: Spec, preset: Preset) -> Space:
    rest = dict(preset.space)
    if spec.search.sampler == "grid":
        rest |= {key: [value] for key, value in preset.typical.items()}
    if "hidden" in spec.space:
        del rest["width"], rest["depth"]
    space = spec.space | {key: dimension for key, dimension in rest.items() if key not in spec.space}
    if spec.search.sampler == "grid":
        space = {key: _grid_axis(key, dimension) for key, dimension in space.items()}
        if grid_size(space) > MOST_GRID_POINTS:
            raise SweepsError(f"A grid may have {MOST_GRID_POINTS:,} points at most. List fewer values.")
    return space


def _grid_axis(key: str, dimension: Any) -> Any:
    if not is_range(dimension):
        return dimension
    if (
        KINDS[key].type is not int
        or dimension["log"]
        or dimension["high"] - dimension["low"] > MOST_GRID_POINTS
    ):
        raise SweepsError(f"A grid cannot cover the range of {key}. List its values, or use another sampler.")
    return list(range(dimension["low"], dimension["high"] + 1))


def grid_size(space: Space) -> int:
    return prod(map(len, space.values()))


def grid_point(space: Space, number: int) -> Params:
    """The last key varies fastest."""
    point = {}
    for key, choices in reversed(space.items()):
        number, place = divmod(number, len(choices))
        point[key] = choices[place]
    return dict(reversed(point.items()))


def within(space: Space, wanted: Params) -> Params:
    """The point of the space that is nearest to a recipe from elsewhere."""
    if "width" in wanted and "depth" in wanted:
        wanted = {"hidden": [wanted["width"]] * wanted["depth"]} | wanted
    return {
        key: nearest(dimension, wanted.get(key, dimension["low"] if is_range(dimension) else dimension[0]))
        for key, dimension in space.items()
    }


def trial_limit(spec: Spec, space: Space) -> int | None:
    """The study's total of trials, or None if time alone ends it."""
    search = spec.search
    if search.sampler == "grid":
        return min(search.trials or MOST_GRID_POINTS, grid_size(space))
    if search.trials or search.time:
        return search.trials
    return DEFAULT_TRIALS if any(map(is_searched, space.values())) else 1
