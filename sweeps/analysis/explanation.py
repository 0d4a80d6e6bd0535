"""Which columns a model relies on, and how. Estimates size the work, so any machine gives the same answer."""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from nncore.arrays import Array
from sweeps.analysis.effects import partial_dependence
from sweeps.analysis.importance import HeldOutRows, Importance, Permutation
from sweeps.analysis.labelled_rows import NewRows, model_metric
from sweeps.analysis.training import Training
from sweeps.data.column_map import ColumnMap
from sweeps.data.dataset import Features, subsample
from sweeps.data.text import encoding_seconds
from sweeps.errors import SweepsError, option
from sweeps.evaluate.metrics import Metric, training_loss
from sweeps.evaluate.objectives import weighted_mean
from sweeps.formatting import join_words, pluralize
from sweeps.model.estimate import CONFIDENCE
from sweeps.model.members import Members, Preprocessors
from sweeps.model.model import Model, Statistics

SECONDS, QUICK_SECONDS = 4.0, 1.0  # of one core
EFFECTS_SHARE = 0.2  # of the time
MIN_PAIRS, ENOUGH_PAIRS, MAX_PAIRS, MAX_CELLS = 16, 1000, 10_000, 8_000_000
TEXT_PASSES = 10  # how often a row's texts are encoded, roughly
MAX_PERMUTATIONS = 10  # of a few rows
MIN_ROWS, ENOUGH_ROWS = 20, 3000
LEADERS, SHOWN_EFFECTS = 20, 6
MIN_CORRELATION, MAX_RELATED = 0.8, 50
LEAK_ERROR = 0.4  # of guessing's; a column that gets below it with all others shuffled is suspect


def explain(
    model: Model, rows: NewRows | None, training: Training | None, seconds: float = SECONDS
) -> dict[str, Any]:
    """On the labelled `rows`, or else on the dev rows of the model's own folds."""
    warnings = list(rows.warnings) if rows else []
    if not (parts := _new_rows(model, rows, training, warnings) if rows else []):
        if not training:
            raise SweepsError("A model file holds no rows to explain it on. Give a table, or name its study.")
        parts = list(_dev_rows(training.members(model.ensemble.head), seconds, None))
    return _explain(model, parts, seconds, warnings)


def explain_quickly(
    members: Members, statistics: Statistics, preprocessors: Preprocessors, seconds: float
) -> dict[str, Any]:
    """The leading columns, from the folds' networks alone, while the final ones are still training."""
    parts = list(_dev_rows(members, seconds, preprocessors))
    found = _explain(members.model(parts[0].ensemble, statistics), parts, seconds, [])
    return found | {"columns": found["columns"][:LEADERS]}


def _explain(model: Model, parts: list[HeldOutRows], seconds: float, warnings: list[str]) -> dict[str, Any]:
    columns, (name, metric) = model.columns, model_metric(model, parts[0].y)
    permutation, importances = _rank(parts, columns, metric, (1 - EFFECTS_SHARE) * seconds)
    leaders = sorted(range(len(importances)), key=lambda index: -importances[index].value)[:LEADERS]
    leaders = [index for index in leaders if importances[index].value > importances[index].margin]

    related = _related(columns, parts[0].features, leaders)
    together = {group: permutation.of_all(group) for group in set(related.values())}
    for index, group in related.items():  # alone, one of them makes rows that never occur, and does more harm
        importances[index] = min(importances[index], together[group])
    order = sorted(range(len(importances)), key=lambda index: -importances[index].value)
    shown = [index for index in order if index in leaders][:SHOWN_EFFECTS]
    effects = partial_dependence(model, parts[0].features, shown, EFFECTS_SHARE * seconds)
    suspects = related.get(shown[0], shown[:1]) if shown else ()
    leaks = (
        [index for index in suspects if index in leaders] if _may_leak(permutation, suspects, model) else []
    )
    if leaks:
        names = join_words([repr(columns.names[index]) for index in leaks])
        warnings.append(
            f"The model needs little but {names}, which may be a leak. If that is not known at the time of "
            f"prediction, leave it out with {option('ignore')}."
        )

    def describe(index: int) -> dict[str, Any]:
        (value, margin), group = importances[index], related.get(index)
        return {
            "name": columns.names[index],
            "importance": value,
            "interval": [value - margin, value + margin],
            "related": [columns.names[other] for other in group or () if other != index],
            "joint_importance": group and together[group].value,
            "may_leak": index in leaks,
            "effect": effects.get(index),
        }

    about = {"metric": name, "rows": permutation.rows, "error": permutation.error, "confidence": CONFIDENCE}
    return about | {"columns": list(map(describe, order)), "warnings": warnings}


