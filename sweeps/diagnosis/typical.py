"""The usual values of hyperparameters, towards which advice moves a recipe."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from math import ceil, sqrt

from nncore.recipe import Recipe
from nncore.training.batches import batch_shape
from nncore.training.optimizers import OPTIMIZERS, SCHEDULES
from nncore.training.radial import STRENGTH_FACTOR
from sweeps.formatting import round_significant
from sweeps.store.record import Setup

MIN_STEPS = 50  # fewer are too few to train any network
SLOW_FACTOR = 5  # a rate this many times below the usual one is slow
# Penalties that have an effect but rarely hurt, before they are scaled to the number of rows.
USUAL_L2, USUAL_L1, USUAL_ADAPTIVE_DECAY = 0.1, 0.05, 1.0
LIGHT_LAMBDA = 0.1  # of the usual one
LIGHT_DROPOUT, USUAL_DROPOUT, HEAVY_DROPOUT = 0.1, 0.2, 0.5


def usual_rate(recipe: Recipe) -> float:
    """The peak at which the schedule's mean is about the optimizer's usual rate."""
    peak_over_mean = 1 / _cumulative_rates(SCHEDULES[recipe.schedule])[-1]
    return round_significant(peak_over_mean, 1) * OPTIMIZERS[recipe.optimizer].usual_rate


def late_start(recipe: Recipe) -> float:
    """The fraction of training after which 30% of the summed learning rate is left.

    Progress is judged from there, since an annealed curve ends flat whether or not there was more to learn.
    """
    sums = _cumulative_rates(SCHEDULES[recipe.schedule])
    return round(sum(each < 0.7 * sums[-1] for each in sums) / len(sums), 1)


@cache
def _cumulative_rates(schedule: Callable[[float], float], steps: int = 200) -> list[float]:
    return list(accumulate(schedule((step + 0.5) / steps) / steps for step in range(steps)))


def is_slow(recipe: Recipe) -> bool:
    return SLOW_FACTOR * recipe.learning_rate <= usual_rate(recipe)


def min_epochs(recipe: Recipe, setup: Setup) -> int:
    return ceil(MIN_STEPS / batch_shape(setup.train_rows, recipe.batch_size)[0])


def usual_lambda(recipe: Recipe, setup: Setup) -> float:
    """A moderate `lambda`. A penalty divides it by the number of rows or weights, and a decay does not."""
    if recipe.is_radial:
        return 1 / STRENGTH_FACTOR
    if recipe.penalty == "decay" and OPTIMIZERS[recipe.optimizer].is_adaptive:
        return USUAL_ADAPTIVE_DECAY
    strength = (USUAL_L1 if recipe.penalty == "l1" else USUAL_L2) / sqrt(setup.train_rows)
    if recipe.penalty == "decay":  # under plain descent, it acts as an L2 penalty
        return strength
    sizes = (len(setup.table.columns), *recipe.hidden, max(1, len(setup.table.classes) - 1))
    weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))  # roughly: one input a column
    return strength * (weights if recipe.penalty_per_weight else setup.train_rows)


def is_regularised(recipe: Recipe, setup: Setup) -> bool:
    has_dropout = bool(recipe.hidden) and recipe.dropout >= LIGHT_DROPOUT
    return has_dropout or recipe.lambda_ >= LIGHT_LAMBDA * usual_lambda(recipe, setup)
