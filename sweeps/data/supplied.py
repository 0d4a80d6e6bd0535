"""Test rows that the user supplies, read with the training schema."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeps.columns.categories import levels_of
from sweeps.columns.cells import Text, as_text, keep_rows, read_all
from sweeps.columns.convert import Converter
from sweeps.columns.inference import Inference
from sweeps.columns.schema import Schema
from sweeps.columns.target import read_answers
from sweeps.data import design
from sweeps.data.dataset import Features
from sweeps.data.matching import open_like, wanted_features
from sweeps.data.roles import Roles
from sweeps.errors import SweepsError
from sweeps.io.names import NameFinder
from sweeps.io.readers import Input


class SuppliedRows(NamedTuple):
    features: Features
    y: NDArray[Any]
    weights: NDArray[np.float64]  # 1 without a weight column
    groups: NDArray[np.int32]  # one for each row without a group column
    warnings: list[str]


def read_supplied_rows(
    rows: Input, schema: Schema, roles: Roles, training_groups: Text | None
) -> SuppliedRows:
    try:
        test = _read(rows, schema, roles, training_groups)
    except SweepsError as error:
        raise SweepsError(f"In the test rows: {error}") from error
    return test._replace(warnings=[f"In the test rows: {warning}" for warning in test.warnings])


def _read(rows: Input, schema: Schema, roles: Roles, training_groups: Text | None) -> SuppliedRows:
    source = open_like(rows, schema)
    NameFinder(source.names).require(schema.target, "to score against")
    spelled = [name for name in source.names if name in (schema.target, roles.group, roles.weight)]
    cells, row_numbers = read_all(source, {**wanted_features(schema, source), **dict.fromkeys(spelled)})

    warnings = list(source.notes)
    converter = Converter(row_numbers, warnings.append, new_file=True, decimal=source.decimal)
    y, known = read_answers(schema, as_text(cells.pop(schema.target)), converter)
    if not known.any():
        raise SweepsError(f"No row has a value of {schema.target!r}. For such rows, use `sweeps predict`.")
    if not known.all():
        warnings.append(f"Rows without a target are left out: {(~known).sum():,}.")
    labelled = keep_rows(cells, known)
    converter = replace(converter, row_numbers=row_numbers[labelled])

    weights, groups = np.ones(len(labelled)), np.arange(len(labelled), dtype=np.int32)
    if roles.weight in cells:
        inference = Inference(source, schema.reading)
        weights = design.read_weights(roles.weight, cells[roles.weight], converter.row_numbers, inference)
    if roles.group in cells and training_groups is not None:
        names = as_text(cells[roles.group])
        groups = design.read_groups(names)
        if shared := len(set(levels_of(names)).intersection(levels_of(training_groups))):
            warnings.append(f"{shared:,} of the groups are also trained on, which flatters the test error.")
    return SuppliedRows(converter.features(schema, cells), y[labelled], weights, groups, warnings)
