"""A study's whole space, its grid, and how many trials it has."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from sweeps.config.presets import RADIAL_KEYS, Preset
from sweeps.config.space import Choices, Dimension, Params, Space, conformed, is_radial, make_recipe
from sweeps.config.spec import Spec
from sweeps.errors import SweepsError
from sweeps.store.record import Setup, Trial

DEFAULT_TRIALS = 30
MAX_GRID_POINTS = 100_000


def fill_space(spec: Spec, preset: Preset) -> Space:
    """The user's space, with the preset's dimensions for the keys that it leaves out."""
    is_grid = spec.search.sampler == "grid"
    rest = preset.space | {key: Choices((value,)) for key, value in preset.typical.items() if is_grid}
    if "hidden" in spec.space:
        del rest["width"], rest["depth"]
    if not is_grid and not _allows_radial(spec.space) and isinstance(rest["activation"], Choices):
        rest["activation"] = Choices(
            tuple(each for each in rest["activation"].values if not is_radial({"activation": each}))
        )
    space = spec.space | {key: dimension for key, dimension in rest.items() if key not in spec.space}
    if is_grid:
        space = {key: Choices(_grid_values(key, dimension)) for key, dimension in space.items()}
        if grid_size(space) > MAX_GRID_POINTS:
            raise SweepsError(f"A grid may have {MAX_GRID_POINTS:,} points at most. List fewer values.")
    return space


def _allows_radial(written: Space) -> bool:
    """Not if the user asks for deeper networks, or fixes a hyperparameter that a radial network ignores."""
    fixed = {key for key, dimension in written.items() if not dimension.is_searched}
    depth = written.get("depth")
    has_one_layer = "hidden" not in written and (not depth or depth.nearest(1) == 1)
    return has_one_layer and fixed <= RADIAL_KEYS - {"epochs"}


def _grid_values(key: str, dimension: Dimension) -> tuple[object, ...]:
    if isinstance(dimension, Choices):
        return dimension.values
    low, high = dimension.low, dimension.high
    if not isinstance(low, int) or dimension.log or high - low > MAX_GRID_POINTS:
        raise SweepsError(f"A grid cannot cover the range of {key}. List its values, or use another sampler.")
    return tuple(range(low, high + 1))


def grid_size(space: Space) -> int:
    return prod(len(_grid_values(*item)) for item in space.items())


def next_grid_point(setup: Setup, index: int) -> Params:
    """For the trial of this index. It passes over the points that ran before the space was changed."""
    index -= setup.earlier_trials
    for done in setup.earlier_grid_points:
        index += done <= index
    return grid_point(setup.space, index)


def grid_points_among(space: Space, trials: Sequence[Trial]) -> tuple[int, ...]:
    """The indices of the grid's points that these trials ran, sorted."""
    found = set()
    for trial in trials:
        index, recipe = 0, {key: trial.values[key] for key in space}
        for key, dimension in space.items():
            values = _grid_values(key, dimension)
            index = index * len(values) + values.index(dimension.nearest(recipe[key]))
        if make_recipe(conformed(grid_point(space, index))) == replace(
            trial.recipe, seed=recipe.get("seed", 0)
        ):
            found.add(index)
    return tuple(sorted(found))


def grid_point(space: Space, index: int) -> Params:
    """The grid's `index`th point. The last key varies fastest."""
    point = {}
    for key, dimension in reversed(space.items()):
        values = _grid_values(key, dimension)
        index, choice = divmod(index, len(values))
        point[key] = values[choice]
    return dict(reversed(point.items()))


def trial_limit(setup: Setup, enqueued: int = 0) -> int | None:
    """The study's total of trials, or None if time alone ends it. Enqueued trials displace no grid point."""
    search = setup.spec.search
    if search.sampler == "grid":
        left = grid_size(setup.space) - len(setup.earlier_grid_points)
        return min(search.trials or 2 * MAX_GRID_POINTS, setup.earlier_trials + left + enqueued)
    if search.trials or search.time:
        return search.trials
    return DEFAULT_TRIALS if setup.searched else setup.earlier_trials + 1 + enqueued
