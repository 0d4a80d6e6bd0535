"""The end of a search: scoring the test rows, and training the model's members on all rows."""

import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import cache
from math import inf, sqrt
from threading import TIMEOUT_MAX
from typing import Any, NamedTuple

import numpy as np

from nncore import DivergedError
from nncore.arrays import Array
from sweeps.analysis.explanation import QUICK_SECONDS, explain_quickly
from sweeps.config.space import Params, is_radial
from sweeps.data.dataset import Split
from sweeps.data.preprocessing import Encoding, Preprocessor, fit_preprocessor
from sweeps.evaluate.cross_validation import FinalNetwork, Job, fitted_preprocessor, train_final
from sweeps.model.build import Selection
from sweeps.model.model import Model
from sweeps.search.budget import Budget
from sweeps.search.costs import CostModel
from sweeps.store.candidates import MAX_CANDIDATES
from sweeps.store.record import Setup
from sweeps.workers.base import Timing, Workers
from sweeps.workers.pool import WorkerDiedError

Members = Sequence[tuple[Params, float]]  # each with its share of the ensemble

FINAL_NETWORKS = 16  # or one per member; a run with time to spare trains up to:
MAX_FINAL_NETWORKS = 32
NETWORKS_PER_TRIAL = 2
COPY_GAINS = 1, 0.3, 0.15, 0.09, 0.06, 0.04, 0.03, 0.02  # of a member's first network, its second, and so on
RADIAL_COPY_FACTOR = 0.2  # on the gains of its further networks, which differ little from the first
MAX_FINAL_SHARE = 0.7  # of a run's time, if the final networks have twice the rows of a fold's
FINISHING_SECONDS, STACKING_SECONDS = 0.25, 1e-7  # the second is per out-of-fold value and candidate
EXPLANATION_SHARE, MIN_EXPLANATION_SECONDS = 0.01, 0.1  # the first is of the complete trials' cost
TOLERATED = DivergedError, WorkerDiedError, MemoryError  # the folds' networks stand in


def needs_final_training(setup: Setup) -> bool:
    """Under the plain preset, only if some rows train no fold's network."""
    has_own_test_rows = setup.test_rows > 0 and not setup.has_test_table
    has_partial_folds = setup.folds == 1 or setup.has_given_folds or setup.spec.data.order_by is not None
    return has_own_test_rows or has_partial_folds or setup.spec.search.preset == "tuned"


def usual_networks(trials: int) -> int:
    """After only a few trials, another trial gains more than further copies of theirs would."""
    return min(FINAL_NETWORKS, NETWORKS_PER_TRIAL * trials)


def plan_networks(
    costs: CostModel, members: Members, count: int, slots: int, seconds: float
) -> list[tuple[int, int]]:
    """Each final network's member and copy. Short of time, those that gain most per second come first."""
    each_cost = [costs.final_cost(params) for params, _ in members]

    def worth(network: tuple[int, int]) -> float:
        (params, share), copy = members[network[0]], network[1]
        gain = share * COPY_GAINS[copy] * (RADIAL_COPY_FACTOR if copy and is_radial(params) else 1)
        return gain / sqrt(each_cost[network[0]])

    networks = [(member, copy) for member in range(len(members)) for copy in range(len(COPY_GAINS))]
    networks.sort(key=lambda network: (network[1] > 0, -worth(network)))
    planned: list[tuple[int, int]] = []
    busy = [0.0] * slots
    for member, copy in networks:
        if (len(planned) < count or not copy) and min(busy) + each_cost[member] <= seconds:
            busy[busy.index(min(busy))] += each_cost[member]
            planned.append((member, copy))
    return planned


def seconds_to_finish(
    costs: CostModel, members: Members, trials: int, slots: int, run_seconds: float
) -> float:
    """What to keep back for choosing the members, testing them, and training them on all rows."""
    values = min(200_000, costs.dev_rows * costs.folds * costs.layout.outputs)
    stacking = STACKING_SECONDS * values * (2 + min(trials, MAX_CANDIDATES))
    encoding = costs.text_cost * (1 + costs.folds / slots / 2)
    describing = costs.statistics_cost + costs.min_explanation_cost
    testing = (sum(costs.test_cost(params) for params, _ in members) + describing) / slots + encoding
    limit = MAX_FINAL_SHARE * min(costs.final_share * costs.folds - 1, 0.6) * run_seconds
    planned = plan_networks(costs, members, usual_networks(trials), slots, limit)
    final = [costs.final_cost(members[member][0]) for member, _ in planned]
    return FINISHING_SECONDS + stacking + testing + max([sum(final) / slots, *final])


