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
    """One network's training rows."""

    x: Array  # (rows, layout.columns)
    y: Array  # (rows,) class numbers or values
    layout: Layout
    weights: Array | None = None

    def take(self, rows: Array) -> "Examples":
        return Examples(
            self.x[rows], self.y[rows], self.layout, None if self.weights is None else self.weights[rows]
        )


def batching(rows: int, batch_size: int) -> tuple[int, int]:
    """Steps per epoch, and the slots of a batch. Rows spread evenly, so that no batch is a noisy stub."""
    batch_size = batch_size or rows + ROW_MULTIPLE
    steps = ceil(rows / batch_size)
    return steps, min(batch_size, ceil(rows / steps / ROW_MULTIPLE) * ROW_MULTIPLE)


class Batches:
    """Spare slots hold a row whose share of the loss is zero, so folds of unequal size can be stacked."""

    def __init__(
        self, architecture: Architecture, stack: Sequence[Examples], rngs: Sequence[np.random.Generator]
    ) -> None:
        self.recipe, self.layout, self.rngs = architecture.recipe, architecture.layout, rngs
        self.counts = [len(examples.y) for examples in stack]
        self.steps, self.slots = batching(self.counts[0], self.recipe.batch_size)
        *starts, spare = accumulate(self.counts, initial=0)
        self.x = np.zeros((spare + 1, self.layout.columns + 1), stack[0].x.dtype)
        self.x[:, -1] = 1
        self.y, self.shares = np.zeros((2, spare + 1), self.x.dtype)
        self.order = np.full((len(stack), self.slots * self.steps), spare)
        for examples, order, start, count in zip(stack, self.order, starts, self.counts, strict=True):
            rows = slice(start, start + count)
            order[:count] = np.arange(start, start + count)
            weights = np.ones(count) if examples.weights is None else examples.weights
            self.x[rows, :-1], self.y[rows] = examples.x, examples.y
            self.shares[rows] = weights * (self.steps / (weights.sum() or 1))

    def epoch(self) -> Iterator[tuple[Array, Array, Array]]:
        """Inputs, targets and shares, as `Network` takes them."""
        for order, rng, count in zip(self.order, self.rngs, self.counts, strict=True):
            rng.shuffle(order[:count])
        dealt = self.order.reshape(-1, self.slots, self.steps).transpose(2, 0, 1)
        at_once = max(1, CHUNK_VALUES // (self.slots * self.x.shape[1]))
        for first in range(0, self.steps, at_once):
            rows = dealt[first : first + at_once].copy()
            x = self.x.take(rows, axis=0)
            for member, rng in enumerate(self.rngs):
                augment(x[:, member], self.recipe, self.layout, rng)
            targets = as_targets(self.y.take(rows), self.layout, x.dtype)
            yield from zip(x.mT, targets, self.shares.take(rows)[:, :, None], strict=True)
