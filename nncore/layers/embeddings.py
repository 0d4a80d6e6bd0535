"""The input layer: learned vectors for numbers and for categories."""

import numpy as np

from nncore.arrays import Array, Layout, buffer, buffer_like
from nncore.layers.core import Parameter

CATEGORY_SIZE = 8


class NumberEmbedding:
    """Maps each number x to mix·f(a·x + b), with `lines` holding a and b for every unit.

    Periodic: f is the cosine, and the lines are learned.
    Piecewise linear: f clips to [−½, ½], and each line is fixed, to rise across one bin.
    """

    def __init__(self, lines: Parameter, mix: Parameter, rows: int, *, periodic: bool) -> None:
        self.lines, self.mix, self.periodic = lines, mix, periodic
        stack, numbers, units, _ = lines.value.shape
        self.x = buffer((stack, numbers, 2, rows), lines.value.dtype, fill=1)
        self.phase = buffer((stack, numbers, units, rows), lines.value.dtype)
        self.basis = buffer_like(self.phase) if periodic else self.phase

    def forward(self, numbers: Array, out: Array) -> None:
        self.x[:, :, 0] = numbers
        np.matmul(self.lines.value, self.x, out=self.phase)
        if self.periodic:
            np.cos(self.phase, out=self.basis)
        else:
            self.phase.clip(-0.5, 0.5, out=self.basis)
        np.matmul(self.mix.value, self.basis, out=self._by_number(out))

    def backward(self, d_out: Array) -> None:
        d_out = self._by_number(d_out)
        np.matmul(d_out, self.basis.mT, out=self.mix.gradient)
        if self.periodic:
            d_phase = np.matmul(-self.mix.value.mT, d_out, out=self.basis)
            d_phase *= np.sin(self.phase, out=self.phase)
            np.matmul(d_phase, self.x.mT, out=self.lines.gradient)

    def _by_number(self, units: Array) -> Array:
        return units.reshape(*self.mix.value.shape[:3], -1, copy=False)


class CategoryEmbedding:
    """Looks codes up in one table, (stack, levels of all columns, CATEGORY_SIZE)."""

    def __init__(self, table: Parameter, vocabularies: tuple[int, ...]) -> None:
        self.table = table
        self.starts = np.cumsum((0, *vocabularies[:-1]))[:, None]
        self.members = np.arange(len(table.value))[:, None, None]

    def forward(self, codes: Array, out: Array) -> None:
        self.places = np.broadcast_to(codes.astype(np.intp) + self.starts, (len(out), *codes.shape[1:]))
        out[:] = self.table.value[self.members, self.places].mT.reshape(out.shape)

    def backward(self, d_out: Array) -> None:
        cells = self.places[:, :, None] * CATEGORY_SIZE + np.arange(CATEGORY_SIZE)[:, None]
        for gradient, cell, d_cell in zip(self.table.gradient, cells, d_out, strict=True):
            gradient[:] = np.bincount(cell.ravel(), d_cell.ravel(), gradient.size).reshape(gradient.shape)


class Embeddings:
    """Puts the learned vectors first, then the numbers and flags as they came."""

    def __init__(
        self,
        layout: Layout,
        numbers: NumberEmbedding | None,
        categories: CategoryEmbedding | None,
        out: Array,
    ) -> None:
        self.layout, self.numbers, self.categories, self.out = layout, numbers, categories, out
        self.plain = layout.numbers + layout.flags
        self.learned = out.shape[1] - 1 - self.plain
        self.split = self.learned - len(layout.vocabularies) * CATEGORY_SIZE

    def forward(self, x: Array) -> Array:
        self.out[:, self.learned : -1] = x[:, : self.plain]
        if self.numbers:
            self.numbers.forward(x[:, : self.layout.numbers], self.out[:, : self.split])
        if self.categories:
            self.categories.forward(x[:, self.plain : -1], self.out[:, self.split : self.learned])
        return self.out

    def backward(self, d_out: Array) -> Array:
        if self.numbers:
            self.numbers.backward(d_out[:, : self.split])
        if self.categories:
            self.categories.backward(d_out[:, self.split : self.learned])
        return d_out[:, :0]
