"""Optimizers. Each turns the gradient, in place, into the step that is subtracted from the weights."""

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array
from nncore.knobs import K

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
    def __init__(self, architecture: Architecture, gradient: Array) -> None:
        super().__init__(architecture, gradient)
        views = [architecture.views(flat) for flat in (gradient, self.mean, self.square)]
        self.sides = []
        for name in architecture.dense:
            self.sides.append(_Axes(*(view[name] for view in views)))
            if K["two"] and views[0][name].shape[1] > 1:
                self.sides.append(_Axes(*(view[name].mT for view in views)))
        if K["soapmix"] and "mix" in views[0]:
            self.sides.append(_Axes(*(view["mix"] for view in views)))
        self.next_turn = 1

    def step(self, rate: float) -> None:
        if self.steps < 20 or self.steps % K["obs"] == 0:
            for side in self.sides:
                side.observe()
        if self.steps == self.next_turn:
            self.next_turn += min(self.next_turn, K["turn"])
            for side in self.sides:
                side.turn()
        for side in self.sides:
            np.matmul(side.gradient, side.axes, out=side.scratch)
            side.gradient[:] = side.scratch
        super().step(rate)
        for side in self.sides:
            np.matmul(side.gradient, side.axes.mT, out=side.scratch)
            side.gradient[:] = side.scratch


class _Axes:
    def __init__(self, gradient: Array, mean: Array, square: Array) -> None:
        self.gradient, self.mean, self.square = gradient, mean, square
        self.scratch = np.empty_like(gradient)
        n = gradient.shape[-1]
        self.covariance = np.zeros((*gradient.shape[:-2], n, n), gradient.dtype)
        self.axes = self.covariance + np.eye(n, dtype=gradient.dtype)

    def observe(self) -> None:
        self.covariance *= K["cov"]
        self.covariance += self.gradient.mT @ self.gradient

    def turn(self) -> None:
        axes = np.linalg.eigh(self.covariance)[1]
        change = self.axes.mT @ axes
        self.mean[:] = self.mean @ change
        self.square[:] = self.square @ np.square(change)
        self.axes = axes


OPTIMIZERS = {"sgd": GradientDescent, "momentum": Momentum, "adam": Adam, "soap": Soap}
