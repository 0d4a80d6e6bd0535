"""Each column's distribution in the training rows. A model keeps these, and not the rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.columns.schema import Column
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import UNSEEN_LEVEL, Features, Rows, subsample
from sweeps.data.text import count_ngrams

QUANTILES = np.array([1, 2.5, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97.5, 99]) / 100  # the bins' edges
MIN_ROWS, MAX_ROWS, MAX_CELLS = 1000, 50_000, 1_000_000
MAX_TEXTS, WORD_BUCKETS = 1000, 1024


class Marginal(NamedTuple):
    """A histogram of one column's values; see ColumnMap.

    A category's bins are unseen levels, missing ones, and then each level. Any other column's last bin
    holds the missing values.
    """

    edges: Array  # between the bins, and never at a value that occurs; none for a category
    values: Array  # each bin's median
    counts: Array
    words: Array  # of a text: the share of rows that have a word or a pair of words, by its hash
    novelty: Array  # of a category: the most that the share of new rows with an unseen level is likely to be

    @property
    def shares(self) -> Array:
        return np.asarray(self.counts / self.counts.sum())

    @property
    def typical(self) -> int:
        """The bin of the median, or of the commonest level."""
        if not len(self.edges):
            return int(self.counts.argmax())
        return int(self.counts.cumsum().searchsorted(self.counts[:-1].sum() / 2))

    def commonest(self, count: int) -> Rows:
        """The fullest bins, in their own order."""
        bins = np.argsort(-self.counts, kind="stable")[:count]
        return np.sort(bins[self.counts[bins] > 0])


class Marginals(NamedTuple):
    columns: list[Marginal]
    independent_share: float  # of the rows; it is below 1 if they come in groups

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        parts = [array for column in self.columns for array in column]
        return {
            f"{prefix}/values": np.concatenate([*parts, [self.independent_share]]),
            f"{prefix}/sizes": np.array([len(part) for part in parts]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Marginals:
        *parts, (share,) = np.split(arrays[f"{prefix}/values"], arrays[f"{prefix}/sizes"].cumsum())
        fields = len(Marginal._fields)
        return cls([Marginal(*parts[at : at + fields]) for at in range(0, len(parts), fields)], float(share))


def fit_marginals(columns: ColumnMap, features: Features, units: Rows) -> Marginals:
    """`units` are the groups, or the numbers, of the first rows of `features`, which are those described."""
    limit = min(max(MAX_CELLS // len(columns.names), MIN_ROWS), MAX_ROWS)
    rows = subsample(np.arange(len(units)), limit)
    sample = features.take(rows)
    pairs = zip(columns.columns, columns.values(sample).T, word_shares(columns, sample), strict=True)
    sizes = np.bincount(units).astype(float)
    return Marginals([_fit(*each, units[rows]) for each in pairs], float(len(units) / (sizes @ sizes)))


def count_values(column: Column, edges: Array, values: Array) -> Array:
    """How many of a column's values fall in each bin."""
    if column.kind == "category":
        return np.bincount(values.astype(int) - UNSEEN_LEVEL, minlength=len(column.levels) - UNSEEN_LEVEL)
    bins = np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values))
    return np.bincount(bins, minlength=len(edges) + 2)


def word_shares(columns: ColumnMap, features: Features) -> Sequence[Array]:
    """For each column, what `Marginal.words` holds."""
    shares = [np.empty(0)] * len(columns.names)
    sample = features.texts[subsample(np.arange(len(features.texts)), MAX_TEXTS)]
    for index, texts in zip(columns.owners[2], sample.T, strict=True):
        if columns.columns[index].kind == "text":
            rows, hashes = count_ngrams(texts, ()).nonzero()
            has_word = np.zeros((len(texts), WORD_BUCKETS), bool)
            has_word[rows, hashes % WORD_BUCKETS] = True
            shares[index] = has_word.mean(axis=0)
    return shares


def _fit(column: Column, values: Array, words: Array, units: Rows) -> Marginal:
    if column.kind == "category":
        edges, medians = np.empty(0), np.arange(UNSEEN_LEVEL, len(column.levels), dtype=float)
    else:
        known = np.sort(values[~np.isnan(values)])
        # Formats differ in the last digits of a float, so no edge lies between values that close.
        starts = 1 + np.flatnonzero(np.diff(known) > 1e-6 * abs(known[1:]))
        if len(starts) > len(QUANTILES):
            starts = np.unique(starts.take(starts.searchsorted(QUANTILES * len(known)), mode="clip"))
        edges, ends = (known[starts - 1] + known[starts]) / 2, np.array([0, *starts, len(known)])
        medians = np.append(known[(ends[:-1] + ends[1:]) // 2] if len(known) else np.nan, np.nan)
    counts = count_values(column, edges, values)
    novelty = [_novelty(values.astype(np.intp), units)] if column.kind == "category" else []
    return Marginal(edges, medians, counts, words, np.array(novelty))


def _novelty(codes: Rows, units: Rows) -> float:
    """Good and Turing's estimate, from the levels that only one unit has, plus two standard errors."""
    base = units.max() + 1
    pairs, sizes = np.unique((codes * base + units)[codes >= 0], return_counts=True)
    spread = np.bincount(pairs // base)[pairs // base]  # over how many units
    variance = np.square(sizes[spread <= 2]).sum()
    return min(1.0, float(sizes[spread == 1].sum() + 2 * np.sqrt(variance)) / len(codes))
