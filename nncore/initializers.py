"""Starting weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from nncore.arrays import Array
from nncore.layers.activations import ACTIVATIONS
from nncore.layers.binning import bin_edges
from nncore.losses import as_targets

if TYPE_CHECKING:  # a recipe checks its choices against this module's table
    from nncore.architecture import Architecture

KNOT_ROWS = 20_000

# The standard deviation of a weight, given the number of inputs to its unit.
SPREADS: dict[str, Callable[[int], float]] = {
    "he": lambda inputs: (2 / inputs) ** 0.5,
    "xavier": lambda inputs: (1 / inputs) ** 0.5,
    "zeros": lambda inputs: 0.0,
    "large": lambda inputs: 10.0,
}


def initial_weights(architecture: Architecture, x: Array, y: Array, rng: np.random.Generator) -> Array:
    """One network's flat weights, (size,). Its training rows place the bins of a piecewise embedding."""
    recipe = architecture.recipe
    weights = np.zeros((1, architecture.size), x.dtype)
    parts = {name: view[0] for name, view in architecture.views(weights).items()}
    spread = SPREADS[ACTIVATIONS[recipe.activation].init if recipe.init == "auto" else recipe.init]
    for name, (outputs, inputs) in architecture.dense.items():
        parts[name][:, :-1] = rng.normal(0, spread(max(inputs - 1, 1)), (outputs, inputs - 1))
    if "scale" in parts:
        parts["scale"][:] = 1
    if "levels" in parts:
        parts["levels"][:] = rng.normal(0, 0.1, parts["levels"].shape)
    if "mix" in parts:
        parts["mix"][:] = rng.normal(0, 0.5 * parts["mix"].shape[-1] ** -0.5, parts["mix"].shape)
        if recipe.embedding == "periodic":
            _scatter_waves(parts["lines"], recipe.frequency, rng)
        else:
            rows = rng.permutation(len(x))[:KNOT_ROWS]
            targets = as_targets(y[rows], architecture.layout, x.dtype).T.copy()
            _place_ramps(parts["lines"], x[rows], targets, recipe.targeted_bins)
    return np.asarray(weights[0])


def _scatter_waves(lines: Array, frequency: float, rng: np.random.Generator) -> None:
    lines[..., 0] = rng.normal(0, 2 * np.pi * frequency, lines.shape[:2])
    lines[..., 1] = rng.uniform(-np.pi, np.pi, lines.shape[:2])


def _place_ramps(lines: Array, x: Array, targets: Array, targeted: float) -> None:
    for column, ramps in enumerate(lines):
        edges = bin_edges(x[:, column], targets, len(ramps), targeted)
        widths = np.maximum(np.diff(edges), 1e-5)
        ramps[: len(widths), 0] = 1 / widths
        ramps[: len(widths), 1] = -edges[:-1] / widths - 0.5
