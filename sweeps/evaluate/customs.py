"""What is usual for a recipe: the points towards which advice moves its rate and its lambda."""

from itertools import pairwise

from nncore.recipe import Recipe
from sweeps.evaluate.record import Setup

USUAL_RATES = {"sgd": 0.1, "momentum": 0.01}
ADAPTIVE_RATE = 0.01
ANNEALED_RATE_FACTOR = 2  # a schedule's rate is its peak, which is twice its mean
SLOW = 5  # times below the usual rate

# The factor on each weight (or on its sign) in the gradient, at which a penalty is felt but rarely hurts.
FIRM_STRENGTHS = {"l2": 0.01, "l1": 0.002}
FIRM_ADAPTIVE_DECAY = 1.0


def usual_rate(recipe: Recipe) -> float:
    rate = USUAL_RATES.get(recipe.optimizer, ADAPTIVE_RATE)
    return rate if recipe.schedule == "constant" else ANNEALED_RATE_FACTOR * rate


def is_slow(recipe: Recipe) -> bool:
    return SLOW * recipe.learning_rate <= usual_rate(recipe)


def firm_lambda(recipe: Recipe, setup: Setup) -> float:
    """Lambda is divided by the rows or the weights in a penalty, and by nothing in a decay."""
    if recipe.penalty == "decay":  # under plain descent, it is the same as an L2 penalty
        return FIRM_STRENGTHS["l2"] if recipe.optimizer in USUAL_RATES else FIRM_ADAPTIVE_DECAY
    count = _weights(recipe, setup) if recipe.penalty_per_weight else setup.train_rows
    return FIRM_STRENGTHS[recipe.penalty] * count


def _weights(recipe: Recipe, setup: Setup) -> int:
    """Roughly: a column counts as one input, however it is encoded."""
    sizes = (len(setup.table.columns), *recipe.hidden, max(1, len(setup.table.classes) - 1))
    return sum(inputs * outputs for inputs, outputs in pairwise(sizes))
