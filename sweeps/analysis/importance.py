"""Permutation importance: how much the error rises when a column's cells are swapped with other rows'."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import Features, Rows
from sweeps.evaluate.metrics import Metric
from sweeps.model.ensemble import Ensemble
from sweeps.model.estimate import jackknife, standard_error, t_quantile
from sweeps.model.variation import Variants, varied_outputs

BLOCK_VALUES = 1_000_000  # of outputs


class HeldOutRows(NamedTuple):
    """Labelled rows, and networks that did not learn from them."""

    ensemble: Ensemble
    features: Features
    y: Array
    weights: Array
    units: Rows


class Importance(NamedTuple):
    value: float
    margin: float  # of its interval


class Permutation:
    """About `count` rows, each paired with another. With few rows, each one comes several times."""

    def __init__(self, parts: Sequence[HeldOutRows], columns: ColumnMap, metric: Metric, count: int) -> None:
        self._columns, self._metric, rng = columns, metric, np.random.default_rng(0)
        self._pairs, targets, total = [], [], sum(len(part.y) for part in parts)
        self.rows = 0  # distinct ones
        # Partners come from all parts, since one period of an ordered table may hardly vary in time.
        everyone = Features.concatenate(part.features for part in parts)
        for ensemble, features, y, weights, units in parts:
            rows, factors = _draw(y if metric.for_classes else 0 * units, -(-count * len(y) // total), rng)
            donors = rng.permutation(np.resize(rng.permutation(total), len(rows)))
            self._pairs.append((ensemble, features.take(rows), everyone.take(donors)))
            self.rows += len(np.unique(rows))
            targets.append((y[rows], weights[rows] * factors, units[rows]))
        self.y, self.weights, self._units = map(np.concatenate, zip(*targets, strict=True))
        self.outputs = np.concatenate([ensemble.outputs(rows) for ensemble, rows, _ in self._pairs])
        self._left_out = jackknife(self.outputs, self.y, self.weights, self._units, metric)
        self.error = float(metric(self.outputs, self.y, self.weights))

    def of_each(self, columns: Rows) -> list[Importance]:
        differ = [self._columns.differ(rows, donors) for _, rows, donors in self._pairs]
        found, size = [], max(1, BLOCK_VALUES // self.outputs.size)
        for block in np.split(columns, range(size, len(columns), size)):
            outputs, start = np.tile(self.outputs, (len(block), 1, 1)), 0
            for (ensemble, features, donors), is_changed in zip(self._pairs, differ, strict=True):
                rows, ranks = np.nonzero(is_changed[:, block])  # the others need no prediction
                variants = Variants(rows, block[ranks], rows)
                outputs[ranks, start + rows] = varied_outputs(
                    ensemble, self._columns, features, donors, variants
                )
                start += len(is_changed)
            found += self._importances(outputs)
        return found

    def of_all(self, columns: Sequence[int]) -> Importance:
        """Of these columns together, which all come from the same other row."""
        return self._importances(self.outputs_without(columns)[None])[0]

    def outputs_without(self, columns: Sequence[int]) -> Array:
        is_replaced = np.isin(np.arange(len(self._columns.names)), columns)[None]
        mixed = (
            (ensemble, self._columns.mixed(rows, donors, is_replaced))
            for ensemble, rows, donors in self._pairs
        )
        return np.concatenate([ensemble.outputs(rows) for ensemble, rows in mixed])

    def _importances(self, outputs: Array) -> list[Importance]:
        rises = self._metric(outputs, self.y, self.weights) - self.error
        left_out = (
            jackknife(outputs, self.y, self.weights, self._units, self._metric) - self._left_out[:, None]
        )
        noises = map(standard_error, left_out.T)
        pairs = zip(rises.tolist(), noises, strict=True)
        return [Importance(rise, t_quantile(freedom) * noise) for rise, (noise, freedom) in pairs]


def _draw(strata: Rows, count: int, rng: np.random.Generator) -> tuple[Rows, Array]:
    """Rows, with the factors on their weights. Rare strata come more often, which lowers the noise."""
    order = np.lexsort((rng.random(len(strata)), strata))
    expected = 1 / np.sqrt(np.bincount(strata)[strata[order]])
    expected *= count / expected.sum()
    drawn = expected.cumsum().searchsorted(np.arange(count) + 0.5)
    times = np.where(expected >= 1, np.bincount(drawn, minlength=len(order)), expected)
    return order[drawn], 1 / times[drawn]
