"""Activations. Each overwrites `z` with its value and writes its derivative into `slope`."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array

LEAK = 0.01
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
GELU_STEEPNESS = 1.702
# As arrays, since converting a Python number costs more than a small layer's whole pass.
ZERO, HALF, ONE = (np.array(each, np.float32) for each in (0, 0.5, 1))


@lru_cache(maxsize=8)
def _zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """`maximum` against an array is vectorised, and against a scalar is not."""
    return np.zeros(shape, dtype)


def logistic(z: Array, out: Array, steepness: float = 1.0) -> None:
    """1/(1 + exp(−steepness·z)), by way of tanh, which is quicker and cannot overflow."""
    np.multiply(z, 0.5 * steepness, out=out)
    np.tanh(out, out=out)
    out *= HALF
    out += HALF


def sigmoid(z: Array, slope: Array) -> None:
    logistic(z, out=z)
    np.subtract(ONE, z, out=slope)
    slope *= z


def tanh(z: Array, slope: Array) -> None:
    np.tanh(z, out=z)
    np.square(z, out=slope)
    np.subtract(ONE, slope, out=slope)


def relu(z: Array, slope: Array) -> None:
    np.copyto(slope, z > ZERO)
    z *= slope


def relu_alone(z: Array, slope: Array) -> None:
    np.maximum(z, _zeros(z.shape, z.dtype), out=z)


def leaky_relu(z: Array, slope: Array) -> None:
    np.copyto(slope, z > ZERO)
    slope *= 1 - LEAK
    slope += LEAK
    z *= slope


def gelu(z: Array, slope: Array) -> None:
    """z·σ(1.702z), the sigmoid form of GELU (Hendrycks and Gimpel 2016)."""
    logistic(z, out=slope, steepness=GELU_STEEPNESS)
    z *= slope
    rest = ONE - slope
    rest *= z
    rest *= GELU_STEEPNESS
    slope += rest


def selu(z: Array, slope: Array) -> None:
    """scale·z above zero, and scale·α·(exp(z) − 1) below."""
    below = np.minimum(z, _zeros(z.shape, z.dtype))
    np.copyto(slope, z > ZERO)
    z -= below
    np.exp(below, out=below)
    below *= SELU_ALPHA
    slope *= 1 - SELU_ALPHA
    slope += below
    slope *= SELU_SCALE
    z += below
    z -= SELU_ALPHA
    z *= SELU_SCALE


class Activation(NamedTuple):
    apply: Callable[[Array, Array], None]
    init: str
    predict: Callable[[Array, Array], None] | None = None  # a quicker way that skips the slope


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, "xavier"),
    "tanh": Activation(tanh, "xavier"),
    "relu": Activation(relu, "he", relu_alone),
    "leaky_relu": Activation(leaky_relu, "he"),
    "gelu": Activation(gelu, "he"),
    "selu": Activation(selu, "xavier"),
}
