"""Raw rows to a table of predictions."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nncore.arrays import Array
from sweeps.data.new_rows import read_new_rows
from sweeps.errors import SweepsError
from sweeps.evaluate.metrics import probabilities
from sweeps.formatting import join_words
from sweeps.model.ensemble import Ensemble

FAR_OUTSIDE = 0.2  # of a number's range in training
MAX_NAMED_ROWS, MAX_NAMED_COLUMNS = 20, 5

_log = logging.getLogger(__name__)


def predictions(
    model: Ensemble, source: Any, labels: Array, keep: Sequence[str] = ()
) -> Iterator[pd.DataFrame]:
    """Chunks of the kept columns, `prediction` (one of `labels`, for classes), and `p_<label>` per class."""
    schema, offsets = model.metadata.table, np.array(model.metadata.head.decision_offsets)
    names = [f"p_{label}" for label in schema.classes]
    if taken := sorted({"prediction", *names}.intersection(keep)):
        raise SweepsError(f"Cannot keep the column {taken[0]!r}, as the output has one too. Rename it.")
    low, high = model.ranges + FAR_OUTSIDE * np.diff(model.ranges, axis=0) * [[-1], [1]]
    far_rows, far_columns = [], np.zeros(len(low), bool)
    for features, kept in read_new_rows(source, schema, keep):
        z, is_far = model.outputs(features), (features.numbers < low) | (features.numbers > high)
        far_rows.append(is_far.any(axis=1))
        far_columns |= is_far.any(axis=0)
        if schema.classes:
            predicted = pd.DataFrame(probabilities(z), columns=names)
            predicted.insert(0, "prediction", labels[probabilities(z + offsets).argmax(axis=1)])
        else:
            predicted = pd.DataFrame({"prediction": z[:, 0]})
        yield pd.concat([kept.reset_index(drop=True), predicted], axis=1) if keep else predicted
    if far_columns.any():
        owners = [column.name for column in schema.columns for _ in column.number_names]
        columns = list(dict.fromkeys(repr(owners[index]) for index in np.flatnonzero(far_columns)))
        rows = _first_few(1 + np.flatnonzero(np.concatenate(far_rows)), MAX_NAMED_ROWS)
        _log.warning(
            f"Some rows lie far outside the training range of {_first_few(columns, MAX_NAMED_COLUMNS)}, "
            f"so their predictions are extrapolations: {rows} (the first row of data is 1)."
        )


def _first_few(items: Sequence[object] | Array, count: int) -> str:
    rest = [f"{len(items) - count:,} more"] if len(items) > count else []
    return join_words([*map(str, items[:count]), *rest])
