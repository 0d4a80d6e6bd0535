"""What training costs, from its arithmetic alone, so that the estimate is the same on every machine.

The unit is a second on one core of the machine in docs/benchmarks.md, to which the constants were fitted.
"""

from math import prod

from nncore.architecture import Architecture
from nncore.arrays import MULTIPLY_ADD
from nncore.initializers import MAX_BINNING_ROWS
from nncore.layers.activations import ACTIVATIONS
from nncore.losses import REGRESSION_LOSSES
from nncore.training import radial
from nncore.training.batches import batch_shape
from nncore.training.optimizers import OPTIMIZERS

NANOSECOND = 1e-9
LAYER_CALLS = 20_000  # nanoseconds of Python overhead per layer and step, which a stack pays once


def training_seconds(
    architecture: Architecture, rows: int, stack: int = 1, epochs: int | None = None
) -> float:
    """The time to train one network of a stack on `rows` rows, by default for its recipe's epochs."""
    recipe, layout = architecture.recipe, architecture.layout
    if recipe.is_radial:
        drafts = min(recipe.epochs if epochs is None else epochs, radial.MAX_EPOCHS) - 1
        units, inputs = min(recipe.hidden[0], rows // 2), architecture.inputs * recipe.skip
        draft = _solving_cost(architecture, min(rows, radial.DRAFT_ROWS), min(units, radial.DRAFT_UNITS), 0)
        last = _solving_cost(architecture, min(rows, radial.MAX_ROWS), units, inputs)
        return NANOSECOND * (draft * drafts + 1.4 * last)
    steps, batch_rows = batch_shape(rows, recipe.batch_size)
    steps *= recipe.epochs if epochs is None else epochs
    moves = layout.image is not None and any((recipe.shift, recipe.zoom, recipe.rotation, recipe.mirror))
    augmentation = layout.numbers * (16 * bool(recipe.noise) + 30 * moves)
    step = batch_rows * (_row_cost(architecture) + augmentation) + 2.4 * architecture.size
    step += LAYER_CALLS * (2 + len(architecture.shapes)) / stack
    step, once = OPTIMIZERS[recipe.optimizer].add_cost(architecture, steps, step)
    if recipe.embedding == "piecewise":
        once += layout.numbers * (300_000 + min(rows, MAX_BINNING_ROWS) * (40 + 8 * layout.outputs))
    return NANOSECOND * (once + steps * step)


def prediction_seconds(architecture: Architecture, rows: int) -> float:
    return NANOSECOND * rows * _row_cost(architecture) * 0.4


def working_set_size(architecture: Architecture, rows: int) -> int:
    """How many values one network's step touches."""
    units = 3 * sum(architecture.recipe.hidden) + 3 * architecture.inputs + 2 * _basis_units(architecture)
    return 6 * architecture.size + units * batch_shape(rows, architecture.recipe.batch_size)[1]


def _row_cost(architecture: Architecture) -> float:
    """Nanoseconds for one row's forward and backward pass."""
    recipe = architecture.recipe
    products = 3 * MULTIPLY_ADD * sum(outputs * inputs for outputs, inputs in architecture.dense.values())
    units = sum(recipe.hidden) * ACTIVATIONS[recipe.activation].cost
    products += 3 * MULTIPLY_ADD * prod(architecture.shapes.get("centers", (0,)))
    basis = _basis_units(architecture) * (6.2 if recipe.embedding == "periodic" else 1.0)
    lookups = 100 * len(architecture.layout.vocabularies)
    inputs, outputs = 2.8 * architecture.inputs, 7 * architecture.layout.outputs
    return 90 + products + units + basis + lookups + inputs + outputs


def _solving_cost(architecture: Architecture, rows: int, units: int, skipped: int) -> float:
    """Nanoseconds for one epoch of a radial network, with `skipped` inputs on its skip path."""
    features, outputs = units + skipped, architecture.layout.outputs
    is_linear = architecture.loss is REGRESSION_LOSSES["squared"]
    products = units * (units + 2 * architecture.inputs) + features**2 * (0.5 if is_linear else 1.5)
    per_row = MULTIPLY_ADD * products + features * (12 if is_linear else 20 + 1.5 * outputs)
    return 3e6 + rows * per_row + 0.4 * features**3 + 8 * units * min(rows, radial.NEIGHBOUR_ROWS)


def _basis_units(architecture: Architecture) -> int:
    numbers, units, _ = architecture.shapes.get("basis", (0, 0, 0))
    return numbers * units
