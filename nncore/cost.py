"""What training costs, from its arithmetic alone, so that the estimate is the same on every machine.

The unit is a second on one core of the reference machine in docs/benchmarks.md.
"""

from nncore.architecture import Architecture
from nncore.batches import batching

MULTIPLY_ADD = 2.6e-11
VALUE_PASS = 2.0e-10  # one elementwise operation on one value
LAYER_CALLS = 1.5e-5  # the interpreter's share of one layer's step, which a stack pays once
CACHED_VALUES = 400_000  # a stack larger than this gains nothing


def step_seconds(architecture: Architecture, rows: int, stack: int = 1) -> float:
    recipe, layout = architecture.recipe, architecture.layout
    matrices = architecture.dense.values()
    products = 3.0 * rows * architecture.size
    passes = 16.0 * architecture.size + rows * (8 * sum(recipe.hidden) + 6 * architecture.inputs)
    passes += rows * (25 * layout.outputs + 40 * layout.numbers * bool(recipe.noise))
    if architecture.embeds_numbers:
        passes += (
            rows
            * layout.numbers
            * architecture.shapes["lines"][1]
            * (25 if recipe.embedding == "periodic" else 6)
        )
    if layout.image and (recipe.shift or recipe.zoom or recipe.rotation or recipe.mirror):
        passes += 150 * rows * layout.numbers
    if recipe.optimizer == "soap":
        products += sum(3 * outputs * inputs**2 + 3 * inputs**3 for outputs, inputs in matrices)
    calls = LAYER_CALLS * (1 + len(architecture.shapes)) / stack
    return MULTIPLY_ADD * products + VALUE_PASS * passes + calls


def training_seconds(architecture: Architecture, rows: int, stack: int = 1) -> float:
    """For one network that trains on `rows` rows in a stack of `stack`."""
    steps, slots = batching(rows, architecture.recipe.batch_size)
    return architecture.recipe.epochs * steps * step_seconds(architecture, slots, stack)


def prediction_seconds(architecture: Architecture, rows: int) -> float:
    return 0.3 * rows * step_seconds(architecture, 2048) / 2048


def working_values(architecture: Architecture, rows: int) -> int:
    """How many values one network's step touches."""
    recipe = architecture.recipe
    units = 3 * sum(recipe.hidden) + 3 * architecture.inputs
    if architecture.embeds_numbers:
        units += 2 * architecture.layout.numbers * architecture.shapes["lines"][1]
    return 6 * architecture.size + units * batching(rows, recipe.batch_size)[1]


def best_stack(architecture: Architecture, rows: int) -> int:
    return max(1, CACHED_VALUES // working_values(architecture, rows))
