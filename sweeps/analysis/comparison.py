"""Whether one study's model is better than another's, on the dev rows that they share."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nncore.arrays import Array
from sweeps.analysis.labelled_rows import model_metric
from sweeps.analysis.training import Training
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import subsample
from sweeps.errors import SweepsError
from sweeps.evaluate.comparison import SIGNIFICANCE, corrected_t_test
from sweeps.model.estimate import JACKKNIFE_BLOCKS, jackknife
from sweeps.model.model import Model

MIN_UNITS = 20
MAX_VALUES = 2_000_000  # rows × outputs
MAX_TRAINING_RATIO = 1.05  # beyond it, the study whose folds train on more rows has an advantage


def compare_models(names: tuple[str, str], model: Model, first: Training, second: Training) -> dict[str, Any]:
    """In the metric of `model`, which is the first one's. Test rows take no part, as they choose nothing."""
    reason = next(_differences(first, second), None)
    rows = np.intersect1d(first.dev_rows, second.dev_rows)
    if not reason and len(np.unique(first.data.units(rows))) < MIN_UNITS:
        reason = f"they share fewer than {MIN_UNITS} dev rows or groups. Give both the same seed and folds"
    if reason:
        raise SweepsError(f"{names[0]} and {names[1]} cannot be compared: {reason}.")
    rows = subsample(rows, MAX_VALUES // first.held_out.shape[1])
    (name, metric), (y, weights) = model_metric(model), first.data.y_and_weights(rows)
    outputs = np.array([first.held_out[rows], second.held_out[rows]], float)
    units = first.data.units(rows)
    if first.setup.spec.data.order_by and first.data.groups is None:  # neighbours in time err alike
        units = np.arange(len(rows)) * JACKKNIFE_BLOCKS // len(rows)
    errors, left_out = metric(outputs, y, weights), jackknife(outputs, y, weights, units, metric) @ [1, -1]
    difference, blocks = float(errors[0] - errors[1]), len(left_out)
    # These act as the differences on so many folds, also for a metric that is no mean over rows.
    pseudo_values = difference + (blocks - 1) * (left_out.mean() - left_out)
    standard_error, p_value = corrected_t_test(pseudo_values.tolist(), 1 / (blocks - 1))
    sizes = first.setup.train_rows, second.setup.train_rows
    favoured = [names[int(np.argmax(sizes))]] if max(sizes) > MAX_TRAINING_RATIO * min(sizes) else []
    used = [{column.name for column in each.setup.table.used_columns} for each in (first, second)]
    return {
        "a": names[0],
        "b": names[1],
        "metric": name,
        "rows": len(rows),
        "errors": errors.tolist(),
        "difference": difference,
        "standard_error": standard_error,
        "p_value": p_value,
        "better": names[difference > 0] if p_value < SIGNIFICANCE else None,
        "own_columns": [sorted(used[0] - used[1]), sorted(used[1] - used[0])],
        "warnings": [f"The folds of {each} train on more rows, which favours it." for each in favoured],
    }


def _differences(first: Training, second: Training) -> Iterator[str]:
    """Why the two cannot be paired."""
    tables, specs = zip(*((each.setup.table, each.setup.spec.data) for each in (first, second)), strict=True)
    count, other_count = len(first.held_out), len(second.held_out)
    if tables[0].task != tables[1].task:
        yield f"one is {tables[0].task} and the other {tables[1].task}"
    if count != other_count:
        yield f"they have {count:,} and {other_count:,} labelled rows. Score both on new ones with `evaluate`"
    if not _are_equal(first.data.y[:count], second.data.y[:count]):
        are_alike = tables[0].target == tables[1].target
        yield "their rows differ, or are in another order" if are_alike else "they predict different targets"
    if not _share_values(first, second):
        yield "their rows differ, or are in another order"
    groups = [spec.group or table.found_group for spec, table in zip(specs, tables, strict=True)]
    has_copies_apart = [spec.group is False for spec in specs]
    are_copies_treated_alike = len(set(has_copies_apart)) == 1 or first.data.groups is second.data.groups
    if groups[0] != groups[1] or specs[0].order_by != specs[1].order_by or not are_copies_treated_alike:
        yield "they are validated with different groups or time orders, so one has the easier task"
    if (specs[0].weight, specs[0].class_weight) != (specs[1].weight, specs[1].class_weight):
        yield "they weight the rows differently"


def _share_values(first: Training, second: Training) -> bool:
    """Whether any column of both is the same in both. The others may have been reworked."""
    rows, maps = (
        subsample(np.arange(len(first.held_out)), 1000),
        [ColumnMap(each.setup.table) for each in (first, second)],
    )
    a, b = (
        {
            (column.name, column.kind): values
            for column, values in zip(own.columns, own.values(each.data.features.take(rows)).T, strict=True)
        }
        for own, each in zip(maps, (first, second), strict=True)
    )
    shared = a.keys() & b.keys()
    is_sorted = (
        np.count_nonzero(np.diff(first.data.y[rows])) < MIN_UNITS
    )  # or else equal targets are proof enough
    return not is_sorted or not shared or any(_are_equal(a[key], b[key]) for key in shared)


def _are_equal(first: Array, second: Array) -> bool:
    return bool(np.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True))
