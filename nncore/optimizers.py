"""Optimizers. Each turns the gradient, in place, into the step that is subtracted from the weights."""

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array

EPSILON = 1e-8


def flush_denormals(values: Array) -> None:
    """Rounds the tiniest values to zero, before they decay into numbers that processors are slow on."""
    values += 1e-20
    values -= 1e-20


class GradientDescent:
    """step = rate·g"""

    def __init__(self, architecture: Architecture, gradient: Array) -> None:
        self.recipe, self.gradient = architecture.recipe, gradient
        self.moments: list[Array] = []

    def step(self, rate: float) -> None:
        self.gradient *= rate


class Momentum(GradientDescent):
    """v ← β₁·v + g;  step = rate·v"""

    def __init__(self, architecture: Architecture, gradient: Array) -> None:
        super().__init__(architecture, gradient)
        self.velocity = np.zeros_like(gradient)
        self.moments = [self.velocity]

    def step(self, rate: float) -> None:
        self.velocity *= self.recipe.beta1
        self.velocity += self.gradient
        np.multiply(self.velocity, rate, out=self.gradient)


class Adam(GradientDescent):
    """m ← β₁·m + (1 − β₁)·g;  v ← β₂·v + (1 − β₂)·g²;  step = rate·√(1 − β₂ᵗ)/(1 − β₁ᵗ) · m/(√v + ε)

    The moments are kept without their (1 − β) factors, which join the scalars and save two passes.
    """

    def __init__(self, architecture: Architecture, gradient: Array) -> None:
        super().__init__(architecture, gradient)
        self.mean, self.square = np.zeros_like(gradient), np.zeros_like(gradient)
        self.moments = [self.mean, self.square]
        self.steps = 0

    def step(self, rate: float) -> None:
        beta1, beta2, g = self.recipe.beta1, self.recipe.beta2, self.gradient
        self.steps += 1
        self.mean *= beta1
        self.mean += g
        self.square *= beta2
        self.square += np.square(g, out=g)
        np.sqrt(self.square, out=g)
        g += EPSILON / (1 - beta2) ** 0.5
        np.divide(self.mean, g, out=g)
        g *= rate * (1 - beta1) / (1 - beta1**self.steps) * ((1 - beta2**self.steps) / (1 - beta2)) ** 0.5


class Soap(Adam):
    """Adam in the principal axes of each matrix's recent gradients (Vyas et al. 2024, arXiv 2409.11321).

    Columns of a table are correlated, and so are units. Adam alone cannot see that, and needs more epochs.
    """

    OBSERVE_EVERY, TURN_EVERY = 4, 64  # steps
    LONGEST_SIDE = 400  # finding the axes of a longer one would cost more than it gains

    def __init__(self, architecture: Architecture, gradient: Array) -> None:
        super().__init__(architecture, gradient)
        views = [architecture.views(flat) for flat in (gradient, self.mean, self.square)]
        self.matrices = [_Turned(*(view[name] for view in views)) for name in architecture.dense]
        self.next_turn = 2

    def step(self, rate: float) -> None:
        turn = self.steps == self.next_turn
        if turn:  # often at first, while the network changes fastest
            self.next_turn += min(self.next_turn, self.TURN_EVERY)
        for matrix in self.matrices:
            if self.steps < 20 or self.steps % self.OBSERVE_EVERY == 0:
                matrix.observe()
            if turn:
                matrix.turn()
            matrix.rotate()
        super().step(rate)
        for matrix in self.matrices:
            matrix.rotate(back=True)


class _Turned:
    """One matrix's gradient and moments, with a set of axes for its inputs and one for its outputs."""

    MEMORY = 0.95

    def __init__(self, gradient: Array, mean: Array, square: Array) -> None:
        self.gradient, self.mean, self.square = gradient, mean, square
        self.scratch = np.empty_like(gradient)
        stack, *sizes = gradient.shape
        sides = {side: size for side, size in enumerate(sizes) if 1 < size <= Soap.LONGEST_SIDE}
        self.axes = {
            side: np.tile(np.eye(size, dtype=gradient.dtype), (stack, 1, 1)) for side, size in sides.items()
        }
        self.covariances = {side: np.zeros_like(axes) for side, axes in self.axes.items()}

    def observe(self) -> None:
        for side, covariance in self.covariances.items():
            g = _facing(self.gradient, side)
            covariance *= self.MEMORY
            covariance += g.mT @ g

    def turn(self) -> None:
        """Finds new axes, and carries the moments over to them."""
        for side, covariance in self.covariances.items():
            axes = np.linalg.eigh(np.nan_to_num(covariance, posinf=0, neginf=0))[1]
            change = self.axes[side].mT @ axes
            mean, square = _facing(self.mean, side), _facing(self.square, side)
            mean[:], square[:] = mean @ change, square @ np.square(change)
            self.axes[side] = axes

    def rotate(self, *, back: bool = False) -> None:
        source, target = self.gradient, self.scratch
        for side, axes in self.axes.items():
            np.matmul(_facing(source, side), axes.mT if back else axes, out=_facing(target, side))
            source, target = target, source
        if source is self.scratch:
            self.gradient[:] = source


def _facing(matrix: Array, side: int) -> Array:
    """A view whose last axis is the outputs (side 0) or the inputs (side 1)."""
    return matrix if side else matrix.mT


OPTIMIZERS = {"sgd": GradientDescent, "momentum": Momentum, "adam": Adam, "soap": Soap}
