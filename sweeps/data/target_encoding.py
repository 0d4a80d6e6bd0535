"""Target encoding: a value, or a combination of values, is replaced by the mean target of its rows.

It lets a network use categories with many levels, their crosses, and numbers whose exact value matters.
"""

from collections.abc import Sequence
from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from nncore.recipe import TARGET_ENCODINGS
from sweeps.data.dataset import Features

Cross = tuple[int, ...]  # one to three columns, counting the categories and then the numbers

MIN_VALUES = 11  # distinct ones; a network needs no help with fewer
MAX_DISTINCT = 0.95  # values of a number, per row
MAX_SINGLE_ROW_KEYS = 2_500_000  # rows times crosses; beyond it, a model would grow large
MAX_FITTED_ROWS, BLOCK_ROWS = 100_000, 20_000
MAX_NUMBERS, MAX_INPUTS = 40, 160
MAX_VALUES = 16_000_000  # rows times inputs, which every worker holds twice
CROSSED_COLUMNS = {2: 9, 3: 6}  # how many columns are crossed in pairs, and in triples
PARTS = 10
SMOOTHING = 4.0  # in rows that have the overall mean
SOFT_LIMIT = 3.0  # in standard deviations
MIXING_FACTORS = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB  # SplitMix64's; stored models depend on them


class TargetEncoder(NamedTuple):
    """As fitted. Its inputs are each cross's mean targets, and then each single column's frequency."""

    crosses: Array  # (crosses, 3), filled up with -1
    keys: Array  # the hashes of the combinations that it knows, sorted
    statistics: Array  # (keys + 1, targets + 1): the means and the log count; zero for an unknown key
    center: Array  # (inputs,)
    scale: Array

    def transform(self, features: Features) -> Array:
        keys = _keys(features, self.crosses)
        index = np.searchsorted(self.keys, keys)
        index[self.keys.take(index, mode="clip") != keys] = -1
        return self._scaled(_inputs(self.statistics.take(index, axis=0), self.crosses))

    def _scaled(self, inputs: Array) -> Array:
        x = (inputs - self.center) / self.scale
        return np.asarray(x / np.sqrt(1 + np.square(x / SOFT_LIMIT)))