class FinalModel(NamedTuple):
    model: Model
    test_error: float | None  # if the model learns from the test rows, that of its members' fold networks
    held_out: Array  # every row's outputs from networks that did not learn from it
    explanation: dict[str, Any] | None  # None if there was no time for it


def train_final_model(
    selection: Selection, job: Job, workers: Workers, costs: CostModel, budget: Budget
) -> FinalModel:
    """A network that is not ready in time, or that diverges, is left out."""
    setup, data, everything = selection.setup, selection.data, selection.all_rows
    trials, total = [trial for trial, _ in selection.members], sum(factor for _, factor in selection.members)
    members = [(trial.params, factor / total) for trial, factor in selection.members if factor]
    members = members if needs_final_training(setup) else []
    count = MAX_FINAL_NETWORKS
    if setup.spec.search.trials or budget.seconds == inf:  # a few trials are not followed by a long wait
        count = usual_networks(len(selection.candidates))
    planned = plan_networks(
        costs, members, count, workers.slots, 1.2 * budget.until_shipping() / budget.slowdown
    )
    deadline = time.monotonic() + budget.until_shipping()
    jobs = {Encoding.of(trial.recipe): job._replace(recipe=trial.recipe) for trial in trials}
    fits: dict[tuple[Split, Encoding], Future[tuple[Preprocessor, Timing]]] = {
        (split, encoding): workers.submit(-1, fitted_preprocessor, each, split)
        for split in range(len(data.folds))
        for encoding, each in jobs.items()
    }
    trainings = [
        workers.submit(
            rank, train_final, job._replace(recipe=trials[member].recipe), everything, len(data.folds) + copy
        )
        for rank, (member, copy) in enumerate(planned)
    ]
    fitted: dict[tuple[Split, Encoding], Preprocessor] = {}

    @cache
    def preprocessor(split: Split, encoding: Encoding) -> Preprocessor:
        try:
            return fitted.get((split, encoding)) or fits[split, encoding].result()[0]
        except WorkerDiedError:
            return fit_preprocessor(data, split, encoding, job.image)

    held_out, test_rows = selection.held_out(), data.features.take(data.test)
    dev, tested = np.flatnonzero(~np.isnan(held_out[:, 0])), None
    statistics = selection.statistics(dev, held_out[dev])  # while the workers train
    if len(data.test) and not setup.has_test_table:
        held_out[data.test] = tested = selection.ensemble(preprocessors=preprocessor).outputs(test_rows)
    seconds = _explanation_seconds(selection, costs, budget)
    explanation = explain_quickly(selection, statistics, preprocessor, seconds) if seconds else None
    done, _ = wait(trainings, min(max(0, deadline - time.monotonic()), TIMEOUT_MAX))
    final: dict[int, list[FinalNetwork]] = defaultdict(list)
    for future, (member, _) in zip(trainings, planned, strict=True):
        if future in done and not isinstance(future.exception(), TOLERATED):
            fitted[everything, Encoding.of(trials[member].recipe)], network = future.result()[0]
            final[trials[member].number].append(network)
    ensemble = selection.ensemble(final, preprocessor)
    tested = ensemble.outputs(test_rows) if setup.has_test_table else tested
    test_error = None if tested is None else selection.error(tested, data.test)
    return FinalModel(selection.model(ensemble, statistics), test_error, held_out, explanation)


def _explanation_seconds(selection: Selection, costs: CostModel, budget: Budget) -> float | None:
    """None if even the least explanation would make the run late."""
    wanted = max(
        EXPLANATION_SHARE * sum(trial.cost for trial in selection.candidates), MIN_EXPLANATION_SECONDS
    )
    affordable = budget.until_shipping() / budget.slowdown - costs.min_explanation_cost
    return min(wanted, affordable, QUICK_SECONDS) if affordable >= MIN_EXPLANATION_SECONDS else None
