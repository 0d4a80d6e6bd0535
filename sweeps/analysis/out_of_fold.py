"""Each labelled row's out-of-fold prediction, as a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sweeps.analysis.training import Training
from sweeps.data.new_rows import label_values
from sweeps.data.table import read_cells, read_table
from sweeps.errors import SweepsError
from sweeps.io.names import normalize_name
from sweeps.model.predictions import Predictions


def out_of_fold_table(training: Training, predictions: Predictions, keep: Sequence[str]) -> pd.DataFrame:
    """Its index holds the rows' positions in the table. A row that was in no dev fold has no values."""
    outputs, data = training.held_out, training.data
    rows = np.flatnonzero(~np.isnan(outputs[:, 0]))
    predicted = predictions.from_outputs(outputs[rows].astype(float), data.features.take(slice(0))).set_axis(
        rows
    )
    if len(rows) < len(outputs):
        labels = {"prediction": object} if data.n_classes else {}  # or whole numbers would become floats
        predicted = predicted.astype(labels).reindex(range(len(outputs)))
    predictions.check_keep(keep)
    table = pd.concat([_kept_columns(training, keep), predicted], axis=1) if keep else predicted
    return table.set_axis(pd.RangeIndex(len(table)) if data.positions is None else pd.Index(data.positions))


def _kept_columns(training: Training, keep: Sequence[str]) -> pd.DataFrame:
    """The target comes from the study's own copy of the rows, and other columns from its table."""
    schema, spec, y = (
        training.setup.table,
        training.setup.spec.data,
        training.data.y[: len(training.held_out)],
    )
    others = [name for name in keep if normalize_name(name) != normalize_name(schema.target)]
    columns = {}
    if others:
        if not spec.path or not (spec.path.startswith("builtin:") or Path(spec.path).exists()):
            raise SweepsError(
                f"Only {schema.target!r} can be kept, as the study's table is not here as a file."
            )
        table = read_table(spec, like=schema)
        if table.fingerprint != training.setup.fingerprint:
            raise SweepsError(
                f"{spec.path} has changed since the study ran, so only {schema.target!r} can be kept."
            )
        columns = read_cells(spec, schema, others, table.positions)
    target = {schema.target: label_values(schema)[y] if schema.classes else y}
    return pd.DataFrame(columns | target if len(others) < len(keep) else columns)
