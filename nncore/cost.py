"""What training costs, from its arithmetic alone, so that the estimate is the same on every machine.

The unit is a second on one core of the machine in docs/benchmarks.md, to which the constants were fitted.
"""

from math import prod

from nncore.architecture import Architecture
from nncore.initializers import KNOT_ROWS
from nncore.training.batches import batching
from nncore.training.optimizers import Soap, turned_sides

NANOSECOND = 1e-9
MULTIPLY_ADD = 0.031
LAYER_CALLS = 20_000  # the interpreter's share of one layer's step, which a stack pays once


def training_seconds(
    architecture: Architecture, rows: int, stack: int = 1, epochs: int | None = None
) -> float:
    """For one network that trains on `rows` rows in a stack of `stack`, by default for its recipe's epochs."""
    recipe, layout = architecture.recipe, architecture.layout
    steps, slots = batching(rows, recipe.batch_size)
    steps *= recipe.epochs if epochs is None else epochs
    step = slots * (_row(architecture) + _augmenting(architecture)) + 2.4 * architecture.size
    step += LAYER_CALLS * (2 + len(architecture.shapes)) / stack
    once = 0.0
    if recipe.optimizer == "soap":
        for name, sides in turned_sides(architecture).items():
            shape = architecture.shapes[name]
            for size in sides.values():
                step += 2 * MULTIPLY_ADD * size * prod(shape)
                once += 120 * size**2 * prod(shape[:-2]) * (6 + steps / Soap.TURN_EVERY)
    if recipe.embedding == "piecewise":
        once += layout.numbers * (300_000 + min(rows, KNOT_ROWS) * (40 + 8 * layout.outputs))
    return NANOSECOND * (once + steps * step)


def prediction_seconds(architecture: Architecture, rows: int) -> float:
    return NANOSECOND * rows * _row(architecture) * 0.4


def working_set_size(architecture: Architecture, rows: int) -> int:
    """How many values one network's step touches."""
    units = 3 * sum(architecture.recipe.hidden) + 3 * architecture.inputs + 2 * _basis(architecture)
    return 6 * architecture.size + units * batching(rows, architecture.recipe.batch_size)[1]


def _row(architecture: Architecture) -> float:
    """Nanoseconds for one row's passes forward and back."""
    recipe = architecture.recipe
    products = 3 * MULTIPLY_ADD * sum(outputs * inputs for outputs, inputs in architecture.dense.values())
    units = sum(recipe.hidden) * (0.9 if "relu" in recipe.activation else 3.3)
    basis = _basis(architecture) * (6.2 if recipe.embedding == "periodic" else 1.0)
    lookups = 100 * len(architecture.layout.vocabularies)
    return (
        90 + products + units + basis + lookups + 2.8 * architecture.inputs + 7 * architecture.layout.outputs
    )


def _augmenting(architecture: Architecture) -> float:
    recipe, layout = architecture.recipe, architecture.layout
    moves = layout.image is not None and any((recipe.shift, recipe.zoom, recipe.rotation, recipe.mirror))
    return layout.numbers * (16 * bool(recipe.noise) + 30 * moves)


def _basis(architecture: Architecture) -> int:
    numbers, units, _ = architecture.shapes.get("lines", (0, 0, 0))
    return numbers * units
