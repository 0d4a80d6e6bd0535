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
MULTIPLY_ADD = 0.031  # nanoseconds, inside a matrix product; for cost estimates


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
    """The kinds of input column and the outputs of a network. Columns are numbers, then flags, then codes.

    Parameters
    ----------
    numbers : int
        How many numeric columns there are.
    flags : int, default=0
        How many indicator columns follow. They are neither embedded nor given noise.
    vocabularies : tuple of int, default=()
        The number of levels of each category column. Its codes count from 0.
    output : {"identity", "sigmoid", "softmax"}, default="identity"
        For regression, two classes, or more classes.
    outputs : int, default=1
        The number of classes, with "softmax".
    image : tuple of int, optional
        Height, width and perhaps channels, if the numbers are pixels.

    Examples
    --------
    >>> Layout(numbers=4, vocabularies=(12,), output="softmax", outputs=3).columns
    5
    """

    numbers: int
    flags: int = 0
    vocabularies: tuple[int, ...] = ()
    output: Output = "identity"
    outputs: int = 1
    image: tuple[int, ...] | None = None

    @property
    def columns(self) -> int:
        return self.numbers + self.flags + len(self.vocabularies)
