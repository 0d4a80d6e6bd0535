"""Initial weights, and with them the bin edges of a piecewise-linear embedding."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from nncore.arrays import Array
from nncore.layers.activations import ACTIVATIONS
from nncore.losses import as_targets

if TYPE_CHECKING:  # a recipe checks its choices against this module's table
    from nncore.architecture import Architecture

MAX_BINNING_ROWS, MAX_QUANTILE_BINS = 20_000, 24
MAX_CANDIDATES, MIN_LEAF_ROWS = 255, 4  # of the splits in one column
MIN_GAIN_RATIO = 8.0  # a split must explain this many times what chance would

# The standard deviation of a weight, given the number of inputs to its unit.
INITIALIZERS: dict[str, Callable[[int], float]] = {
    "he": lambda inputs: (2 / inputs) ** 0.5,
    "xavier": lambda inputs: (1 / inputs) ** 0.5,
    "zeros": lambda inputs: 0.0,
    "large": lambda inputs: 10.0,
}


def initial_weights(architecture: Architecture, x: Array, y: Array, rng: np.random.Generator) -> Array:
    """One network's flat weights, (size,). Its training rows set the bins of a piecewise embedding."""
    recipe = architecture.recipe
    weights = np.zeros((1, architecture.size), x.dtype)
    parts = {name: view[0] for name, view in architecture.views(weights).items()}
    std = INITIALIZERS[ACTIVATIONS[recipe.activation].init if recipe.init == "auto" else recipe.init]
    for name, (outputs, inputs) in architecture.dense.items():
        parts[name][:, :-1] = rng.normal(0, std(max(inputs - 1, 1)), (outputs, inputs - 1))
    if "scale" in parts:
        parts["scale"][:] = 1
    if "categories" in parts:
        parts["categories"][:] = rng.normal(0, 0.1, parts["categories"].shape)
    if "projection" in parts:
        basis, projection = parts["basis"], parts["projection"]
        projection[:] = rng.normal(0, 0.5 * projection.shape[-1] ** -0.5, projection.shape)
        if recipe.embedding == "periodic":
            basis[..., 0] = rng.normal(0, 2 * np.pi * recipe.frequency, basis.shape[:2])
            basis[..., 1] = rng.uniform(-np.pi, np.pi, basis.shape[:2])
        else:
            rows = rng.permutation(len(x))[:MAX_BINNING_ROWS]
            targets = as_targets(y[rows], architecture.layout, x.dtype).T.copy()
            _init_piecewise(basis, x[rows], targets, recipe.targeted_bins)
    return np.asarray(weights[0])


def _init_piecewise(basis: Array, x: Array, targets: Array, targeted_fraction: float) -> None:
    for column, ramps in enumerate(basis):
        edges = bin_edges(x[:, column], targets, len(ramps), targeted_fraction)
        widths = np.maximum(np.diff(edges), 1e-5)
        ramps[: len(widths), 0] = 1 / widths
        ramps[: len(widths), 1] = -edges[:-1] / widths - 0.5


def bin_edges(x: Array, targets: Array, bins: int, targeted_fraction: float) -> Array:
    """At most bins + 1 rising edges for one column, given `targets` as (rows, outputs).

    Up to `targeted_fraction` of the bins go where a regression tree would split: a narrow bin across a split
    lets the network be as sharp there as the tree. The rest hold equal numbers of rows.
    """
    order = np.argsort(x)
    x = x[order]
    cuts = np.flatnonzero(np.diff(x)) + 1  # the rows at which a new value begins
    if len(cuts) < min(bins, MAX_QUANTILE_BINS):
        return np.unique(x)
    if len(cuts) > MAX_CANDIDATES:
        cuts = cuts[np.linspace(0, len(cuts) - 1, MAX_CANDIDATES).astype(int)]
    splits = _tree_splits(targets.take(order, axis=0), cuts, int(targeted_fraction * bins / 2))
    quantile_bins = min(MAX_QUANTILE_BINS, bins - 2 * len(splits))
    quantiles = np.linspace(0, len(x) - 1, quantile_bins + 1).astype(int)
    return np.unique(x[np.concatenate([splits - 1, splits, quantiles])])


def _tree_splits(targets: Array, cuts: Array, max_splits: int) -> Array:
    """The cuts that a regression tree on this column alone would make first."""
    bounds = np.array([0, *cuts, len(targets)])
    sums = np.cumsum([0 * targets[0], *np.add.reduceat(targets, bounds[:-1])], axis=0, dtype=np.float64)
    variance = np.vdot(targets, targets) / len(targets) - np.square(sums[-1] / len(targets)).sum()
    min_gain = MIN_GAIN_RATIO * variance / targets.shape[1] ** 0.5
    chosen, inner = np.array([0, len(cuts) + 1]), np.arange(1, len(cuts) + 1)  # indices into `bounds`
    for _ in range(max_splits):
        after = np.searchsorted(chosen, inner, side="right")
        low, high = chosen[after - 1], chosen[after]
        left, right = cuts - bounds[low], bounds[high] - cuts
        excess = sums[1:-1] - sums[low] - (sums[high] - sums[low]) * (left / (left + right))[:, None]
        gain = np.square(excess).sum(axis=1) * (1 / np.maximum(left, 1) + 1 / right)
        gain[np.minimum(left, right) < MIN_LEAF_ROWS] = 0
        if gain.max(initial=0) <= max(min_gain, 0):
            break
        chosen = np.insert(chosen, after[gain.argmax()], inner[gain.argmax()])
    return np.asarray(bounds[chosen[1:-1]])
