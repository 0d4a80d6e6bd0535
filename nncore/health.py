"""What a trained network's units and gradients look like."""

from typing import NamedTuple

import numpy as np

from nncore.layers.core import Nonlinearity
from nncore.losses import as_targets
from nncore.network import Network, with_ones
from nncore.training.batches import Examples
from nncore.training.loop import Trained

FLAT_SLOPE = {"sigmoid": 0.01, "tanh": 0.04}  # 4% of the steepest slope


class Health(NamedTuple):
    dead: float  # the share of ReLUs that no row switches on
    saturated: float  # the share of sigmoid or tanh values on a flat tail
    first_gradients: tuple[float, ...]  # each dense layer's root mean square gradient before training
    last_gradients: tuple[float, ...]  # and after it


def measure_health(trained: Trained, rows: Examples) -> Health:
    architecture, activation = trained.architecture, trained.architecture.recipe.activation
    network = Network(architecture, trained.snapshots[[0, -1]], len(rows.y))
    network.forward(with_ones(rows.x).T[None])
    network.backward(as_targets(rows.y, rows.layout, rows.x.dtype), np.array(1 / len(rows.y)))
    views = architecture.views(network.gradient.astype(float))
    sizes = np.array([np.sqrt(np.square(views[name]).mean(axis=(1, 2))) for name in architecture.dense])

    dead = saturated = 0.0
    if slopes := [layer.unit_slope[-1] for layer in network.layers if isinstance(layer, Nonlinearity)]:
        slope = np.concatenate(slopes)
        if activation == "relu":
            dead = float((slope == 0).all(axis=1).mean())
        if activation in FLAT_SLOPE:
            saturated = float((slope < FLAT_SLOPE[activation]).mean())
    first, last = np.nan_to_num(sizes, nan=1e38, posinf=1e38).T.tolist()
    return Health(dead, saturated, tuple(first), tuple(last))
