"""The training loop."""

from collections import defaultdict
from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array, Layout, buffer
from nncore.initializers import initial_weights
from nncore.losses import LOSSES
from nncore.network import Network, raw_outputs
from nncore.recipe import Recipe
from nncore.training.batches import Batches, Examples, batching
from nncore.training.early_stopping import EarlyStopping, hold_back
from nncore.training.optimizers import OPTIMIZERS, flush_denormals
from nncore.training.penalties import Penalty
from nncore.training.schedules import SCHEDULES

SNAPSHOTS = 10
FLUSH_EVERY = 128  # steps
RATE_FACTORS = {"lines": 10.0, "scale": 5.0}  # these have far to go, compared with a dense weight


class DivergedError(ArithmeticError):
    """The loss overflowed."""


class Trained(NamedTuple):
    architecture: Architecture
    epochs: tuple[int, ...]  # after which each snapshot was taken; the first is 0
    snapshots: Array  # (len(epochs), size); the last is the result

    @property
    def weights(self) -> Array:
        return np.asarray(self.snapshots[-1])

    def predict(self, x: Array) -> Array:
        """Probabilities or values, (rows, outputs)."""
        z = raw_outputs(self.architecture, self.snapshots[-1:], x)[0]
        LOSSES[self.architecture.layout.output].predict(z.T, z.T)
        return np.asarray(z)


def train(recipe: Recipe, folds: Sequence[Examples], *, keys: Sequence[int] | None = None) -> list[Trained]:
    """Trains one network per entry of `folds`, stacking those whose shapes allow it.

    A network depends on the recipe, its rows and its key (by default its place), and not on
    the others. Raises DivergedError as soon as any loss overflows.
    """
    rngs = [np.random.default_rng([recipe.seed, 1 + key]) for key in keys or range(len(folds))]
    held_back: Sequence[Examples] = ()
    if recipe.patience:
        folds, held_back = zip(*map(hold_back, folds, rngs), strict=True)
    stacks: dict[tuple[Layout, tuple[int, int]], list[int]] = defaultdict(list)
    for place, fold in enumerate(folds):
        stacks[fold.layout, batching(len(fold.y), recipe.batch_size)].append(place)

    trained: dict[int, Trained] = {}
    for (layout, _), places in stacks.items():
        architecture = Architecture(recipe, layout)
        weights = buffer((len(places), architecture.size), folds[0].x.dtype)
        weights[:] = [initial_weights(architecture, folds[p].x, folds[p].y, rngs[p]) for p in places]
        batches = Batches(architecture, [folds[p] for p in places], [rngs[p] for p in places])
        stopping = EarlyStopping(architecture, [held_back[p] for p in places], weights) if held_back else None
        with np.errstate(all="ignore"):  # overflow is looked for, once a step
            epochs, snapshots = _descend(architecture, weights, batches, stopping)
        trained |= {p: Trained(architecture, epochs, snapshots[:, m]) for m, p in enumerate(places)}
    return [trained[place] for place in range(len(folds))]


def _descend(
    architecture: Architecture, weights: Array, batches: Batches, stopping: EarlyStopping | None
) -> tuple[tuple[int, ...], Array]:
    recipe = architecture.recipe
    network = Network(architecture, weights, batches.slots, np.random.default_rng([recipe.seed, 0]))
    penalty = Penalty(architecture, weights, batches.counts)
    optimizer = OPTIMIZERS[recipe.optimizer](architecture, network.gradient)
    schedule, total, step = SCHEDULES[recipe.schedule], recipe.epochs * batches.steps, 0
    epochs = tuple(sorted({round(recipe.epochs * i / SNAPSHOTS) for i in range(SNAPSHOTS + 1)}))
    result = stopping.best_weights if stopping else weights
    snapshots = [result.copy()]
    steps = architecture.views(network.gradient)
    quickened = [(steps[name], factor) for name, factor in RATE_FACTORS.items() if name in steps]

    for epoch in range(1, recipe.epochs + 1):
        if recipe.dropout_fades and 2 * epoch > recipe.epochs:
            for dropout in network.dropouts:
                dropout.fade(2 * (1 - epoch / recipe.epochs))
        for x, targets, shares in batches.epoch():
            for dropout in network.dropouts:
                dropout.redraw()
            _check_finite(network.forward(x))
            network.backward(targets, shares)
            rate = recipe.learning_rate * schedule((step + 0.5) / total)
            penalty.add_gradient(network.gradient)
            penalty.decay(rate)
            optimizer.step(rate)
            for part, factor in quickened:
                part *= factor
            weights -= network.gradient
            step += 1
            if step % FLUSH_EVERY == 0:
                for values in (weights, *optimizer.moments):
                    flush_denormals(values)
        if stopping and stopping.all_stopped(weights):
            break
        if epoch in epochs:
            snapshots.append(result.copy())
    _check_finite(result)
    return epochs, np.stack(snapshots + [result] * (len(epochs) - len(snapshots)))


def _check_finite(values: Array) -> None:
    if not isfinite(np.vdot(values, values)):
        raise DivergedError("The loss overflowed. Lower the learning rate.")
