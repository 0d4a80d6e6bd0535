"""A hash that changes when a study would learn something else, and not when a table is saved another way."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.columns.schema import Schema
from sweeps.io.names import folded

_BLOCK_CELLS = 2**18


def fingerprint(schema: Schema, arrays: list[NDArray[Any] | None], facts: list[object]) -> str:
    columns = [(folded(column.name), column.kind, column.levels) for column in schema.used_columns]
    classes = [label.casefold().removesuffix(".0") for label in schema.classes]
    shapes = [None if array is None else array.shape for array in arrays]
    digest = hashlib.sha256(json.dumps([schema.task, classes, columns, shapes, facts]).encode())
    for array in arrays:
        cells = np.empty(0) if array is None else array.reshape(-1)
        for start in range(0, len(cells), _BLOCK_CELLS):
            block = cells[start : start + _BLOCK_CELLS]
            digest.update((_rounded(block) if block.dtype.kind == "f" else block).tobytes())
    return digest.hexdigest()[:32]


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float32]:
    """Formats differ in the last digits of a float, so only those count that a float32 network sees."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32) + np.float32(0)  # the sum makes -0 into 0
    rounded[np.isnan(rounded)] = np.nan  # NaN has many bit patterns
    return rounded
