"""Early stopping, on rows split off the training rows."""

from collections.abc import Sequence

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array
from nncore.losses import as_targets
from nncore.network import raw_outputs
from nncore.training.batches import Examples

VALIDATION_FRACTION = 0.1


def validation_split(examples: Examples, rng: np.random.Generator) -> tuple[Examples, Examples]:
    """The rows to train on, and the validation rows that say when to stop."""
    order = rng.permutation(len(examples.y))
    count = max(1, round(VALIDATION_FRACTION * len(order)))
    return examples.take(order[count:]), examples.take(order[:count])


class EarlyStopping:
    """Keeps each network's best weights, until it has gone `patience` epochs without better ones."""

    def __init__(self, architecture: Architecture, validation: Sequence[Examples], weights: Array) -> None:
        self.architecture, self.validation = architecture, validation
        self.best_weights = weights.copy()
        self.best_loss = np.full(len(weights), np.inf)
        self.waited = np.zeros(len(weights), int)

    def all_stopped(self, weights: Array) -> bool:
        patience = self.architecture.recipe.patience
        for network in np.flatnonzero(self.waited < patience).tolist():
            loss = self._loss(weights[network], self.validation[network])
            self.waited[network] += 1
            if loss < self.best_loss[network]:
                self.best_loss[network], self.best_weights[network] = loss, weights[network]
                self.waited[network] = 0
        return bool((self.waited >= patience).all())

    def _loss(self, weights: Array, rows: Examples) -> float:
        z = raw_outputs(self.architecture, weights[None], rows.x)[0].T
        losses = self.architecture.loss.per_row(z, as_targets(rows.y, rows.layout, z.dtype))
        return float((losses if rows.weights is None else losses * rows.weights).mean())
