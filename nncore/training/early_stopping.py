"""Early stopping, on rows split off the training rows."""

from collections.abc import Sequence

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array
from nncore.losses import LOSSES, as_targets
from nncore.network import raw_outputs
from nncore.training.batches import Examples

HELD_BACK = 0.1


def hold_back(examples: Examples, rng: np.random.Generator) -> tuple[Examples, Examples]:
    """The rows to train on, and the rows that say when to stop."""
    order = rng.permutation(len(examples.y))
    count = max(1, round(HELD_BACK * len(order)))
    return examples.take(order[count:]), examples.take(order[:count])


class EarlyStopping:
    """Keeps each network's best weights, until it has gone `patience` epochs without better ones."""

    def __init__(self, architecture: Architecture, held_back: Sequence[Examples], weights: Array) -> None:
        self.architecture, self.held_back = architecture, held_back
        self.best_weights = weights.copy()
        self.best_loss = np.full(len(weights), np.inf)
        self.waited = np.zeros(len(weights), int)

    def all_stopped(self, weights: Array) -> bool:
        patience = self.architecture.recipe.patience
        for member in np.flatnonzero(self.waited < patience).tolist():
            loss = self._loss(weights[member], self.held_back[member])
            self.waited[member] += 1
            if loss < self.best_loss[member]:
                self.best_loss[member], self.best_weights[member] = loss, weights[member]
                self.waited[member] = 0
        return bool((self.waited >= patience).all())

    def _loss(self, weights: Array, rows: Examples) -> float:
        z = raw_outputs(self.architecture, weights[None], rows.x)[0].T
        losses = LOSSES[rows.layout.output].per_row(z, as_targets(rows.y, rows.layout, z.dtype))
        return float((losses if rows.weights is None else losses * rows.weights).mean())
