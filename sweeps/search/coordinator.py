"""The loop that proposes trials, hands out their folds, and commits them in order."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from math import inf
from typing import Any

from nncore import DivergedError
from sweeps.config.space import make_recipe
from sweeps.evaluate.baseline import baseline_scores
from sweeps.evaluate.cross_validation import Job, evaluate_folds
from sweeps.search.budget import Budget, Spent
from sweeps.search.costs import CostModel
from sweeps.search.plan import trial_limit
from sweeps.search.proposals import Allowance, Proposal, Proposer
from sweeps.search.pruner import LEADERS
from sweeps.search.running_trial import RunningTrial, Task
from sweeps.store.record import Reference
from sweeps.store.recorder import Recorder
from sweeps.workers.local import Workers
from sweeps.workers.pool import WorkerDiedError

TREES_SHARE, TREES_LEAST_SECONDS = 0.03, 0.2
FINISHING_SECONDS, STACKING_SECONDS = 0.25, 1e-7  # the second is per out-of-fold value and candidate


class Coordinator:
    def __init__(self, ledger: Recorder, workers: Workers, sizing: CostModel, clock: Budget) -> None:
        self._ledger, self._workers, self._sizing, self._clock = ledger, workers, sizing, clock
        self._setup = ledger.setup
        self._proposer = Proposer(self._setup, sizing)
        self._limit = trial_limit(self._setup.spec, self._setup.space)
        self._flights: list[RunningTrial] = []
        self._tasks: dict[Future[Any], tuple[RunningTrial, Task]] = {}
        self._trees: Future[tuple[list[float], Spent]] | None = None
        self._reserve_time()
        self._seconds = clock.cost_left(1)

    def run(self) -> None:
        """Returns when the trials are done or the time is up."""
        self._fill()
        if self._ledger.reference is None and (self._flights or self._ledger.trials):
            self._trees = self._workers.submit(1, baseline_scores, self._setup.metric, self._trees_budget())
        while (self._flights or self._trees) and self._clock.until_cutoff() > 0:
            self._ledger.open()
            waiting = [*self._tasks, *filter(None, [self._trees])]
            done, _ = wait(waiting, min(self._clock.until_cutoff(), 1), FIRST_COMPLETED)
            for future in done:
                (self._collect_trees if future is self._trees else self._collect)(future)
            self._cancel_spared()
            while landed := self._next_to_commit():
                self._flights.remove(landed)
                self._ledger.add(landed.trial(len(self._ledger.trials)), landed.results)
                self._reserve_time()
                self._fill()
            self._fill()

    def _next_to_commit(self) -> RunningTrial | None:
        """In order; but a run that time alone ends promises no order, and so keeps no trial waiting."""
        eligible = self._flights if self._limit is None else self._flights[:1]
        return next((flight for flight in eligible if flight.landed), None)

    def _fill(self) -> None:
        while True:
            number = len(self._ledger.trials) + len(self._flights)
            proposal = self._propose(number, self._limit) if self._limit else self._propose_in_time(number)
            if proposal is None or (cost := self._sizing.cost(proposal.params)) > self._cost_left():
                return
            may_have_leaders = self._limit is None or self._visible(number) > 0
            prune = self._setup.spec.search.prune and may_have_leaders
            stack = self._sizing.stack(proposal.params)
            flight = RunningTrial(
                number, proposal, folds=self._setup.folds, stack=stack, cost=cost, prune=prune
            )
            self._flights.append(flight)
            for task in flight.tasks:
                self._submit(flight, task)

    def _visible(self, number: int) -> int:
        """Trial n sees the trials up to n − parallel_trials, however many are stored by now."""
        if self._limit is None:
            return len(self._ledger.trials)
        return max(0, number - self._setup.parallel_trials + 1)

    def _propose(self, number: int, limit: int) -> Proposal | None:
        if number >= limit or len(self._flights) >= self._setup.parallel_trials:
            return None
        return self._proposer.propose(number, self._ledger.trials[: self._visible(number)])

    def _propose_in_time(self, number: int) -> Proposal | None:
        """Proposes as late as it can without idling a worker, so as to know as much as it can."""
        slots, left = self._workers.slots, self._cost_left()
        # Until the machine's pace is known, a task that pruning may spare counts as work too.
        queued = sum(
            not (self._ledger.trials and flight.may_spare(task)) for flight, task in self._tasks.values()
        )
        if queued > slots or left <= 0:
            return None
        allowance = Allowance(total=self._seconds * slots / self._clock.pace, left=left)
        in_flight = [flight.proposal for flight in self._flights]
        return self._proposer.propose_in_time(number, self._ledger.trials, in_flight, allowance)

    def _cost_left(self) -> float:
        """The dearest trial that would end in time, given that its last fold runs alone."""
        slots = self._workers.slots
        backlog = sum(flight.fold_cost * len(task) for flight, task in self._tasks.values())
        return (self._clock.cost_left(slots) - backlog) / (1 + (slots - 1) / self._setup.folds)

    def _submit(self, flight: RunningTrial, task: Task) -> None:
        spec, recipe = self._setup.spec, make_recipe(flight.proposal.params)
        job = Job(recipe, self._setup.metric, spec.data.image_shape, calibrated=spec.search.preset == "tuned")
        self._tasks[self._workers.submit(self._rank(flight, task), evaluate_folds, job, task)] = flight, task

    def _rank(self, flight: RunningTrial, task: Task) -> float:
        """The last few trials go dearest first, so that the workers finish together."""
        closing = (self._limit or inf) - 2 * self._workers.slots
        if self._setup.spec.search.prune or flight.number < closing:
            return flight.rank(task)
        return closing + 1 / (1 + flight.fold_cost * len(task))

    def _collect(self, future: Future[Any]) -> None:
        flight, task = self._tasks.pop(future)
        try:
            outcome, spent = future.result()
            seconds = spent.wall
            self._clock.observe(len(task) * flight.fold_cost, spent)
        except DivergedError:
            outcome, seconds = "its loss blew up", 0
        except (WorkerDiedError, MemoryError):
            if flight.may_retry(task):
                return self._submit(flight, task)
            outcome, seconds = "its workers kept dying, perhaps for lack of memory", 0
        visible = self._visible(flight.number)
        leaders = (trial for trial in self._ledger.promising if trial.number < visible)
        return flight.absorb(task, outcome, seconds, list(islice(leaders, LEADERS)))

    def _collect_trees(self, future: Future[Any]) -> None:
        self._trees = None
        if not isinstance(future.exception(), WorkerDiedError | MemoryError):  # else the next run tries again
            scores, spent = future.result()
            self._ledger.set_reference(Reference(dev_scores=scores, seconds=spent.wall))

    def _cancel_spared(self) -> None:
        for future, (flight, _) in list(self._tasks.items()):
            if flight.landed and future.cancel():
                del self._tasks[future]

    def _reserve_time(self) -> None:
        if self._setup.spec.search.time:
            members = [trial.params for trial in self._ledger.promising[:10]]
            values = min(200_000, self._setup.dev_rows * self._setup.folds * self._sizing.layout.outputs)
            stacking = STACKING_SECONDS * values * (2 + len(members))
            testing = sum(map(self._sizing.test_cost, members)) * 0.6
            self._clock.reserve = FINISHING_SECONDS + (stacking + testing) * self._clock.pace

    def _trees_budget(self) -> float:
        work = self._limit * self._proposer.typical_cost / 2 if self._limit else inf  # half is pruned away
        return max(TREES_LEAST_SECONDS, TREES_SHARE * min(work, self._clock.seconds * self._workers.slots))
