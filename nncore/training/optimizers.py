"""Optimizers. Each turns the gradient, in place, into the step that is subtracted from the weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nncore.arrays import Array, buffer_like

if TYPE_CHECKING:  # a recipe checks its choices against this module's table
    from nncore.architecture import Architecture

EPSILON = 1e-8
MOST_TURNED_INPUTS, MOST_TURNED_UNITS = 400, 160  # beyond these, SOAP costs more than it gains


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
        self.velocity = buffer_like(gradient)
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
        self.mean, self.square = buffer_like(gradient), buffer_like(gradient)
        self.moments = [self.mean, self.square]
        self.steps = 0
        scalars = self.recipe.beta1, self.recipe.beta2, EPSILON / (1 - self.recipe.beta2) ** 0.5
        self.beta1, self.beta2, self.epsilon = (np.array(each, gradient.dtype) for each in scalars)

    def step(self, rate: float) -> None:
        g, mean, square = self.gradient, self.mean, self.square
        self.steps += 1
        mean *= self.beta1
        mean += g
        g *= g
        square *= self.beta2
        square += g
        np.sqrt(square, out=g)
        g += self.epsilon
        np.divide(mean, g, out=g)
        beta1, beta2 = self.recipe.beta1, self.recipe.beta2
        g *= rate * (1 - beta1) / (1 - beta1**self.steps) * ((1 - beta2**self.steps) / (1 - beta2)) ** 0.5


class Soap(Adam):
    """Adam in the principal axes of each matrix's recent gradients (Vyas et al. 2024, arXiv 2409.11321).

    Columns of a table are correlated, and so are units. Adam alone cannot see that, and needs more epochs.
    """

    OBSERVE_EVERY, TURN_EVERY = 4, 64  # steps

    def __init__(self, architecture: Architecture, gradient: Array) -> None:
        super().__init__(architecture, gradient)
        views = [architecture.views(flat) for flat in (gradient, self.mean, self.square)]
        self.matrices = [
            _Turned(sides, *(view[name] for view in views))
            for name, sides in turned_sides(architecture).items()
        ]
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


def turned_sides(architecture: Architecture) -> dict[str, dict[int, int]]:
    """For each matrix, the sides that get axes (0 for outputs, 1 for inputs), with their sizes."""
    turned = {}
    for name, shape in architecture.dense.items():
        most = MOST_TURNED_UNITS, MOST_TURNED_INPUTS if name == "dense0" else MOST_TURNED_UNITS
        turned[name] = {side: size for side, size in enumerate(shape) if 1 < size <= most[side]}
    if architecture.embeds_numbers and architecture.recipe.sharp_bins:
        # Neighbouring bins are nearly one input. In their own axes, one bin is learned as fast as a trend.
        turned["mix"] = {1: architecture.shapes["mix"][-1]}
    return turned


class _Turned:
    """One matrix's gradient and moments, with a set of axes for its inputs and one for its outputs."""

    MEMORY = 0.95

    def __init__(self, sides: dict[int, int], gradient: Array, mean: Array, square: Array) -> None:
        self.gradient, self.mean, self.square = gradient, mean, square
        self.scratch = buffer_like(gradient)
        stack = (*gradient.shape[:-2], 1, 1)
        self.axes = {side: np.tile(np.eye(size, dtype=gradient.dtype), stack) for side, size in sides.items()}
        self.covariances = {side: buffer_like(axes) for side, axes in self.axes.items()}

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
