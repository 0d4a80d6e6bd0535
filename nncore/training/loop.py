"""The training loop."""

from collections import defaultdict
from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array, Layout, buffer
from nncore.initializers import initial_weights
from nncore.network import Network, raw_outputs
from nncore.recipe import Recipe
from nncore.training.batches import Batches, Examples, batch_shape
from nncore.training.early_stopping import EarlyStopping, validation_split
from nncore.training.optimizers import OPTIMIZERS, SCHEDULES, flush_denormals
from nncore.training.penalties import Penalty
from nncore.training.radial import fit_radial

SNAPSHOTS = 10
FLUSH_EVERY = 128  # steps
RATE_FACTORS = {"basis": 10.0, "scale": 5.0}  # on the learning rate: these move further than weights


class DivergedError(ArithmeticError):
    """The loss overflowed."""


class Trained(NamedTuple):
    """A trained network, as `train` returns it.

    Attributes
    ----------
    architecture : Architecture
        Its recipe and layout. `architecture.views(snapshots)` gives the weights by layer.
    epochs : tuple of int
        The epoch after which each snapshot was taken. The first is 0.
    snapshots : array of shape (len(epochs), parameters)
        The weights during training. The last row, `weights`, is the result.

    Examples
    --------
    >>> [network] = train(Recipe(), [Examples(np.eye(3), np.ones(3), Layout(3))])
    >>> network.predict(np.eye(3)).shape
    (3, 1)
    """

    architecture: Architecture
    epochs: tuple[int, ...]
    snapshots: Array

    @property
    def weights(self) -> Array:
        return np.asarray(self.snapshots[-1])

    def predict(self, x: Array) -> Array:
        """Probabilities or values, (rows, outputs), for `x` with the columns of the training rows."""
        z = raw_outputs(self.architecture, self.snapshots[-1:], x)[0]
        self.architecture.loss.predict(z.T, z.T)
        return np.asarray(z)


def train(recipe: Recipe, folds: Sequence[Examples], *, keys: Sequence[int] | None = None) -> list[Trained]:
    """Trains one network per entry of `folds`, stacking those whose shapes allow it.

    Parameters
    ----------
    recipe : Recipe
    folds : sequence of Examples
        Each network's training rows.
    keys : sequence of int, optional
        Each network's random stream, by default its index. A network depends on the recipe, its rows and
        its key, and not on the other networks.

    Returns
    -------
    list of Trained
        In the order of `folds`. DivergedError is raised as soon as any loss overflows.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 200, dtype="float32")[:, None]
    >>> [network] = train(Recipe(learning_rate=0.02), [Examples(x, x[:, 0] ** 2, Layout(numbers=1))])
    >>> bool(abs(network.predict(x) - x**2).mean() < 0.05)
    True
    """
    rngs = [np.random.default_rng([recipe.seed, 1 + key]) for key in keys or range(len(folds))]
    if recipe.is_radial:
        return [_train_radial(recipe, fold, rng) for fold, rng in zip(folds, rngs, strict=True)]
    validation: Sequence[Examples] = ()
    if recipe.patience:
        folds, validation = zip(*map(validation_split, folds, rngs, strict=True), strict=True)
    stacks: dict[tuple[Layout, tuple[int, int]], list[int]] = defaultdict(list)
    for index, fold in enumerate(folds):
        stacks[fold.layout, batch_shape(len(fold.y), recipe.batch_size)].append(index)

    trained: dict[int, Trained] = {}
    for (layout, _), indices in stacks.items():
        architecture = Architecture(recipe, layout)
        weights = buffer((len(indices), architecture.size), folds[0].x.dtype)
        weights[:] = [initial_weights(architecture, folds[i].x, folds[i].y, rngs[i]) for i in indices]
        batches = Batches(architecture, [folds[i] for i in indices], [rngs[i] for i in indices])
        stopping = (
            EarlyStopping(architecture, [validation[i] for i in indices], weights) if validation else None
        )
        with np.errstate(all="ignore"):  # each step checks for overflow
            epochs, snapshots = _run_epochs(architecture, weights, batches, stopping)
        trained |= {index: Trained(architecture, epochs, snapshots[:, k]) for k, index in enumerate(indices)}
    return [trained[index] for index in range(len(folds))]


def _train_radial(recipe: Recipe, examples: Examples, rng: np.random.Generator) -> Trained:
    architecture = Architecture(recipe, examples.layout)
    with np.errstate(all="ignore"):
        try:
            snapshots = fit_radial(architecture, examples, rng)
        except np.linalg.LinAlgError:
            raise DivergedError("The equations of the output layer have no stable solution.") from None
    _check_finite(snapshots)
    return Trained(architecture, tuple(range(len(snapshots))), snapshots)


def _run_epochs(
    architecture: Architecture, weights: Array, batches: Batches, stopping: EarlyStopping | None
) -> tuple[tuple[int, ...], Array]:
    recipe = architecture.recipe
    network = Network(architecture, weights, batches.batch_rows, np.random.default_rng([recipe.seed, 0]))
    penalty = Penalty(architecture, weights, batches.counts)
    optimizer = OPTIMIZERS[recipe.optimizer](architecture, network.gradient)
    schedule, total, step = SCHEDULES[recipe.schedule], recipe.epochs * batches.steps, 0
    epochs = tuple(sorted({round(recipe.epochs * i / SNAPSHOTS) for i in range(SNAPSHOTS + 1)}))
    result = stopping.best_weights if stopping else weights
    snapshots = [result.copy()]
    steps = architecture.views(network.gradient)
    boosted = [(steps[name], factor) for name, factor in RATE_FACTORS.items() if name in steps]

    for epoch in range(1, recipe.epochs + 1):
        if recipe.dropout_fades and 2 * epoch > recipe.epochs:
            for dropout in network.dropouts:
                dropout.fade(2 * (1 - epoch / recipe.epochs))
        for x, targets, sample_weight in batches.epoch():
            for dropout in network.dropouts:
                dropout.redraw()
            _check_finite(network.forward(x))
            network.backward(targets, sample_weight)
            rate = recipe.learning_rate * schedule((step + 0.5) / total)
            penalty.add_gradient(network.gradient)
            penalty.decay(rate)
            optimizer.step(rate)
            for part, factor in boosted:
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
