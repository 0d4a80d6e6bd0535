"""Retraining a recipe on subsets of each fold's training rows. Test rows are in no fold, so none is used."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nncore import DivergedError
from nncore.arrays import Array
from nncore.training.batches import batch_shape
from sweeps.data.dataset import Dataset, Fold, Rows
from sweeps.errors import SweepsError
from sweeps.evaluate.cross_validation import Job, evaluate_folds

HALVINGS = 3
MIN_ROWS = 8  # to train on
MIN_ROUNDS, MAX_ROUNDS = 3, 5


class Refit(NamedTuple):
    job: Job
    fold: Fold


class Fit(NamedTuple):
    rows: int
    train_error: float
    dev_error: float
    dev_outputs: Array


class Round(NamedTuple):
    """Networks that were scored on the same rows."""

    dev: Rows
    nested: list[Fit]  # on ever more rows, each set about twice the one before; the last has them all
    other_half: Fit  # on the rows that the last but one left out


def retrain(data: Dataset, job: Job, run: Callable[[Sequence[Refit]], Sequence[Fit | None]]) -> list[Round]:
    """`run` maps `refit` over its tasks. A round in which any network diverged is dropped."""
    # The last folds, since forward in time they have the most rows. A single fold is sampled afresh.
    folds = (data.folds * MIN_ROUNDS)[-min(max(len(data.folds), MIN_ROUNDS), MAX_ROUNDS) :]
    subsets = [_subsets(data, fold.train, np.random.default_rng(seed)) for seed, fold in enumerate(folds)]
    count = min(map(len, subsets))
    if count < 3:
        raise SweepsError("A fold has too few training rows or groups to halve. Add rows, or use more folds.")
    plan = [(rows, fold) for sets, fold in zip(subsets, folds, strict=True) for rows in sets[-count:]]
    fits = run([_make_task(rows, fold, job, number) for number, (rows, fold) in enumerate(plan)])
    rounds = []
    for number, fold in enumerate(folds):
        finished = [fit for fit in fits[number * count : (number + 1) * count] if fit]
        if len(finished) == count:
            rounds.append(Round(fold.dev, finished[:-1], finished[-1]))
    if len(rounds) < 2:
        raise SweepsError("The best recipe diverged on fewer rows. Run a study with a lower learning_rate.")
    return rounds


def refit(data: Dataset, task: Refit) -> Fit | None:
    """The task that workers run. None if it diverged."""
    # As many folds as before, by which `evaluate_folds` judges whether encoded rows are small enough to keep.
    part = replace(data, folds=(task.fold,) * len(data.folds))
    try:
        (result,) = evaluate_folds(part, task.job, [0])
    except DivergedError:
        return None
    return Fit(len(task.fold.train), result.train_error, result.dev_error, result.dev_outputs)


def _subsets(data: Dataset, rows: Rows, rng: np.random.Generator) -> list[Rows]:
    """Nested samples, the smallest first, and then the other half. Groups stay whole."""
    units = np.unique(data.units(rows), return_inverse=True)[1]
    count = units.max() + 1
    ranks = rng.permutation(count)[units]
    nested = [rows[ranks < count // 2**halvings] for halvings in range(HALVINGS, -1, -1)]
    other_half = rows[ranks >= count // 2]
    return [part for part in nested if len(part) >= MIN_ROWS] + [other_half]


def _make_task(rows: Rows, fold: Fold, job: Job, number: int) -> Refit:
    """Fewer rows get more epochs, so that the steps are the same and only the amount of data differs.

    Seeds are new, because the winning trial's own was partly chosen for its luck.
    """
    recipe = job.recipe
    steps, fewer_steps = (batch_shape(len(each), recipe.batch_size)[0] for each in (fold.train, rows))
    factor = steps / fewer_steps
    epochs, patience = round(factor * recipe.epochs), round(factor * recipe.patience)
    recipe = replace(recipe, epochs=epochs, patience=patience, seed=recipe.seed + 1 + number)
    return Refit(job._replace(recipe=recipe), Fold(rows, fold.dev))
