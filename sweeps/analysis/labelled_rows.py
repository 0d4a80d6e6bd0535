"""Reading a whole table of new rows, with their targets if it has them."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.columns.cells import as_strings, read_columns
from sweeps.columns.convert import Converter
from sweeps.columns.inference import Inference
from sweeps.columns.schema import GROUP, WEIGHT
from sweeps.columns.target import read_target
from sweeps.config.spec import DataSpec
from sweeps.data.copies import hash_rows
from sweeps.data.dataset import Features, Rows
from sweeps.data.new_rows import open_like, read_new_rows
from sweeps.data.roles import balanced_class_weights, named_class_weights, read_groups, read_weights
from sweeps.errors import SweepsError
from sweeps.evaluate.metrics import METRICS, Metric, training_loss
from sweeps.model.model import Model


class NewRows(NamedTuple):
    features: Features
    labelled: Rows  # the rows that have a target; the next four hold one entry for each of them
    y: Array
    weights: Array  # as the study's metric counts them
    plain_weights: Array  # as the usual metrics do
    units: Rows  # each row's group, or else the row itself
    warnings: list[str]

    @property
    def key(self) -> str:
        """A hash of the values."""
        arrays = hash_rows(self.features), self.labelled, self.y, self.weights, self.units
        texts = "".join(self.features.texts.ravel().tolist()).encode(errors="replace")
        return hashlib.sha256(b"".join([*(array.tobytes() for array in arrays), texts])).hexdigest()[:12]


def read_rows(model: Model, rows: Any) -> NewRows:
    schema, warnings = model.metadata.table, list[str]()
    source = open_like(rows, schema)
    features = Features.concatenate(part for part, _ in read_new_rows(source, schema, warn=warnings.append))
    if not (count := len(features.numbers)):
        raise SweepsError("The table has no rows. Give one with the columns that the model learned from.")
    roles = {column.why: column.name for column in schema.columns if column.why in (GROUP, WEIGHT)}
    roles |= {WEIGHT: schema.weight_column.name} if schema.weight_column else {}
    cells, row_numbers = read_columns(
        source, dict.fromkeys({schema.target, *roles.values()} & {*source.names})
    )
    y, is_labelled = np.zeros(count, int), np.zeros(count, bool)
    if schema.target in cells and len((target := as_strings(cells[schema.target])).filled):
        column = Inference(source, DataSpec()).adapt(schema.target_column, target)[0]
        adapted = schema.model_copy(update={"target_column": column})
        y, is_labelled = read_target(adapted, target, Converter(row_numbers, warnings.append))
    labelled = np.flatnonzero(is_labelled)
    y, weights, units = y[labelled], np.ones(len(labelled)), labelled
    if schema.weight_column and roles[WEIGHT] in cells and len(labelled):
        weights = read_weights(
            schema.weight_column, cells[roles[WEIGHT]].take(labelled), row_numbers[labelled]
        )
    if roles.get(GROUP) in cells:
        units = read_groups(as_strings(cells[roles[GROUP]]), case_sensitive=False)[0][labelled].astype(
            np.intp
        )
    class_weight = model.metadata.scoring and model.metadata.scoring.class_weight
    if not class_weight or not len(y):
        return NewRows(features, labelled, y, weights, weights, units, warnings)
    if isinstance(class_weight, dict):
        by_class = named_class_weights(class_weight, schema.classes)
    else:
        by_class = balanced_class_weights(y, weights, len(schema.classes))
    return NewRows(features, labelled, y, weights * by_class[y], np.ones(len(y)), units, warnings)


def model_metric(model: Model, y: Array | None = None) -> tuple[str, Metric]:
    """The study's metric and its name. The training loss stands in for a user's own function."""
    scoring, for_classes = model.metadata.scoring, bool(model.ensemble.n_classes)
    metric = METRICS.get(scoring.metric if scoring else "") or training_loss(for_classes)
    name = next(name for name, each in METRICS.items() if each is metric)
    if y is not None:
        metric.check_targets(name, y)
    return name, metric.about(model.positive)
