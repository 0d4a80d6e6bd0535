"""Optimizers and their learning-rate schedules.

An optimizer turns the gradient, in place, into the step that is subtracted from the weights.
A schedule maps the fraction of training done, in (0, 1), to a factor on the learning rate.
"""

from __future__ import annotations

from collections.abc import Callable
from math import cos, pi, prod
from typing import TYPE_CHECKING

import numpy as np

from nncore.arrays import MULTIPLY_ADD, Array, buffer_like

if TYPE_CHECKING:  # a recipe checks its choices against this module's table
    from nncore.architecture import Architecture

EPSILON = 1e-8
WARM_UP = 0.05  # the fraction of training over which an annealed rate rises
MAX_ROTATED_INPUTS, MAX_ROTATED_UNITS = 400, 160  # beyond these, SOAP costs more than it gains


def flush_denormals(values: Array) -> None:
    """Rounds the tiniest values to zero, before they decay into numbers that processors are slow on."""
    values += 1e-20
    values -= 1e-20


class GradientDescent:
    """step = rate·g"""

    usual_rate = 0.1  # a constant learning rate that suits most tables
    is_adaptive = False  # whether each weight's step is divided by the size of its recent gradients

    def __init__(self, architecture: Architecture, gradient: Array) -> None:
        self.recipe, self.gradient = architecture.recipe, gradient
        self.moments: list[Array] = []

    def step(self, rate: float) -> None:
        self.gradient *= rate

    @classmethod
    def add_cost(cls, architecture: Architecture, steps: int, step_cost: float) -> tuple[float, float]:
        """Nanoseconds per step and per run, with whatever it does beyond an elementwise update added."""
        return step_cost, 0.0


class Momentum(GradientDescent):
    """v ← β₁·v + g;  step = rate·v"""

    usual_rate = 0.01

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

    usual_rate = 0.01
    is_adaptive = True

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
    """Adam in the eigenbasis of each matrix's gradient covariance (Vyas et al. 2024, arXiv 2409.11321).

    Columns of a table are correlated, and so are units. Adam alone cannot see that, and needs more epochs.
    """

    COVARIANCE_EVERY, EIGENBASIS_EVERY = 4, 160  # steps

    def __init__(self, architecture: Architecture, gradient: Array) -> None:
        super().__init__(architecture, gradient)
        views = [architecture.views(flat) for flat in (gradient, self.mean, self.square)]
        self.matrices = [
            _Preconditioner(sides, *(view[name] for view in views))
            for name, sides in _rotated_sides(architecture).items()
        ]
        self.next_eigenbasis = 2

    def step(self, rate: float) -> None:
        is_due = self.steps == self.next_eigenbasis
        if is_due:  # often at first, while the network changes fastest
            self.next_eigenbasis += min(2 * self.next_eigenbasis, self.EIGENBASIS_EVERY)
        for matrix in self.matrices:
            if self.steps < 20 or self.steps % self.COVARIANCE_EVERY == 0:
                matrix.update_covariances()
            if is_due:
                matrix.update_eigenbasis()
            matrix.rotate()
        super().step(rate)
        for matrix in self.matrices:
            matrix.rotate(back=True)

    @classmethod
    def add_cost(cls, architecture: Architecture, steps: int, step_cost: float) -> tuple[float, float]:
        eigenbasis_cost = 0.0
        for name, sides in _rotated_sides(architecture).items():
            shape = architecture.shapes[name]
            for size in sides.values():
                step_cost += 2 * MULTIPLY_ADD * size * prod(shape)
                eigenbasis_cost += 120 * size**2 * prod(shape[:-2]) * (4 + steps / cls.EIGENBASIS_EVERY)
        return step_cost, eigenbasis_cost


def _rotated_sides(architecture: Architecture) -> dict[str, dict[int, int]]:
    """For each matrix, the sides that are rotated (0 for outputs, 1 for inputs), with their sizes."""
    sides = {}
    for name, shape in architecture.dense.items():
        limits = MAX_ROTATED_UNITS, MAX_ROTATED_INPUTS if name == "dense0" else MAX_ROTATED_UNITS
        sides[name] = {side: size for side, size in enumerate(shape) if 1 < size <= limits[side]}
    if architecture.embeds_numbers and architecture.recipe.sharp_bins:
        # Neighbouring bins are highly correlated. Rotated, a single bin is learned as fast as a trend.
        sides["projection"] = {1: architecture.shapes["projection"][-1]}
    return sides


class _Preconditioner:
    """One matrix's gradient and moments, with an eigenbasis for each rotated side."""

    COVARIANCE_DECAY = 0.95

    def __init__(self, sides: dict[int, int], gradient: Array, mean: Array, square: Array) -> None:
        self.gradient, self.mean, self.square = gradient, mean, square
        self.scratch = buffer_like(gradient)
        stack = (*gradient.shape[:-2], 1, 1)
        self.bases = {side: np.tile(np.eye(n, dtype=gradient.dtype), stack) for side, n in sides.items()}
        self.covariances = {side: buffer_like(basis) for side, basis in self.bases.items()}

    def update_covariances(self) -> None:
        for side, covariance in self.covariances.items():
            g = _side_last(self.gradient, side)
            covariance *= self.COVARIANCE_DECAY
            covariance += g.mT @ g

    def update_eigenbasis(self) -> None:
        """Finds each side's new basis, and carries the moments over to it."""
        for side, covariance in self.covariances.items():
            basis = np.linalg.eigh(np.nan_to_num(covariance, posinf=0, neginf=0))[1]
            change = self.bases[side].mT @ basis
            mean, square = _side_last(self.mean, side), _side_last(self.square, side)
            mean[:], square[:] = mean @ change, square @ np.square(change)
            self.bases[side] = basis

    def rotate(self, *, back: bool = False) -> None:
        source, target = self.gradient, self.scratch
        for side, basis in self.bases.items():
            np.matmul(_side_last(source, side), basis.mT if back else basis, out=_side_last(target, side))
            source, target = target, source
        if source is self.scratch:
            self.gradient[:] = source


def _side_last(matrix: Array, side: int) -> Array:
    """A view whose last axis is the outputs (side 0) or the inputs (side 1)."""
    return matrix if side else matrix.mT


OPTIMIZERS = {"sgd": GradientDescent, "momentum": Momentum, "adam": Adam, "soap": Soap}

SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda progress: 1.0,
    "linear": lambda progress: min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP)),
    "cosine": lambda progress: min(progress / WARM_UP, 1) * 0.5 * (1 + cos(pi * progress)),
}
