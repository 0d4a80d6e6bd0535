"""Raw rows to a table of predictions."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from nncore.arrays import Array
from sweeps.data.new_rows import read_new_rows
from sweeps.errors import SweepsError
from sweeps.evaluate.metrics import probabilities
from sweeps.model.ensemble import Ensemble


def predictions(
    model: Ensemble, source: Any, labels: Array, keep: Sequence[str] = ()
) -> Iterator[pd.DataFrame]:
    """Chunks of the kept columns, `prediction` (one of `labels`, for classes), and `p_<label>` per class."""
    schema = model.metadata.table
    names = [f"p_{label}" for label in schema.classes]
    if taken := sorted({"prediction", *names}.intersection(keep)):
        raise SweepsError(f"Cannot keep the column {taken[0]!r}, as the output has one too. Rename it.")
    for features, kept in read_new_rows(source, schema, keep):
        z = model.outputs(features)
        if schema.classes:
            p = probabilities(z)
            predicted = pd.DataFrame(p, columns=names)
            predicted.insert(0, "prediction", labels[p.argmax(axis=1)])
        else:
            predicted = pd.DataFrame({"prediction": z[:, 0]})
        yield pd.concat([kept.reset_index(drop=True), predicted], axis=1) if keep else predicted
