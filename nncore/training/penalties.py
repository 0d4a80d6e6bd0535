"""Penalties on the weights of dense layers. Biases are never penalised.

With m training rows:  l2 adds λ/(2m)·Σw² to the loss,  l1 adds λ/(2m)·Σ|w|,
and decay leaves the loss alone but multiplies each weight by 1 − rate·λ at every step.
`penalty_per_weight` puts the number of weights in place of m.
Embeddings and feature scales only ever decay, each at a strength of its own.
"""

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array, buffer_like


class Penalty:
    def __init__(self, architecture: Architecture, weights: Array, rows: list[int]) -> None:
        recipe = architecture.recipe
        self.kind = recipe.penalty if recipe.lambda_ else None
        self.weights, self.scratch = weights, buffer_like(weights)
        self.strength = buffer_like(weights)  # per parameter, and zero on all but dense weights
        views = architecture.views(self.strength)
        for name in architecture.dense:
            views[name][..., :-1] = 1
        count = self.strength.sum(axis=1) if recipe.penalty_per_weight else np.array(rows)
        per_network = {"l2": 1 / count, "l1": 0.5 / count, "decay": np.ones(len(rows))}[recipe.penalty]
        self.strength *= recipe.lambda_ * per_network[:, None]
        decays = {"projection": recipe.embedding_decay, "scale": recipe.scale_decay}
        parts = architecture.views(weights)
        self.decaying = [(parts[name], decays[name]) for name in parts if decays.get(name)]

    def value(self) -> Array:
        """What the penalty adds to each network's loss."""
        if self.kind == "l2":
            return np.asarray(0.5 * (self.strength * self.weights**2).sum(axis=1))
        if self.kind == "l1":
            return np.asarray((self.strength * abs(self.weights)).sum(axis=1))
        return np.zeros(len(self.weights))

    def add_gradient(self, gradient: Array) -> None:
        if self.kind == "l2":
            gradient += np.multiply(self.weights, self.strength, out=self.scratch)
        elif self.kind == "l1":
            np.sign(self.weights, out=self.scratch)
            self.scratch *= self.strength
            gradient += self.scratch

    def decay(self, rate: float) -> None:
        if self.kind == "decay":
            np.multiply(self.strength, -rate, out=self.scratch)
            self.scratch += 1
            self.weights *= self.scratch
        for values, strength in self.decaying:
            values *= 1 - rate * strength
