"""A stack of networks of one architecture: forward, loss and backward."""

from collections.abc import Iterator

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array, buffer
from nncore.layers.activations import ACTIVATIONS
from nncore.layers.blocks import Distance, Skip
from nncore.layers.core import Dense, Dropout, Layer, Nonlinearity, Parameter, Scale
from nncore.layers.embeddings import Embeddings

PREDICTION_ROWS = 520  # small enough for the cache; not a power of two, whose strides collide in it


class Network:
    """Layers on `weights`, (stack, size), for batches of `rows` rows. Dropout acts only with an `rng`."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Array,
        rows: int,
        rng: np.random.Generator | None = None,
        *,
        forward_only: bool = False,
    ) -> None:
        recipe, layout = architecture.recipe, architecture.layout
        self.weights = weights
        self.gradient = np.empty_like(weights) if forward_only else buffer(weights.shape, weights.dtype)
        self.loss = architecture.loss
        values, gradients = architecture.views(weights), architecture.views(self.gradient)
        parameters = {name: Parameter(values[name], gradients[name]) for name in values}

        self.layers: list[Layer] = []
        learned_inputs = architecture.embedded_inputs
        if learned_inputs:
            out = buffer((len(weights), architecture.inputs + 1, rows), weights.dtype, fill=1)
            self.layers.append(Embeddings(layout, parameters, out, periodic=recipe.embedding == "periodic"))
        self.body = list(_body(architecture, parameters, rows, rng, forward_only))
        if recipe.skip:
            self.layers.append(Skip(Dense(parameters["skip"], rows, learned_inputs, is_last=True), self.body))
        else:
            self.layers += self.body
        self.dropouts = [layer for layer in self.body if isinstance(layer, Dropout)]
        self.d_out = buffer((len(weights), layout.outputs, rows), weights.dtype)

    def forward(self, x: Array) -> Array:
        """(stack, columns + 1, rows), the last column all ones, to raw outputs (stack, outputs, rows)."""
        for layer in self.layers:
            x = layer.forward(x)
        self.out = x
        return x

    def backward(self, targets: Array, sample_weight: Array) -> None:
        """Fills `gradient` for the last forward pass. `sample_weight` is (stack, 1, rows)."""
        d_out = self.loss.slope(self.out, targets, self.d_out)
        d_out *= sample_weight
        for layer in reversed(self.layers):
            d_out = layer.backward(d_out)


def _body(
    architecture: Architecture,
    parameters: dict[str, Parameter],
    rows: int,
    rng: np.random.Generator | None,
    forward_only: bool,
) -> Iterator[Layer]:
    """The layers from the embedded inputs to the outputs."""
    recipe, learned_inputs = architecture.recipe, architecture.embedded_inputs
    *hidden, last = (parameters[name] for name in architecture.dense)
    activation, dtype = ACTIVATIONS[recipe.activation], last.value.dtype
    apply = (forward_only and activation.forward_only) or activation.apply
    if "scale" in parameters:
        yield Scale(parameters["scale"], rows)
        learned_inputs = architecture.inputs
    if rng and recipe.input_dropout:
        yield Dropout(recipe.input_dropout, (architecture.inputs, rows), dtype, rng)
    for depth, width in enumerate(recipe.hidden):
        if recipe.is_radial:
            yield (distance := Distance(parameters["centers"].value, rows))
            yield Nonlinearity(apply, distance.out)
        else:
            yield (dense := Dense(hidden[depth], rows, learned_inputs))
            yield Nonlinearity(apply, dense.out)
        if rng and recipe.dropout:
            yield Dropout(recipe.dropout, (width, rows), dtype, rng)
        learned_inputs = width
    yield Dense(last, rows, learned_inputs, is_last=True)


def add_bias_column(x: Array) -> Array:
    """Appends the column of ones that carries the biases."""
    return np.concatenate([x, buffer((*x.shape[:-1], 1), x.dtype, fill=1)], axis=-1)


class Predictor:
    """Predicts in batches of `rows` rows. It reuses its buffers, so only one thread may call it at a time."""

    def __init__(self, architecture: Architecture, weights: Array, rows: int) -> None:
        self._network = Network(architecture, weights, rows, forward_only=True)
        self._batch = buffer((1, rows, architecture.layout.columns + 1), weights.dtype, fill=1)

    def __call__(self, x: Array) -> Array:
        """Every network's logits or values for the same rows: (rows, columns) to (stack, rows, outputs)."""
        batch, (stack, outputs, rows) = self._batch, self._network.d_out.shape
        out = np.empty((stack, len(x), outputs), batch.dtype)
        for start in range(0, len(x), rows):
            part = x[start : start + rows]
            batch[0, : len(part), :-1] = part
            out[:, start : start + rows] = self._network.forward(batch.mT).mT[:, : len(part)]
        return out


def raw_outputs(architecture: Architecture, weights: Array, x: Array) -> Array:
    """What a `Predictor` gives, for one call."""
    return Predictor(architecture, weights, max(1, min(len(x), PREDICTION_ROWS)))(x)
