"""Backpropagation against central differences, on the training code itself, in float64."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Layout
from nncore.initializers import initial_weights
from nncore.layers.activations import ACTIVATIONS
from nncore.losses import as_targets
from nncore.network import Network, add_bias_column
from nncore.recipe import Recipe
from nncore.training.penalties import Penalty

TOLERANCE = 1e-6
STEP = 1e-6
ROWS = 7


def gradient_errors(recipe: Recipe, layout: Layout, seed: int = 0) -> dict[str, float]:
    """‖backprop − numeric‖ / (‖backprop‖ + ‖numeric‖) for each learned array, on random rows."""
    rng = np.random.default_rng(seed)
    architecture = Architecture(recipe, layout)
    x = rng.normal(size=(ROWS, layout.columns))
    for column, levels in enumerate(layout.vocabularies, layout.numbers + layout.flags):
        x[:, column] = rng.integers(levels, size=ROWS)
    classes = max(layout.outputs, 2)
    y = rng.normal(size=ROWS) if layout.output == "identity" else rng.integers(classes, size=ROWS)
    weights = initial_weights(architecture, x, y, rng)[None]
    weights += rng.normal(0, 0.1, weights.shape)  # off the kinks of ReLU, L1 and the bin edges
    inputs, targets = add_bias_column(x).T[None], as_targets(y[None], layout, x.dtype)
    sample_weight = rng.dirichlet(np.ones(ROWS))[None, None]
    network = Network(architecture, weights, ROWS, rng)  # dropout keeps its mask until it is redrawn
    penalty = Penalty(architecture, weights, [ROWS])

    def loss() -> float:
        per_row = network.loss.per_row(network.forward(inputs.copy()), targets)
        return float((per_row * sample_weight).sum() + penalty.value()[0])

    loss()
    network.backward(targets, sample_weight)
    penalty.add_gradient(network.gradient)
    numeric = np.empty_like(weights)
    for index, value in enumerate(weights[0].copy()):
        weights[0, index] = value + STEP
        above = loss()
        weights[0, index] = value - STEP
        numeric[0, index] = (above - loss()) / (2 * STEP)
        weights[0, index] = value

    analytic, estimated = architecture.views(network.gradient), architecture.views(numeric)
    analytic.pop("centers", None)  # fixed, not learned
    if recipe.embedding == "piecewise":
        analytic.pop("basis", None)
    norm = np.linalg.norm
    pairs = ((name, gradient, estimated[name]) for name, gradient in analytic.items())
    return {name: float(norm(a - b) / (norm(a) + norm(b))) for name, a, b in pairs}


def standard_cases() -> Iterator[tuple[str, Recipe, Layout]]:
    """Named cases that cover every layer, activation, loss and penalty."""
    recipe, layout = Recipe(hidden=(5, 4), activation="tanh"), Layout(3, 1, output="softmax", outputs=3)
    categories = replace(layout, vocabularies=(4, 3))
    for name, activation in ACTIVATIONS.items():
        hidden = (5,) if activation.is_radial else recipe.hidden
        yield f"{name} activation", replace(recipe, hidden=hidden, activation=name), layout
    yield "skip path", replace(recipe, skip=True, feature_scale=True), categories
    yield "sigmoid output", recipe, Layout(3, output="sigmoid")
    yield "identity output", recipe, Layout(3)
    for name in ("absolute", "poisson"):
        yield f"{name} loss", replace(recipe, loss=name), Layout(3)
    yield "no hidden layer", replace(recipe, hidden=()), layout
    yield "L2 penalty", replace(recipe, lambda_=0.7), layout
    yield "L1 penalty", replace(recipe, lambda_=0.7, penalty="l1"), layout
    yield "penalty per weight", replace(recipe, lambda_=0.7, penalty_per_weight=True), layout
    yield "dropout, fixed mask", replace(recipe, dropout=0.3), layout
    yield "input dropout", replace(recipe, input_dropout=0.3), categories
    yield "feature scale", replace(recipe, feature_scale=True), layout
    yield "category embedding", recipe, categories
    small = replace(recipe, bins=4, waves=4, embedding_size=2)
    yield "periodic embedding", replace(small, embedding="periodic"), layout
    yield "piecewise embedding", replace(small, embedding="piecewise"), layout
    yield "all together", replace(small, embedding="periodic", feature_scale=True, dropout=0.2), categories
