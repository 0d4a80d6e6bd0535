"""Shuffled mini-batches for a stack of networks, each with training rows of its own."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple

import numpy as np

from nncore.architecture import Architecture
from nncore.arrays import Array, Layout
from nncore.losses import as_targets
from nncore.training.augmentation import augment

CHUNK_VALUES = 1 << 16  # gathered per network at a time
ROW_MULTIPLE = 8  # BLAS works on this many rows at once


class Examples(NamedTuple):
    """One network's training rows.

    Parameters
    ----------
    x : array of shape (rows, layout.columns)
        Scaled inputs, with no missing values. The network computes in their dtype.
    y : array of shape (rows,)
        Class indices from 0, or values.
    layout : Layout
    weights : array of shape (rows,), optional
        Sample weights. A weight of 2 counts as the row given twice.

    Examples
    --------
    >>> Examples(np.eye(3, dtype="float32"), np.array([0, 1, 1]), Layout(3, output="sigmoid")).x.shape
    (3, 3)
    """

    x: Array
    y: Array
    layout: Layout
    weights: Array | None = None

    def take(self, rows: Array) -> Examples:
        weights = None if self.weights is None else self.weights[rows]
        return Examples(self.x[rows], self.y[rows], self.layout, weights)


def batch_shape(rows: int, batch_size: int) -> tuple[int, int]:
    """Steps per epoch, and rows per batch. Batches are of even size, so that none is small and noisy."""
    batch_size = batch_size or rows + ROW_MULTIPLE
    steps = ceil(rows / batch_size)
    return steps, min(batch_size, ceil(rows / steps / ROW_MULTIPLE) * ROW_MULTIPLE)


class Batches:
    """Batches are padded with a row of zero weight, so that folds of unequal size can be stacked."""

    def __init__(
        self, architecture: Architecture, stack: Sequence[Examples], rngs: Sequence[np.random.Generator]
    ) -> None:
        self.recipe, self.layout, self.rngs = architecture.recipe, architecture.layout, rngs
        self.counts = [len(examples.y) for examples in stack]
        self.steps, self.batch_rows = batch_shape(self.counts[0], self.recipe.batch_size)
        *starts, padding = accumulate(self.counts, initial=0)
        self.x = np.zeros((padding + 1, self.layout.columns + 1), stack[0].x.dtype)
        self.x[:, -1] = 1
        self.y, self.sample_weight = np.zeros((2, padding + 1), self.x.dtype)
        self.order = np.full((len(stack), self.batch_rows * self.steps), padding)
        for examples, order, start, count in zip(stack, self.order, starts, self.counts, strict=True):
            rows = slice(start, start + count)
            order[:count] = np.arange(start, start + count)
            weights = np.ones(count) if examples.weights is None else examples.weights
            self.x[rows, :-1], self.y[rows] = examples.x, examples.y
            self.sample_weight[rows] = weights * (self.steps / (weights.sum() or 1))

    def epoch(self) -> Iterator[tuple[Array, Array, Array]]:
        """Each batch's inputs, targets and sample weights, as `Network` takes them."""
        for order, rng, count in zip(self.order, self.rngs, self.counts, strict=True):
            rng.shuffle(order[:count])
        batches = self.order.reshape(-1, self.batch_rows, self.steps).transpose(2, 0, 1)
        chunk_steps = max(1, CHUNK_VALUES // (self.batch_rows * self.x.shape[1]))
        for first in range(0, self.steps, chunk_steps):
            rows = batches[first : first + chunk_steps].copy()
            x = self.x.take(rows, axis=0)
            for network, rng in enumerate(self.rngs):
                augment(x[:, network], self.recipe, self.layout, rng)
            targets = as_targets(self.y.take(rows), self.layout, x.dtype)
            yield from zip(x.mT, targets, self.sample_weight.take(rows)[:, :, None], strict=True)
