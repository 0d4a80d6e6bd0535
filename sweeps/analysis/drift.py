"""Which columns of new rows are distributed otherwise than in training.

Each column is described by shares of its rows: above each edge of its histogram, missing, or with each level.
Every share gets a two-sample likelihood-ratio test, and Bonferroni's correction covers them all.
"""

from collections.abc import Callable, Iterator
from math import erfc, sqrt
from typing import Any, NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.columns.schema import Column
from sweeps.data.dataset import Features
from sweeps.data.marginals import MAX_TEXTS, Marginal, count_values, word_shares
from sweeps.formatting import format_day, format_number
from sweeps.model.model import Model

FALSE_ALARMS = 0.03  # the most that the chance of naming any column may be, if none has drifted
MIN_EFFECT = 0.1  # Cohen's h, as from 50% to 55%; with many rows, even a trifle is significant
BLOCK_CELLS = 4_000_000


class Shares(NamedTuple):
    """Of the training rows and of the new ones, with how many rows each was measured on."""

    before: Array
    now: Array
    rows: tuple[float, float]
    describe: Callable[[int], str]


def find_drift(model: Model, features: Features) -> list[dict[str, Any]]:
    """The columns that drifted, each with the share that shows it best. The largest change comes first."""
    columns, marginals, order = model.columns, model.statistics.marginals, model.metadata.table.order_column
    counts, size = [0 * each.counts for each in marginals.columns], 1 + BLOCK_CELLS // len(columns.names)
    for start in range(0, len(features.numbers), size):
        values = columns.values(features.take(slice(start, start + size))).T
        for total, column, marginal, own in zip(
            counts, columns.columns, marginals.columns, values, strict=True
        ):
            total += count_values(column, marginal.edges, own)
    found = []
    for column, marginal, count, words in zip(
        columns.columns, marginals.columns, counts, word_shares(columns, features), strict=True
    ):
        if order and column.name == order.name:  # time always moves on
            continue
        kinds = list(_shares(column, marginal, count, words))
        tests = len(columns.names) * len(kinds)
        changes = (_clearest(each, marginals.independent_share, tests) for each in kinds)
        if significant := [each for each in changes if each and each["p_value"] < FALSE_ALARMS]:
            found.append({"column": column.name} | max(significant, key=lambda each: each["effect"]))
    return sorted(found, key=lambda each: -each["effect"])


def _shares(column: Column, marginal: Marginal, counts: Array, words: Array) -> Iterator[Shares]:
    rows = marginal.counts.sum(), counts.sum()
    before, now = marginal.counts / rows[0], counts / rows[1]
    if column.kind == "category":
        names = ["missing", *map(repr, column.levels)]
        yield Shares(before[1:], now[1:], rows, names.__getitem__)
        new = now[0] + now[2:][marginal.counts[2:] == 0].sum()
        if new > marginal.novelty[0]:
            yield Shares(marginal.novelty, np.array([new]), rows, lambda _: "a level that is new")
        return
    if column.kind == "text":
        sampled = min(rows[0], MAX_TEXTS), min(rows[1], MAX_TEXTS)
        yield Shares(marginal.words, words, sampled, lambda _: "using certain words")
    else:
        yield Shares(before[-1:], now[-1:], rows, lambda _: "missing")
    known = marginal.counts[:-1].sum(), counts[:-1].sum()
    if len(marginal.edges) and known[1]:
        above = [
            1 - each[:-2].cumsum() / total
            for each, total in zip((marginal.counts, counts), known, strict=True)
        ]
        yield Shares(above[0], above[1], known, lambda index: _describe_edge(column, marginal.edges[index]))


def _describe_edge(column: Column, edge: float) -> str:
    if column.kind == "date":
        return f"after {format_day(edge)}"
    return (
        f"longer than {int(edge):,} characters"
        if column.kind == "text"
        else f"above {format_number(edge, pad=False)}"
    )


def _clearest(shares: Shares, independent_share: float, other_tests: int) -> dict[str, Any] | None:
    """The most significant of the changes that are large enough to matter."""
    before, now = shares.before.clip(0, 1), shares.now.clip(0, 1)
    effects = 2 * abs(np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before)))
    if effects.max() < MIN_EFFECT:
        return None
    first, second = (rows * independent_share for rows in shares.rows)
    pooled = (first * before + second * now) / (first + second)
    deviance = 2 * (first * _divergence(before, pooled) + second * _divergence(now, pooled))
    index = int(np.where(effects >= MIN_EFFECT, deviance, -1).argmax())
    p_value = min(1.0, erfc(sqrt(max(0, deviance[index]) / 2)) * other_tests * len(before))
    measured = {"before": float(before[index]), "now": float(now[index]), "effect": float(effects[index])}
    return {"rows": shares.describe(index), **measured, "p_value": p_value}


def _divergence(p: Array, q: Array) -> Array:
    """Kullback and Leibler's, of one coin from another."""
    return np.asarray(sum(a * np.log(a.clip(1e-300) / b.clip(1e-300)) for a, b in ((p, q), (1 - p, 1 - q))))