def choose_crosses(features: Features, targets: int, table_rows: int = 1) -> dict[str, list[Cross]]:
    """For each kind of target encoding, its columns and crosses. Those with the most values come first.

    `features` may be a sample of a table of `table_rows` rows.
    """
    rows, categories = features.codes.shape
    counts = [len(np.unique(column)) for column in (*features.codes.T, *features.numbers.T[:MAX_NUMBERS])]
    order = sorted(range(len(counts)), key=lambda column: -counts[column])
    levels = [each for each in order if each < categories and counts[each] >= MIN_VALUES]
    values = [
        each for each in order if each >= categories and MIN_VALUES <= counts[each] <= MAX_DISTINCT * rows
    ]
    crossed = [
        each for each in order if 1 < counts[each] <= rows / 3 and (each < categories or each in values)
    ]
    added: list[list[Cross]] = [
        [(each,) for each in levels],
        [(each,) for each in values],
        *(
            [cross for cross in combinations(crossed[:count], size) if counts[cross[0]] >= MIN_VALUES]
            for size, count in CROSSED_COLUMNS.items()
        ),
    ]
    limit = max(len(levels), min(MAX_INPUTS, MAX_VALUES // table_rows) // (targets + 1))
    crosses = accumulate(added)
    return dict(zip(TARGET_ENCODINGS, [[], *(each[:limit] for each in crosses)], strict=True))


def count_inputs(crosses: Sequence[Cross], targets: int) -> int:
    return sum(targets + (len(cross) == 1) for cross in crosses)


def fit_target_encoder(
    features: Features, crosses: Sequence[Cross], targets: Array, weights: Array, units: Array
) -> tuple[TargetEncoder, Array]:
    """The encoder and its inputs for these rows, which have `targets` of shape (rows, outputs).

    A row's own target must not reach its inputs, so it gets the means of the rows outside its part. The
    rows of one unit, which is a group or a single row, are in the same part.
    """
    rng = np.random.default_rng(0)
    sample = np.sort(rng.permutation(len(units))[:MAX_FITTED_ROWS])
    parts = (rng.permutation(units.max() + 1)[units] % PARTS)[sample]
    weights = weights[sample] / (weights[sample].mean() or 1)
    residuals = targets[sample] - weights @ targets[sample] / len(sample)
    summed = np.column_stack([residuals * weights[:, None], weights, weights > 0])
    columns = np.array([(*cross, -1, -1)[:3] for cross in crosses])
    # A value of one row alone is kept only with its class. In a regression it would give the row away.
    min_rows = 1 if targets.dtype == bool and len(sample) * len(crosses) <= MAX_SINGLE_ROW_KEYS else 2
    keys, tables, held_out = [], [], []
    for hashes in _keys(features.take(sample), columns):
        distinct, index = np.unique(hashes, return_inverse=True)
        cells = index * PARTS + parts
        sums = np.array([np.bincount(cells, each, len(distinct) * PARTS) for each in summed.T], np.float32)
        totals = sums.reshape(len(sums), -1, PARTS) @ np.ones(PARTS, np.float32)
        held_out.append(_statistics(totals[:, index] - sums[:, cells], min_rows))
        is_kept = totals[-1] >= min_rows
        keys.append(distinct[is_kept])
        totals[:-1] *= 1 - 1 / PARTS  # as much evidence as a training row's inputs had
        tables.append(_statistics(totals[:, is_kept], min_rows))
    # The key 0 stands for no value, and keeps the table from being empty.
    known, first = np.unique(np.concatenate([np.zeros(1, np.uint32), *keys]), return_index=True)
    unknown = np.zeros((1, targets.shape[1] + 1), np.float32)
    statistics = np.vstack([unknown, *tables])[[*first, 0]].astype(np.float16)
    inputs = _inputs(np.array(held_out), columns)
    std = inputs.std(axis=0)
    encoder = TargetEncoder(
        columns, known, statistics, inputs.mean(axis=0), np.where(std > 1e-4, std, np.inf)
    )
    x, others = np.empty((len(units), len(std)), np.float32), np.setdiff1d(np.arange(len(units)), sample)
    x[sample] = encoder._scaled(inputs)
    for block in np.split(others, range(BLOCK_ROWS, len(others), BLOCK_ROWS)):  # hashing needs much memory
        x[block] = encoder.transform(features.take(block))
    return encoder, x


def _statistics(sums: Array, min_rows: int) -> Array:
    """The sums of the targets, of the weights and of the rows, (targets + 2, n), to (n, targets + 1)."""
    weight = sums[-2].clip(0)
    return np.asarray(
        (np.vstack([sums[:-2] / (weight + SMOOTHING), np.log1p(weight)]) * (sums[-1] >= min_rows)).T
    )


def _inputs(statistics: Array, crosses: Array) -> Array:
    """(crosses, rows, targets + 1) to (rows, inputs)."""
    means = np.concatenate(statistics[..., :-1].mT)
    return np.vstack([means, statistics[crosses[:, 1] < 0, :, -1]]).T.astype(np.float32)


def _keys(features: Features, crosses: Array) -> Array:
    """A hash of each row's values in each cross, (crosses, rows)."""
    with np.errstate(over="ignore"):  # formats differ in the last digits of a float
        numbers = features.numbers[:, :MAX_NUMBERS].astype(np.float32) + np.float32(0)  # -0 becomes 0
    values = np.hstack([features.codes, np.where(np.isnan(numbers), np.inf, numbers)], dtype=np.float64)
    hashes = np.zeros((values.shape[1] + 1, len(values)), np.uint64)  # the last is for the filling
    columns = np.arange(1, len(hashes), dtype=np.uint64)[:, None]  # from 1, as 0 would hash to 0
    hashes[:-1] = _mix(_mix(values.view(np.uint64).T) + columns)
    return np.asarray((hashes >> 32).astype(np.uint32)[crosses].sum(axis=1, dtype=np.uint32))


def _mix(bits: Array) -> Array:
    for factor in MIXING_FACTORS:
        bits = (bits ^ (bits >> 30)) * np.uint64(factor)
    return bits
