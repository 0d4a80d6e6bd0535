"""The input layer: learned vectors for numbers and for categories."""

import numpy as np

from nncore.arrays import Array, Layout, buffer, buffer_like
from nncore.layers.core import Parameter


class NumberEmbedding:
    """Maps each number x to projection·f(a·x + b), with `basis` holding a and b for every unit.

    Periodic: f is the cosine, and a and b are learned.
    Piecewise linear: f clips to [−½, ½], and a and b are fixed, so that each unit rises across one bin.
    """

    def __init__(self, basis: Parameter, projection: Parameter, rows: int, periodic: bool) -> None:
        self.basis, self.projection, self.periodic = basis, projection, periodic
        stack, numbers, units, _ = basis.value.shape
        self.x = buffer((stack, numbers, 2, rows), basis.value.dtype, fill=1)
        self.phase = buffer((stack, numbers, units, rows), basis.value.dtype)
        self.features = buffer_like(self.phase) if periodic else self.phase

    def forward(self, numbers: Array, out: Array) -> None:
        self.x[:, :, 0] = numbers
        np.matmul(self.basis.value, self.x, out=self.phase)
        if self.periodic:
            np.cos(self.phase, out=self.features)
        else:
            self.phase.clip(-0.5, 0.5, out=self.features)
        np.matmul(self.projection.value, self.features, out=self._per_column(out))

    def backward(self, d_out: Array) -> None:
        d_out = self._per_column(d_out)
        np.matmul(d_out, self.features.mT, out=self.projection.gradient)
        if self.periodic:
            d_phase = np.matmul(-self.projection.value.mT, d_out, out=self.features)
            d_phase *= np.sin(self.phase, out=self.phase)
            np.matmul(d_phase, self.x.mT, out=self.basis.gradient)

    def _per_column(self, units: Array) -> Array:
        return units.reshape(*self.projection.value.shape[:3], -1, copy=False)


class CategoryEmbedding:
    """Looks codes up in one table, (stack, levels of all columns, size of a vector)."""

    def __init__(self, table: Parameter, vocabularies: tuple[int, ...]) -> None:
        self.table, self.size = table, table.value.shape[-1]
        self.starts = np.cumsum((0, *vocabularies[:-1]))[:, None]
        self.networks = np.arange(len(table.value))[:, None, None]

    def forward(self, codes: Array, out: Array) -> None:
        self.indices = np.broadcast_to(codes.astype(np.intp) + self.starts, (len(out), *codes.shape[1:]))
        out[:] = self.table.value[self.networks, self.indices].mT.reshape(out.shape)

    def backward(self, d_out: Array) -> None:
        cells = self.indices[:, :, None] * self.size + np.arange(self.size)[:, None]
        for gradient, cell, d_cell in zip(self.table.gradient, cells, d_out, strict=True):
            gradient[:] = np.bincount(cell.ravel(), d_cell.ravel(), gradient.size).reshape(gradient.shape)


class Embeddings:
    """Puts the learned vectors first, then the numbers and flags as they came."""

    def __init__(self, layout: Layout, parameters: dict[str, Parameter], out: Array, periodic: bool) -> None:
        self.layout, self.out, self.numbers, self.categories = layout, out, None, None
        if "basis" in parameters:
            basis, projection = parameters["basis"], parameters["projection"]
            self.numbers = NumberEmbedding(basis, projection, out.shape[2], periodic)
        if layout.vocabularies:
            self.categories = CategoryEmbedding(parameters["categories"], layout.vocabularies)
        self.unembedded = layout.numbers + layout.flags
        self.learned = out.shape[1] - 1 - self.unembedded
        self.split = self.learned - (
            len(layout.vocabularies) * self.categories.size if self.categories else 0
        )

    def forward(self, x: Array) -> Array:
        self.out[:, self.learned : -1] = x[:, : self.unembedded]
        if self.numbers:
            self.numbers.forward(x[:, : self.layout.numbers], self.out[:, : self.split])
        if self.categories:
            self.categories.forward(x[:, self.unembedded : -1], self.out[:, self.split : self.learned])
        return self.out

    def backward(self, d_out: Array) -> Array:
        if self.numbers:
            self.numbers.backward(d_out[:, : self.split])
        if self.categories:
            self.categories.backward(d_out[:, self.split : self.learned])
        return d_out[:, :0]
