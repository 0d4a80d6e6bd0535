"""Dead units, saturated units and gradient sizes of a trained network."""

from typing import NamedTuple

import numpy as np

from nncore.layers.activations import ACTIVATIONS
from nncore.layers.core import Nonlinearity
from nncore.losses import as_targets
from nncore.network import Network, add_bias_column
from nncore.training.batches import Examples
from nncore.training.loop import Trained


class Health(NamedTuple):
    dead: float  # the fraction of ReLUs that are zero for every row
    saturated: float  # the fraction of sigmoid or tanh values on a flat tail
    first_gradients: tuple[float, ...]  # each dense layer's root mean square gradient before training
    last_gradients: tuple[float, ...]  # and after it


def measure_health(trained: Trained, rows: Examples) -> Health:
    architecture, activation = trained.architecture, ACTIVATIONS[trained.architecture.recipe.activation]
    network = Network(architecture, trained.snapshots[[0, -1]], len(rows.y))
    network.forward(add_bias_column(rows.x).T[None])
    network.backward(as_targets(rows.y, rows.layout, rows.x.dtype), np.array(1 / len(rows.y)))
    views = architecture.views(network.gradient.astype(float))
    sizes = np.array([np.sqrt(np.square(views[name]).mean(axis=(1, 2))) for name in architecture.dense])

    dead = saturated = 0.0
    if layers := [layer for layer in network.body if isinstance(layer, Nonlinearity)]:
        derivative = np.concatenate([layer.unit_derivative[-1] for layer in layers])
        if activation.can_die:
            dead = float((derivative == 0).all(axis=1).mean())
        if activation.saturation_threshold:
            saturated = float((derivative < activation.saturation_threshold).mean())
    first, last = np.nan_to_num(sizes, nan=1e38, posinf=1e38).T.tolist()
    return Health(dead, saturated, tuple(first), tuple(last))
