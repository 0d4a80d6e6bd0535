"""Alternatives to a plain stack of dense layers: radial units, and a linear skip path."""

from collections.abc import Callable

import numpy as np

from nncore.arrays import Array, buffer
from nncore.layers.core import Dense, Layer

MIN_SQUARED_DISTANCE = 1e-12


class Distance:
    """The Euclidean distance from a row to each of `centers`, (stack, units, inputs), which are fixed."""

    def __init__(self, centers: Array, rows: int) -> None:
        self.centers, self.measure = centers, distances_from(centers)
        self.out = buffer((len(centers), centers.shape[1] + 1, rows), centers.dtype, fill=1)

    def forward(self, x: Array) -> Array:
        self.x = x[:, :-1]
        self.distances = self.measure(self.x)
        self.out[:, :-1] = self.distances
        return self.out

    def backward(self, d_out: Array) -> Array:
        d_out /= self.distances
        return np.asarray(self.x * d_out.sum(axis=1, keepdims=True) - self.centers.mT @ d_out)


def distances_from(centers: Array) -> Callable[[Array], Array]:
    """For centres (..., units, inputs), a function from (..., inputs, rows) to (..., units, rows)."""
    origin = centers[..., :1, :]  # far from the origin, the three large terms would cancel to rounding errors
    centers = centers - origin
    factors, lengths = -2 * centers, np.vecdot(centers, centers)[..., None]

    def distances(x: Array) -> Array:
        x = x - origin.mT
        squares = factors @ x
        squares += lengths
        squares += np.square(x, out=x).sum(axis=-2, keepdims=True)
        return np.asarray(np.sqrt(squares.clip(MIN_SQUARED_DISTANCE, np.inf, out=squares), out=squares))

    return distances


class Skip:
    """Adds a linear function of the inputs to the outputs of `layers`."""

    def __init__(self, linear: Dense, layers: list[Layer]) -> None:
        self.linear, self.layers = linear, layers

    def forward(self, x: Array) -> Array:
        direct = self.linear.forward(x)
        for layer in self.layers:
            x = layer.forward(x)
        x += direct
        return x

    def backward(self, d_out: Array) -> Array:
        direct = self.linear.backward(d_out)
        for layer in reversed(self.layers):
            d_out = layer.backward(d_out)
        direct += d_out[:, : direct.shape[1]]
        return direct
