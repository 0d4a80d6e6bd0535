"""Find the rows that are copies of one another, as opposed to rows that are alike by chance.

A copy in the training rows gives away a dev row's target. But where a few coarse columns make rows repeat,
new rows repeat them too, and keeping such rows together would overstate the error.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.data.dataset import Features, Rows, subsample

MAX_CHANCE_REPEATS = 0.01  # expected of a copied row, were the columns independent
MAX_COPIES, MAX_SHARE = 20, 0.02  # a row that is commoner than both is a usual one, such as an empty form
MIN_AGREEMENT = 0.8  # of copies on their target, as Cohen's kappa
MIN_DISTINCT_TARGETS = 0.8  # a share of the rows; then equal targets are no coincidence
MIN_DISTINCT_ROWS = 20
SAMPLED_ROWS, BLOCK_CELLS = 20_000, 2**16


def hash_rows(features: Features) -> NDArray[np.uint64]:
    texts: NDArray[np.intp] = pd.factorize(features.texts.ravel())[0].reshape(features.texts.shape)
    width = features.numbers.shape[1] + features.codes.shape[1] + texts.shape[1]
    multipliers = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
    hashes, step = np.empty(len(texts), dtype=np.uint64), 1 + BLOCK_CELLS // width
    for start in range(0, len(texts), step):
        rows = slice(start, start + step)
        bits = (np.hstack([features.numbers[rows], features.codes[rows], texts[rows]]) + 0.0).view(np.uint64)
        bits ^= bits >> 32  # whole numbers differ only in their high bits, which a product would lose
        hashes[rows] = bits @ multipliers
    return hashes


def first_occurrences(*keys: NDArray[Any]) -> Rows:
    """For each row, the first one that equals it in every key."""
    codes = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        codes = pd.factorize(codes * len(key) + pd.factorize(key)[0])[0]
    return np.flatnonzero(~pd.Index(codes).duplicated())[codes]


def find_originals(features: Features, hashes: NDArray[np.uint64], y: NDArray[Any]) -> Rows:
    """For each row, the first row that it is a copy of, or else itself."""
    rows, first = np.arange(len(y)), first_occurrences(hashes)
    counts = np.bincount(first)[first]
    suspects = rows[(first != rows) & (counts <= max(MAX_COPIES, MAX_SHARE * len(y)))]
    suspects = suspects[_are_improbable(features, suspects)]
    originals = rows.copy()
    if len(suspects) and _agreement(y, suspects, first[suspects]) >= MIN_AGREEMENT:
        originals[suspects] = first[suspects]
    elif (first != rows).any():
        identical = first_occurrences(hashes, y)
        if len(pd.unique(y)) > MIN_DISTINCT_TARGETS * np.count_nonzero(identical == rows):
            originals = identical
    return originals if np.count_nonzero(originals == rows) >= MIN_DISTINCT_ROWS else rows


def _are_improbable(features: Features, rows: Rows) -> NDArray[np.bool_]:
    """Whether chance would hardly repeat each of these rows, given how common each of its values is."""
    total = len(features.numbers)
    sample, expected = subsample(np.arange(total), SAMPLED_ROWS), np.full(len(rows), float(total))
    for column in (column for part in features for column in part.T):
        if not len(undecided := np.flatnonzero(expected >= MAX_CHANCE_REPEATS)):
            break
        codes = pd.factorize(column[np.append(sample, rows[undecided])], use_na_sentinel=False)[0]
        counts = np.bincount(codes[: len(sample)], minlength=codes.max() + 1)
        expected[undecided] *= counts[codes[len(sample) :]].clip(1) / len(sample)
    return expected < MAX_CHANCE_REPEATS


def _agreement(y: NDArray[Any], rows: Rows, others: Rows) -> float:
    codes = pd.factorize(y)[0]
    by_chance = np.mean(np.bincount(codes)[codes[others]]) / len(y)
    return float((np.mean(y[rows] == y[others]) - by_chance) / (1 - by_chance or 1))
