"""The columns that moved each row's prediction most.

A column's effect is the row's output, less what it would be with a typical value in that column, less the
same difference for an average row. For a model without interactions, that is the column's Shapley value.
"""

import numpy as np

from nncore.arrays import Array
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import Features, Rows
from sweeps.data.marginals import Marginals
from sweeps.model.ensemble import Ensemble
from sweeps.model.variation import Variants, conditional_outputs, random_rows, varied_outputs

# Every cell that is examined costs a prediction, so only strong columns and leading networks take part.
ROW_SECONDS, SETUP_SECONDS = 6e-4, 0.5
MAX_CELLS = 30  # in a row, on average, that are examined and do not have their column's typical value
MIN_COLUMNS, MIN_STRENGTH = 10, 0.03  # the second as a share of the strongest column's
MAX_VALUES, MAX_RANDOM_ROWS = 20, 32


class Reasons:
    """It depends on the model alone, so a row gets the same reasons in any table."""

    def __init__(self, ensemble: Ensemble, columns: ColumnMap, marginals: Marginals, count: int) -> None:
        self._columns, self._count, each_column = columns, count, marginals.columns
        self._typical = columns.features(np.array([[each.values[each.typical] for each in each_column]]))
        is_text = np.array([column.kind == "text" for column in columns.columns])
        self._mean_effects, strengths = _mean_effects(ensemble, columns, marginals)
        strongest = np.argsort(-np.where(is_text, np.inf, strengths), kind="stable")
        has_own_bin = np.array([len(each.edges) < 10 for each in each_column]) & ~is_text
        cells = (1 - has_own_bin * [each.shares[each.typical] for each in each_column])[strongest].cumsum()
        is_kept = (cells <= MAX_CELLS) & (is_text | (strengths >= MIN_STRENGTH * strengths.max()))[strongest]
        self._examined = strongest[: max(MIN_COLUMNS, count, is_kept.sum())]
        self._ensemble = ensemble.reduced(ROW_SECONDS / (1 + cells[len(self._examined) - 1]))

    def of(self, features: Features, classes: Rows | None) -> tuple[Rows, Array]:
        """Each row's leading columns, and their effects on its value or on its class's log-odds."""
        rows, ranks = np.nonzero(self._columns.differ(features, self._typical)[:, self._examined])
        variants = Variants(rows, self._examined[ranks], 0 * rows)
        replaced = varied_outputs(self._ensemble, self._columns, features, self._typical, variants)
        own, means = self._ensemble.outputs(features), self._mean_effects[self._examined]
        if classes is None:
            effects, changes = np.tile(-means[:, 0], (len(own), 1)), own[rows, 0] - replaced[:, 0]
        else:
            effects = -means.T[classes]
            changes = (
                _log_odds(own)[rows, classes[rows]] - _log_odds(replaced)[np.arange(len(rows)), classes[rows]]
            )
        effects[rows, ranks] += changes
        leading = np.argsort(-abs(effects), axis=1, kind="stable")[:, : self._count]
        return self._examined[leading], np.take_along_axis(effects, leading, axis=1)


def _mean_effects(ensemble: Ensemble, columns: ColumnMap, marginals: Marginals) -> tuple[Array, Array]:
    """For each column, the mean change of the outputs from its typical value, and the size of the largest."""
    described = {k: each for k, each in enumerate(marginals.columns) if columns.columns[k].kind != "text"}
    bins = {index: np.append(each.commonest(MAX_VALUES), each.typical) for index, each in described.items()}
    seconds = SETUP_SECONDS / (1 + sum(map(len, bins.values())))
    ensemble = ensemble.reduced(seconds / 8)
    rows = random_rows(
        columns, marginals.columns, int(np.clip(seconds / ensemble.row_seconds(), 1, MAX_RANDOM_ROWS))
    )
    values = {index: described[index].values[own] for index, own in bins.items()}
    means, strengths = (
        np.zeros((len(columns.names), max(1, ensemble.n_classes))),
        np.zeros(len(columns.names)),
    )
    for index, outputs in conditional_outputs(ensemble, columns, rows, values).items():
        outputs = _log_odds(outputs) if ensemble.n_classes else outputs
        changes, counts = outputs[:-1] - outputs[-1], described[index].counts[bins[index][:-1]]
        means[index], strengths[index] = (
            counts @ changes.mean(axis=1) / counts.sum(),
            abs(changes).mean(axis=1).max(),
        )
    return means, strengths


def _log_odds(z: Array) -> Array:
    """Of each class against the others, (..., classes)."""
    if z.shape[-1] == 1:
        return np.concatenate([-z, z], axis=-1)
    z = z - z.max(axis=-1, keepdims=True)
    odds = np.exp(z)
    return np.asarray(z - np.log((odds.sum(axis=-1, keepdims=True) - odds).clip(1e-14)))
