"""Activations. Each overwrites `z` with its value and writes its derivative into `derivative`."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array

NEGATIVE_SLOPE = 0.01
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
GELU_STEEPNESS = 1.702
MAX_DISTANCE = 40.0  # beyond it, a radial unit's value would soon be denormal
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


def sigmoid(z: Array, derivative: Array) -> None:
    logistic(z, out=z)
    np.subtract(ONE, z, out=derivative)
    derivative *= z


def tanh(z: Array, derivative: Array) -> None:
    np.tanh(z, out=z)
    np.square(z, out=derivative)
    np.subtract(ONE, derivative, out=derivative)


def relu(z: Array, derivative: Array) -> None:
    np.copyto(derivative, z > ZERO)
    z *= derivative


def relu_forward_only(z: Array, derivative: Array) -> None:
    np.maximum(z, _zeros(z.shape, z.dtype), out=z)


def leaky_relu(z: Array, derivative: Array) -> None:
    np.copyto(derivative, z > ZERO)
    derivative *= 1 - NEGATIVE_SLOPE
    derivative += NEGATIVE_SLOPE
    z *= derivative


def gelu(z: Array, derivative: Array) -> None:
    """z·σ(1.702z), the sigmoid form of GELU (Hendrycks and Gimpel 2016)."""
    logistic(z, out=derivative, steepness=GELU_STEEPNESS)
    z *= derivative
    rest = ONE - derivative
    rest *= z
    rest *= GELU_STEEPNESS
    derivative += rest


def selu(z: Array, derivative: Array) -> None:
    """scale·z above zero, and scale·α·(exp(z) − 1) below."""
    below = np.minimum(z, _zeros(z.shape, z.dtype))
    np.copyto(derivative, z > ZERO)
    z -= below
    np.exp(below, out=below)
    below *= SELU_ALPHA
    derivative *= 1 - SELU_ALPHA
    derivative += below
    derivative *= SELU_SCALE
    z += below
    z -= SELU_ALPHA
    z *= SELU_SCALE


def matern(z: Array, derivative: Array) -> None:
    """(1 + z)·exp(−z) of a distance z: the Matérn function of order 3/2."""
    np.negative(z, out=derivative)
    decay = np.exp(derivative.clip(-MAX_DISTANCE, 0))
    derivative *= decay
    np.subtract(decay, derivative, out=z)


class Activation(NamedTuple):
    apply: Callable[[Array, Array], None]
    init: str  # the initializer that `init="auto"` stands for
    cost: float = 3.3  # nanoseconds per unit and row
    saturation_threshold: float = 0  # a smaller derivative counts as saturated: 4% of the largest one
    can_die: bool = False  # whether a unit's derivative can be zero for every row
    forward_only: Callable[[Array, Array], None] | None = None  # a quicker `apply`, without the derivative
    is_radial: bool = False  # whether it acts on the distance to a centre, and not on a weighted sum


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, "xavier", saturation_threshold=0.01),
    "tanh": Activation(tanh, "xavier", saturation_threshold=0.04),
    "relu": Activation(relu, "he", cost=0.9, can_die=True, forward_only=relu_forward_only),
    "leaky_relu": Activation(leaky_relu, "he", cost=0.9),
    "gelu": Activation(gelu, "he"),
    "selu": Activation(selu, "xavier"),
    "matern": Activation(matern, "xavier", is_radial=True),
}