def _new_rows(
    model: Model, rows: NewRows, training: Training | None, warnings: list[str]
) -> list[HeldOutRows]:
    """Without those that the model learned from. Empty if that leaves too few."""
    if len(rows.y) < MIN_ROWS:
        target = model.metadata.table.target
        raise SweepsError(
            f"Explaining needs {MIN_ROWS} rows with a value of {target!r}, and the table has {len(rows.y)}. "
            "Leave it out to use the study's own rows."
        )
    features = rows.features.take(rows.labelled)
    new = np.flatnonzero(~training.find_seen(features, rows.y)) if training else np.arange(len(rows.y))
    if seen := len(rows.y) - len(new):
        instead = "so they are left out" if len(new) >= MIN_ROWS else "so the study's folds are used instead"
        warnings.append(f"The model learned from {pluralize(seen, 'row')} of these, {instead}.")
    part = HeldOutRows(model.ensemble, features.take(new), rows.y[new], rows.weights[new], rows.units[new])
    return [part] if len(new) >= MIN_ROWS else []


def _dev_rows(members: Members, seconds: float, preprocessors: Preprocessors | None) -> Iterator[HeldOutRows]:
    """Of as few folds as give enough rows. The last come first, as forward in time they knew the most."""
    data, seen = members.data, np.zeros(len(members.data.y), bool)
    for fold in reversed(range(len(data.folds))):
        rows = subsample(data.folds[fold].dev, 10 * MAX_PAIRS)
        if seen.sum() >= ENOUGH_ROWS * sqrt(seconds / SECONDS) or seen[rows].all():
            return
        seen[rows] = True
        ensemble = members.fold_ensemble(fold, preprocessors)
        yield HeldOutRows(ensemble, data.features.take(rows), *data.y_and_weights(rows), data.units(rows))


def _rank(
    parts: list[HeldOutRows], columns: ColumnMap, metric: Metric, seconds: float
) -> tuple[Permutation, list[Importance]]:
    """If there is time for only a few rows, the leading columns are measured again on more."""
    samples = (part.features.take(subsample(np.arange(len(part.y)), 100)) for part in parts)
    sample, total = Features.concatenate(samples), len(columns.names)
    changed = columns.differ(sample, sample.take(slice(None, None, -1))).mean(axis=0)
    others = 4  # predictions of each row: as it is, and for related columns and leaks
    parts = [
        part._replace(
            ensemble=part.ensemble.reduced(seconds / ENOUGH_PAIRS / min(changed.sum() + others, 60))
        )
        for part in parts
    ]
    predictions = seconds / parts[0].ensemble.row_seconds()
    texts_affordable = seconds / (TEXT_PASSES * encoding_seconds(sample.texts) or 1e-9)
    most = min(
        MAX_PAIRS,
        max(MIN_ROWS, texts_affordable),
        MAX_CELLS // total,
        MAX_PERMUTATIONS * sum(len(part.y) for part in parts),
    )

    def permute(predictions: float, per_row: float) -> Permutation:
        return Permutation(
            parts, columns, metric, int(np.clip(predictions / (per_row + others), MIN_PAIRS, most))
        )

    is_wide = total > 3 * LEADERS and predictions < ENOUGH_PAIRS * changed.sum()
    permutation = permute(predictions * (0.7 if is_wide else 1), changed.sum())
    importances = permutation.of_each(np.arange(total))
    if is_wide:
        leaders = np.argsort([-abs(value) - margin for value, margin in importances], kind="stable")[
            : 2 * LEADERS
        ]
        permutation = permute(predictions * 0.3, changed[leaders].sum())
        for index, importance in zip(leaders, permutation.of_each(leaders), strict=True):
            importances[index] = importance
    return permutation, importances


def _related(columns: ColumnMap, features: Features, leaders: Sequence[int]) -> dict[int, tuple[int, ...]]:
    """Groups of columns whose ranks correlate with a leading one's. More than two levels have no ranks."""
    rows = subsample(
        np.arange(len(features.numbers)), min(ENOUGH_ROWS, MAX_CELLS // 10 // len(columns.names))
    )
    ranks = pd.DataFrame(columns.values(features.take(rows))).rank()
    scores = ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0).to_numpy()
    scores = scores * [each.kind != "text" and len(each.levels) <= 2 for each in columns.columns]
    scores /= np.sqrt(np.square(scores).sum(axis=0)).clip(1e-9)
    groups: dict[int, tuple[int, ...]] = {}
    for index in leaders if len(rows) >= MIN_ROWS else ():
        close = [
            each
            for each in np.flatnonzero(abs(scores[:, index] @ scores) >= MIN_CORRELATION).tolist()
            if each not in groups
        ]
        if index in close and 1 < len(close) <= MAX_RELATED:
            groups |= dict.fromkeys(close, tuple(close))
    return groups


def _may_leak(permutation: Permutation, suspects: Sequence[int], model: Model) -> bool:
    others = np.setdiff1d(np.arange(len(model.columns.names)), suspects).tolist()
    if not suspects or not others:
        return False
    loss, y, weights = training_loss(bool(model.ensemble.n_classes)), permutation.y, permutation.weights
    alone = float(loss(permutation.outputs_without(others), y, weights))
    return alone < LEAK_ERROR * _guessing_loss(y, weights, bool(model.ensemble.n_classes))


def _guessing_loss(y: Array, weights: Array, for_classes: bool) -> float:
    if for_classes:
        return weighted_mean(-np.log((np.bincount(y, weights)[y] / weights.sum()).clip(1e-30)), weights)
    return float(np.sqrt(np.cov(y, aweights=weights, ddof=0)))
