"""The array type, and the shape of the problem that a network is built for.

Inside a network every array is (stack, units, rows): one leading entry per network, and rows last so
that elementwise passes run over long contiguous stretches.
"""

from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Output = Literal["sigmoid", "softmax", "identity"]

CACHE_LINE = 64  # bytes


def buffer(shape: tuple[int, ...], dtype: np.dtype, fill: float = 0) -> Array:
    """An array that starts on a cache line. NumPy's own do not, so half their vector loads straddle two."""
    size = prod(shape) * dtype.itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    array = raw[start : start + size].view(dtype).reshape(shape)
    array.fill(fill)
    return array


def buffer_like(array: Array) -> Array:
    return buffer(array.shape, array.dtype)


@dataclass(frozen=True)
class Layout:
    """The columns of `x` are numbers, then flags, then one code per vocabulary."""

    numbers: int
    flags: int = 0  # indicators, which are neither embedded nor given noise
    vocabularies: tuple[int, ...] = ()  # the number of levels of each embedded category column
    output: Output = "identity"
    outputs: int = 1
    image: tuple[int, ...] | None = None  # height, width and perhaps channels of the numbers

    @property
    def columns(self) -> int:
        return self.numbers + self.flags + len(self.vocabularies)
