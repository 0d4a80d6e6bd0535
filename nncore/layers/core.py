"""Layers. Each owns its buffers, and has its derivative beside its forward step.

What passes forward is (stack, units + 1, rows). The last unit is always 1, so a bias is one more column
of a weight matrix and costs no pass of its own. What passes backward leaves that unit out.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from nncore.arrays import Array, buffer, buffer_like


class Parameter(NamedTuple):
    """Views into a network's flat buffers."""

    value: Array
    gradient: Array


class Layer(Protocol):
    def forward(self, x: Array, /) -> Array: ...

    def backward(self, d_out: Array, /) -> Array: ...


class Dense:
    """out = W·x, with W (stack, outputs, inputs + 1). Only `learned_inputs` inputs get a derivative."""

    def __init__(self, weights: Parameter, rows: int, learned_inputs: int, *, is_last: bool = False) -> None:
        self.weights, self.gradient = weights
        stack, outputs, _ = self.weights.shape
        self.out = buffer((stack, outputs + (not is_last), rows), self.weights.dtype, fill=1)
        self.units = self.out[:, :outputs]
        self.d_x = buffer((stack, learned_inputs, rows), self.weights.dtype)
        self.transposed = self.weights[..., :learned_inputs].mT
        # `matmul` does not hand an outer product to BLAS, and its own loop is slow.
        self.product = np.multiply if outputs == 1 else np.matmul

    def forward(self, x: Array) -> Array:
        self.x = x
        np.matmul(self.weights, x, out=self.units)
        return self.out

    def backward(self, d_out: Array) -> Array:
        np.matmul(d_out, self.x.mT, out=self.gradient)
        if self.d_x.size:
            self.product(self.transposed, d_out, out=self.d_x)
        return self.d_x


class Nonlinearity:
    """Applies an activation in place, to the buffer `x` of the layer before."""

    def __init__(self, apply: Callable[[Array, Array], None], x: Array) -> None:
        self.apply = apply
        self.derivative = buffer_like(x)
        self.unit_derivative, self.ones = self.derivative[:, :-1], x[:, -1]

    def forward(self, x: Array) -> Array:
        self.apply(x, self.derivative)
        self.ones.fill(1)
        return x

    def backward(self, d_out: Array) -> Array:
        d_out *= self.unit_derivative
        return d_out


class Dropout:
    """Inverted dropout, in place: kept units grow by 1/(1 − rate), so prediction needs no correction.

    A mask is a window, at a random offset, into one long random mask. That costs nothing per step,
    and rows are shuffled, so a row still meets a fresh mask each time.
    """

    OFFSETS = 8191

    def __init__(
        self, rate: float, shape: tuple[int, int], dtype: np.dtype, rng: np.random.Generator
    ) -> None:
        self.rate, self.shape, self.dtype, self.rng = rate, shape, dtype, rng
        self.size = shape[0] * shape[1]
        self.uniform = rng.random(self.size + self.OFFSETS, np.float32)
        self.fade(1)
        self.redraw()

    def fade(self, factor: float) -> None:
        """From now on, drops units at `factor` times the original rate."""
        self.masks = (self.uniform >= factor * self.rate).astype(self.dtype) / (1 - factor * self.rate)

    def redraw(self) -> None:
        start = int(self.rng.random() * self.OFFSETS)
        self.mask = self.masks[start : start + self.size].reshape(self.shape)

    def forward(self, x: Array) -> Array:
        x[:, :-1] *= self.mask
        return x

    def backward(self, d_out: Array) -> Array:
        d_out *= self.mask[: d_out.shape[1]]
        return d_out


class Scale:
    """A learnable factor per input, (stack, inputs, 1): a soft choice of features."""

    def __init__(self, factors: Parameter, rows: int) -> None:
        self.factors, self.gradient = factors
        stack, inputs, _ = self.factors.shape
        self.out = buffer((stack, inputs + 1, rows), self.factors.dtype, fill=1)

    def forward(self, x: Array) -> Array:
        self.x = x[:, :-1]
        np.multiply(self.x, self.factors, out=self.out[:, :-1])
        return self.out

    def backward(self, d_out: Array) -> Array:
        np.einsum("sur,sur->su", d_out, self.x, out=self.gradient[..., 0])
        d_out *= self.factors
        return d_out
