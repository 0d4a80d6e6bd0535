"""What an ensemble gives for rows in which one column is replaced."""

from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import Features, Rows
from sweeps.data.marginals import Marginal
from sweeps.model.ensemble import Ensemble

BLOCK_CELLS, MIN_BLOCK_ROWS = 4_000_000, 1024


class Variants(NamedTuple):
    """Each is a row, with one column taken from a donor."""

    rows: Rows
    columns: Rows
    donors: Rows


def varied_outputs(
    ensemble: Ensemble, columns: ColumnMap, features: Features, donors: Features, variants: Variants
) -> Array:
    """(variants, outputs)"""
    outputs = np.empty((len(variants.rows), len(ensemble.head.intercept)))
    size = max(MIN_BLOCK_ROWS, BLOCK_CELLS // len(columns.names))
    for start in range(0, len(outputs), size):
        rows, replaced, givers = (each[start : start + size] for each in variants)
        is_replaced = replaced[:, None] == np.arange(len(columns.names))
        mixed = columns.mixed(features.take(rows), donors.take(givers), is_replaced)
        outputs[start : start + size] = ensemble.outputs(mixed)
    return outputs


def conditional_outputs(
    ensemble: Ensemble, columns: ColumnMap, features: Features, values: dict[int, Array]
) -> dict[int, Array]:
    """By column, every row's outputs with that column at each of its values: (values, rows, outputs)."""
    sizes, count = [len(each) for each in values.values()], len(features.numbers)
    table = np.zeros((max(sizes, default=0), len(columns.names)))
    for column, own in values.items():
        table[: len(own), column] = own
    replaced, donors = (
        np.repeat(np.array([*values], int), sizes),
        np.array([k for size in sizes for k in range(size)], int),
    )
    variants = Variants(
        np.arange(count).repeat(len(donors)), np.tile(replaced, count), np.tile(donors, count)
    )
    outputs = varied_outputs(ensemble, columns, features, columns.features(table), variants)
    by_value = outputs.reshape(count, len(donors), outputs.shape[1]).swapaxes(0, 1)
    return dict(zip(values, np.split(by_value, np.cumsum(sizes, dtype=int)[:-1]), strict=False))


def random_rows(columns: ColumnMap, marginals: list[Marginal], count: int) -> Features:
    """Rows whose columns are drawn independently, each spread evenly over its distribution."""
    rng, ranks = np.random.default_rng(0), (np.arange(count) + 0.5) / count
    values = [rng.permutation(each.values[each.shares.cumsum().searchsorted(ranks)]) for each in marginals]
    return columns.features(np.transpose(values))
