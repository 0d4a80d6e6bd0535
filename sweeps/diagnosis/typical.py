"""What is usual for a recipe: the points towards which advice moves its settings."""

from itertools import pairwise
from math import sqrt

from nncore.recipe import Recipe
from sweeps.store.record import Setup

USUAL_RATES = {"sgd": 0.1, "momentum": 0.01}
ADAPTIVE_RATE = 0.01
ANNEALED_RATE_FACTOR = 2  # a schedule's rate is its peak, which is twice its mean
SLOW = 5  # times below the usual rate

# Where a penalty is felt but rarely hurts: lambda over the root of the rows, since many rows need less help.
FIRM_PENALTIES = {"l2": 0.1, "l1": 0.05}
FIRM_ADAPTIVE_DECAY = 1.0
LIGHT_LAMBDA = 0.1  # of a firm one
LIGHT_DROPOUT, FIRM_DROPOUT, HEAVY_DROPOUT = 0.1, 0.2, 0.5


def usual_rate(recipe: Recipe) -> float:
    rate = USUAL_RATES.get(recipe.optimizer, ADAPTIVE_RATE)
    return rate if recipe.schedule == "constant" else ANNEALED_RATE_FACTOR * rate


def is_slow(recipe: Recipe) -> bool:
    return SLOW * recipe.learning_rate <= usual_rate(recipe)


def firm_lambda(recipe: Recipe, setup: Setup) -> float:
    """Lambda is divided by the rows or the weights in a penalty, and by nothing in a decay."""
    if recipe.penalty == "decay" and recipe.optimizer not in USUAL_RATES:
        return FIRM_ADAPTIVE_DECAY
    strength = FIRM_PENALTIES["l1" if recipe.penalty == "l1" else "l2"] / sqrt(setup.train_rows)
    if recipe.penalty == "decay":  # under plain descent, it acts as an L2 penalty
        return strength
    return strength * (_weights(recipe, setup) if recipe.penalty_per_weight else setup.train_rows)


def is_regularised(recipe: Recipe, setup: Setup) -> bool:
    has_dropout = bool(recipe.hidden) and recipe.dropout >= LIGHT_DROPOUT
    return has_dropout or recipe.lambda_ >= LIGHT_LAMBDA * firm_lambda(recipe, setup)


def _weights(recipe: Recipe, setup: Setup) -> int:
    """Roughly: a column counts as one input, however it is encoded."""
    sizes = (len(setup.table.columns), *recipe.hidden, max(1, len(setup.table.classes) - 1))
    return sum(inputs * outputs for inputs, outputs in pairwise(sizes))
