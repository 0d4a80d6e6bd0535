"""Training a radial basis function network, which is smoother than a small table can teach an MLP to be.

Each centre is the mean of a few neighbouring rows, so a network holds no row itself. The output layer is
solved for, under the penalty that makes the network approximate a Gaussian process (Nyström's method).
After each epoch the inputs are rescaled by how much the outputs depend on them, as in recursive feature
machines (Radhakrishnan et al. 2024).
"""

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array
from nncore.layers.activations import ACTIVATIONS
from nncore.layers.blocks import Distance, distances_from
from nncore.losses import as_targets
from nncore.network import add_bias_column
from nncore.training.batches import Examples
from nncore.training.evidence import UNITS, BayesianLayer, inverse_cholesky

MAX_EPOCHS = 6  # by then the scales have settled
MAX_ROWS = 50_000
DRAFT_ROWS, DRAFT_UNITS = 5000, 160  # in all epochs but the last, which only find the scales
DRAFT_ROUNDS, ROUNDS = 3, 6  # of solving and setting the penalties
ROWS_PER_CENTER, NEIGHBOUR_ROWS = 4, 4000
SENSITIVITY_ROWS, SENSITIVITY_OUTPUTS = 1500, 8
RATE_FACTOR = 25.0  # a scale is its input's sensitivity to the power of this times the learning rate
STRENGTH_FACTOR = 5.0  # the last penalties are this times λ times those that the evidence chose
JITTER = 1e-4


def fit_radial(architecture: Architecture, examples: Examples, rng: np.random.Generator) -> Array:
    """The weights before training and after each epoch, (epochs + 1, size)."""
    recipe, layout = architecture.recipe, architecture.layout
    if layout.vocabularies:
        raise ValueError("A radial network cannot embed categories. Encode them as numbers or flags.")
    weighted = np.arange(len(examples.y)) if examples.weights is None else np.flatnonzero(examples.weights)
    examples = examples.take(rng.permutation(weighted)[:MAX_ROWS])
    epochs = min(recipe.epochs, MAX_EPOCHS)
    variance = (examples.x - examples.x[0]).var(axis=0)  # shifted, so that a constant's is exactly zero
    standardized = 0 if layout.image else layout.numbers  # pixels share one scale
    std = np.sqrt(np.where((np.arange(len(variance)) < standardized) & (variance > 1e-12), variance, 1))
    snapshots = np.zeros((epochs + 1, architecture.size), examples.x.dtype)
    relevance, penalty = np.ones_like(std), 0.5
    for epoch in range(1, epochs + 1):
        parts = {name: view[epoch] for name, view in architecture.views(snapshots).items()}
        scale = relevance / std
        parts["scale"][:, 0] = scale / (recipe.bandwidth * np.sqrt(2 * variance @ scale**2) or 1)
        penalty = _fit_epoch(architecture, parts, examples, penalty, rng, is_last=epoch == epochs)
        if epoch < epochs:
            sensitivity = std * _sensitivity(architecture, parts, examples.x[:SENSITIVITY_ROWS])
            power = min(1.0, RATE_FACTOR * recipe.learning_rate)
            relevance = (sensitivity / sensitivity.max()) ** power if sensitivity.any() else relevance
    return snapshots


def _fit_epoch(
    architecture: Architecture,
    parts: dict[str, Array],
    examples: Examples,
    penalty: float,
    rng: np.random.Generator,
    *,
    is_last: bool,
) -> float:
    """Sets the centres and the output weights in `parts`. Returns the penalty that the units came to."""
    recipe = architecture.recipe
    x, y, layout, weights = examples if is_last else examples.take(np.arange(len(examples.y))[:DRAFT_ROWS])
    scaled = x.T * parts["scale"]
    units = min(recipe.hidden[0], (len(y) + 1) // 2, recipe.hidden[0] if is_last else DRAFT_UNITS)
    parts["centers"][:units] = centers = _centers(scaled[:, :NEIGHBOUR_ROWS], units, rng)
    similarity = _activate(architecture, distances_from(centers.astype(float))(centers.T.astype(float)))[0]
    whitening = inverse_cholesky(similarity + JITTER * np.eye(units)).astype(x.dtype)

    values = _activate(architecture, distances_from(centers)(scaled))[0]
    has_skip = is_last and recipe.skip
    inputs = x.T if has_skip else x.T[:0]
    means, input_means = values.mean(axis=1), inputs.mean(axis=1)
    values -= means[:, None]
    inputs = inputs - input_means[:, None]
    features = np.vstack([whitening @ values, inputs, np.ones_like(y, x.dtype)])
    row_weights = (np.ones(len(y)) if weights is None else weights / weights.mean()).astype(x.dtype)
    targets = as_targets(y, layout, x.dtype)
    layer = BayesianLayer(features, units, penalty, architecture.loss, targets, row_weights)
    for round_ in range((ROUNDS if is_last else DRAFT_ROUNDS) - 1):
        if round_ % 2 == 0:
            layer.update_hessian()
        layer.solve(steps=4)
        layer.update_penalties()
    layer.solve(10, STRENGTH_FACTOR * recipe.lambda_ if is_last else 1, recipe.dropout)

    head, direct = layer.weights[:, :units] @ whitening, layer.weights[:, units:-1]
    parts["dense0"][:, :units] = head
    parts["dense0"][:, -1] = layer.weights[:, -1] - head @ means - direct @ input_means
    if has_skip:
        parts["skip"][:, :-1] = direct
    return float(layer.penalties[UNITS])


def _centers(x: Array, count: int, rng: np.random.Generator) -> Array:
    """(count, inputs): means around random rows of x, (inputs, rows). Copies of a row count once."""
    distinct = x[:, np.unique(rng.random(len(x)) @ x, return_index=True)[1]]
    seeds = distinct.T[np.resize(rng.permutation(distinct.shape[1]), count)]
    neighbours = min(ROWS_PER_CENTER, distinct.shape[1])
    nearest = np.argpartition(distances_from(seeds)(distinct), neighbours - 1)[:, :neighbours]
    return np.asarray(distinct.T[nearest].mean(axis=1))


def _activate(architecture: Architecture, distance: Array) -> tuple[Array, Array]:
    """The units' values, in place, and their derivatives."""
    derivative = np.empty_like(distance)
    ACTIVATIONS[architecture.recipe.activation].apply(distance, derivative)
    return distance, derivative


def _sensitivity(architecture: Architecture, parts: dict[str, Array], x: Array) -> Array:
    """For each input, the root of the outputs' summed squared derivatives by it."""
    head = parts["dense0"][:SENSITIVITY_OUTPUTS, :-1][:, :DRAFT_UNITS]
    layer = Distance(parts["centers"][None, :DRAFT_UNITS], len(x))
    distance = layer.forward(add_bias_column(x * parts["scale"].T).T[None])[:, :-1]
    derivative = _activate(architecture, distance)[1]
    squares = sum(np.square(layer.backward(derivative * each[:, None])[0]).sum(axis=1) for each in head)
    return np.asarray(np.sqrt(squares) * parts["scale"][:, 0])
