"""Signs that a table would give a misleading study. These only warn: nothing is changed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.columns.schema import Schema
from sweeps.data.dataset import Features, Rows

NEAR_PERFECT = 0.97
RARE_CLASS_ROWS = 5
SAMPLED_ROWS = 2_000
SAMPLED_CELLS = 1_000_000
MOST_NAMED = 5
_BLOCK_CELLS = 2**16


def count_duplicates(features: Features, y: NDArray[Any]) -> int:
    """Rows that repeat an earlier one in every feature and in the target, found by a 64-bit hash."""
    width = features.numbers.shape[1] + features.codes.shape[1] + 1
    multipliers = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
    hashes, step = np.empty(len(y), dtype=np.uint64), 1 + _BLOCK_CELLS // width
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        bits = (np.column_stack([*features.take(rows), y[rows]]) + 0.0).view(np.uint64)
        bits ^= bits >> 32  # whole numbers differ only in their high bits, which a product would lose
        hashes[rows] = bits @ multipliers
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


def find_warnings(schema: Schema, features: Features, y: NDArray[Any]) -> Iterator[str]:
    for name in _giveaways(schema, features, y)[:MOST_NAMED]:
        yield (
            f"Column {name!r} predicts the target almost perfectly by itself. "
            "If it is not known at the time of prediction, leave it out with --ignore."
        )
    for name in _row_counters(schema, features.numbers)[:MOST_NAMED]:
        yield f"Column {name!r} counts the rows. If it is only an index, leave it out with --ignore."
    if schema.classes:
        yield from _class_warnings(schema, y)


def _class_warnings(schema: Schema, y: NDArray[Any]) -> Iterator[str]:
    counts = dict(zip(schema.classes, np.bincount(y, minlength=len(schema.classes)), strict=True))
    if rare := [f"{label!r} ({count})" for label, count in counts.items() if count < RARE_CLASS_ROWS]:
        listed = ", ".join(rare[:MOST_NAMED]) + (", …" if rare[MOST_NAMED:] else "")
        yield f"Some classes have too few rows to learn or to score well: {listed}."
    spellings: dict[str, str] = {}
    for label in schema.classes:
        if len(label) > 1 and (other := spellings.setdefault(label.casefold(), label)) != label:
            yield f"The labels {other!r} and {label!r} are two classes. If they are one, spell them alike."
            break


def _row_counters(schema: Schema, numbers: NDArray[np.float64]) -> list[str]:
    suspects = np.flatnonzero(np.isin(numbers[0], (0, 1)) & (numbers[-1] - numbers[0] == len(numbers) - 1))
    return [schema.number_names[place] for place in suspects if (np.diff(numbers[:, place]) == 1).all()]


def _giveaways(schema: Schema, features: Features, y: NDArray[Any]) -> list[str]:
    """Sort the rows by one column: if neighbours nearly always share their target, it gives that away."""
    names = [column.name for column in schema.columns for _ in column.number_names] + list(
        schema.category_names
    )
    rows = _sample(y, bool(schema.classes), int(np.clip(SAMPLED_CELLS // len(names), 300, SAMPLED_ROWS)))
    values, y = np.column_stack(features.take(rows)).T, y[rows]
    order = np.argsort(values, axis=1, kind="stable")
    if schema.classes:
        counts = np.unique(y, return_counts=True)[1]
        unavoidable = len(counts) - 1
        by_chance = len(y) - (counts**2).sum() / len(y) - unavoidable
        observed = np.count_nonzero(np.diff(y[order]), axis=1) - unavoidable
        if by_chance < 8:  # so few rows can line up by luck
            return []
    else:
        ranks = np.searchsorted(np.sort(y), y).astype(np.float64)
        by_chance = 2 * ranks.var() * (len(y) - 1)
        observed = (np.diff(ranks[order]) ** 2).sum(axis=1)
    return list(
        dict.fromkeys(names[place] for place in np.flatnonzero(observed < (1 - NEAR_PERFECT) * by_chance))
    )


def _sample(y: NDArray[Any], by_class: bool, size: int) -> Rows:
    """Rows in random order, so that ties say nothing. Rare classes are favoured, so that they count."""
    rng = np.random.default_rng(0)
    keys = rng.random(len(y)) * (np.bincount(y)[y] if by_class else 1)
    return rng.permutation(np.argpartition(keys, min(size, len(y)) - 1)[:size])
