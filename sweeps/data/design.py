"""The columns that shape validation and are no input themselves: groups, order and weights."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.columns.categories import level_codes, levels_of
from sweeps.columns.cells import Cells, Numbers, Text, as_text
from sweeps.columns.inference import Inference
from sweeps.columns.schema import Schema
from sweeps.data.dataset import MISSING_LEVEL, Rows
from sweeps.errors import SweepsError, suggest


def read_groups(text: Text) -> NDArray[np.int32]:
    """Group numbers. A row without a group is a group of its own."""
    levels = levels_of(text)
    groups = level_codes(text, levels)
    alone = groups == MISSING_LEVEL
    groups[alone] = len(levels) + np.arange(alone.sum())
    return groups


def read_order(name: str, cells: Cells, row_numbers: Rows, inference: Inference) -> NDArray[np.float64]:
    order = _row_values(cells, inference.number(name, cells)[1])
    if isinstance(cells, Text) and np.isnan(order).any():
        days = inference.date(name, cells)[1][cells.places]
        order = min(order, days, key=lambda values: np.isnan(values).sum())
    _require(
        np.isfinite(order), f"To order by {name!r}, every row needs a date or a number", cells, row_numbers
    )
    return order


def read_weights(name: str, cells: Cells, row_numbers: Rows, inference: Inference) -> NDArray[np.float64]:
    weights = _row_values(cells, inference.number(name, cells)[1])
    is_valid = np.isfinite(weights) & (weights >= 0)
    _require(is_valid, f"To weight by {name!r}, every row needs a number of at least 0", cells, row_numbers)
    if not weights.any():
        raise SweepsError(f"Every weight in {name!r} is 0. Give some rows a positive weight.")
    return weights


def named_class_weights(schema: Schema, named: dict[str, float]) -> NDArray[np.float64]:
    """The weight of each class. Those not named have 1."""
    weights = np.ones(len(schema.classes))
    for label, weight in named.items():
        code = level_codes(Text.of(pa.array([label])), schema.classes)[0]
        if code < 0:
            raise SweepsError(
                f"`class_weight` names {label!r}, which is no class. {suggest(label, schema.classes)}"
            )
        if weight <= 0:
            raise SweepsError(f"`class_weight` gives {label!r} the weight {weight}. Use a positive number.")
        weights[code] = weight
    return weights


def _row_values(cells: Cells, values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values.copy() if isinstance(cells, Numbers) else values[cells.places]


def _require(is_valid: NDArray[np.bool_], rule: str, cells: Cells, row_numbers: Rows) -> None:
    if not is_valid.all():
        row = int(is_valid.argmin())
        cell = as_text(cells.take(np.array([row]))).cell(0)
        found = repr(cell[:60]) if cell else "nothing"
        raise SweepsError(f"{rule}, and row {row_numbers[row]} holds {found}. Mend or remove that row.")
