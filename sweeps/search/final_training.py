"""The end of a search: scoring the test rows, and training the model's members on all rows."""

import time
from collections import defaultdict
from concurrent.futures import wait
from itertools import product
from math import inf
from threading import TIMEOUT_MAX

from nncore import DivergedError
from sweeps.data.dataset import Dataset, Split
from sweeps.data.preprocessing import Preprocessor, fit_preprocessor
from sweeps.evaluate.cross_validation import FinalNetwork, Job, train_final
from sweeps.model.build import Selection, all_rows
from sweeps.model.ensemble import Ensemble
from sweeps.store.record import Setup, Trial
from sweeps.workers.base import Workers
from sweeps.workers.pool import WorkerDiedError

FINAL_NETWORKS = 8  # shared among the members by their factors; each gets at least one
MAX_NETWORKS_PER_MEMBER = 3
TOLERATED = DivergedError, WorkerDiedError, MemoryError  # the folds' networks stand in


def needs_final_training(setup: Setup, data: Dataset) -> bool:
    """Whether some rows train no fold's network. Otherwise those networks together know every row."""
    has_own_test_rows = len(data.test) > 0 and not setup.has_test_table
    return has_own_test_rows or len(data.folds) == 1 or setup.spec.data.order_by is not None


def train_final_model(
    selection: Selection, job: Job, workers: Workers, seconds: float = inf
) -> tuple[Ensemble, float | None]:
    """The model to ship, and the test error of the fold networks, which have never seen a test row.

    A network that is not ready within `seconds`, or that diverges, is left out.
    """
    setup, data, everything = selection.setup, selection.data, all_rows(selection.setup, selection.data)
    deadline = time.monotonic() + seconds
    tasks = _final_tasks(selection.members) if needs_final_training(setup, data) else []
    scalings = sorted({trial.recipe.scaling for trial, _ in selection.members})
    splits: list[Split] = [*range(len(data.folds)), *([everything] if tasks else [])]
    fits = {key: workers.submit(-1, fit_preprocessor, *key, job.image) for key in product(splits, scalings)}
    trainings = [
        workers.submit(
            rank, train_final, job._replace(recipe=trial.recipe), everything, [len(data.folds) + copy]
        )
        for rank, (copy, trial) in enumerate(tasks)
    ]

    def preprocessor(split: Split, scaling: str) -> Preprocessor:
        try:
            return fits[split, scaling].result()[0]
        except WorkerDiedError:
            return fit_preprocessor(data, split, scaling, job.image)

    test_error = None
    if len(data.test):
        outputs = selection.ensemble(preprocessor=preprocessor).outputs(data.features.take(data.test))
        test_error = selection.error(outputs, data.test)
    done, _ = wait(trainings, min(max(0, deadline - time.monotonic()), TIMEOUT_MAX))
    final: dict[int, list[FinalNetwork]] = defaultdict(list)
    for future, (_, trial) in zip(trainings, tasks, strict=True):
        if future in done and not isinstance(future.exception(), TOLERATED):
            final[trial.number] += future.result()[0]
    return selection.ensemble(final, preprocessor), test_error


def _final_tasks(members: list[tuple[Trial, float]]) -> list[tuple[int, Trial]]:
    """Each member's first network, the weightiest member's first, and then further copies."""
    total = sum(factor for _, factor in members)
    return [
        (copy, trial)
        for copy in range(MAX_NETWORKS_PER_MEMBER)
        for trial, factor in sorted(members, key=lambda member: -member[1])
        if factor and (not copy or FINAL_NETWORKS * factor / total > copy + 0.5)
    ]
