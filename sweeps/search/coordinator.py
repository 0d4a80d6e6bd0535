"""The loop that proposes trials, hands out their folds, and commits them in order."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from math import ceil, inf
from typing import Any

from nncore import DivergedError
from sweeps.evaluate.folds import Job, evaluate_folds
from sweeps.evaluate.record import Reference, Trial
from sweeps.evaluate.trees import tree_scores
from sweeps.processes import WorkerDiedError
from sweeps.search.clock import Clock
from sweeps.search.flight import Flight, Task
from sweeps.search.ledger import Ledger
from sweeps.search.plan import trial_limit
from sweeps.search.proposals import Allowance, Proposal, Proposer
from sweeps.search.pruning import LEADERS
from sweeps.search.sizing import Sizing
from sweeps.search.workers import Workers
from sweeps.spec.space import recipe_from

TREES_SHARE, TREES_LEAST_SECONDS = 0.03, 0.2
FINISHING_SECONDS, STACKING_SECONDS = 0.5, 1.5e-7  # the second is per out-of-fold value and candidate


class Coordinator:
    def __init__(self, ledger: Ledger, workers: Workers, sizing: Sizing, clock: Clock) -> None:
        self._ledger, self._workers, self._sizing, self._clock = ledger, workers, sizing, clock
        self._setup = ledger.setup
        self._proposer = Proposer(self._setup, sizing)
        self._limit = trial_limit(self._setup.spec, self._setup.space)
        self._flights: deque[Flight] = deque()
        self._tasks: dict[Future[Any], tuple[Flight, Task]] = {}
        self._trees: Future[tuple[list[float], float]] | None = None
        self._reserve_time()
        self._seconds = clock.cost_left(1)

    def run(self) -> None:
        """Returns when the trials are done or the time is up."""
        self._fill()
        if self._ledger.reference is None and (self._flights or self._ledger.trials):
            self._trees = self._workers.submit(1, tree_scores, self._setup.metric, self._trees_budget())
        while (self._tasks or self._trees) and self._clock.until_cutoff() > 0:
            self._ledger.open()
            waiting = [*self._tasks, *filter(None, [self._trees])]
            done, _ = wait(waiting, min(self._clock.until_cutoff(), 1), FIRST_COMPLETED)
            for future in done:
                self._collect(future)
            while self._flights and self._flights[0].landed:
                self._commit(self._flights.popleft())
                self._fill()
            self._fill()
        if (
            self._limit is None
        ):  # no order is promised, so a trial need not be lost with a slower one before it
            for flight in [flight for flight in self._flights if flight.landed]:
                self._commit(flight)

    def _fill(self) -> None:
        while proposed := self._propose_in_time() if self._limit is None else self._propose(self._limit):
            self._flights.append(proposed)
            self._advance(proposed)

    def _propose(self, limit: int) -> Flight | None:
        """Trial n sees the trials up to n − parallel_trials, however many are stored by now."""
        number = len(self._ledger.trials) + len(self._flights)
        if number >= limit or len(self._flights) >= self._setup.parallel_trials:
            return None
        visible = self._ledger.trials[: max(0, number - self._setup.parallel_trials + 1)]
        proposal = self._proposer.propose(number, visible)
        if self._sizing.cost(proposal.params) > self._cost_left(proposal):
            return None
        leaders = (trial for trial in self._ledger.ranking if trial.number < len(visible))
        return self._flight(number, proposal, list(islice(leaders, LEADERS)))

    def _propose_in_time(self) -> Flight | None:
        """Proposes as late as it can without idling a worker, so as to know as much as it can."""
        trials, slots = self._ledger.trials, self._workers.slots
        number, left = len(trials) + len(self._flights), self._cost_left()
        if len(self._tasks) > slots or left <= 0:
            return None
        allowance = Allowance(total=self._seconds * slots / self._clock.pace, left=left)
        proposal = self._proposer.propose_in_time(
            number, trials, [each.proposal for each in self._flights], allowance
        )
        if proposal is None or (cost := self._sizing.cost(proposal.params)) > left:
            return None
        time_for_stages = 2 * cost < left  # else its folds must run side by side to end in time
        return self._flight(number, proposal, self._ledger.ranking[:LEADERS] if time_for_stages else [])

    def _cost_left(self, proposal: Proposal | None = None) -> float:
        """The dearest trial that would end in time, given that its last task runs alone."""
        slots, folds = self._workers.slots, self._setup.folds
        tasks = ceil(folds / self._sizing.stack(proposal.params)) if proposal else folds
        free = self._clock.cost_left(slots) - sum(flight.cost_left for flight in self._flights)
        return free / (1 + (slots - 1) / tasks)

    def _flight(self, number: int, proposal: Proposal, leaders: list[Trial]) -> Flight:
        return Flight(
            number,
            proposal,
            folds=self._setup.folds,
            stack=self._sizing.stack(proposal.params),
            cost=self._sizing.cost(proposal.params),
            leaders=leaders if self._setup.spec.search.prune else [],
        )

    def _advance(self, flight: Flight) -> None:
        for task in flight.next_tasks():
            self._submit(flight, task)

    def _submit(self, flight: Flight, task: Task) -> None:
        job = Job(recipe_from(flight.proposal.params), self._setup.metric, self._setup.spec.data.image_shape)
        self._tasks[self._workers.submit(flight.number, evaluate_folds, job, task)] = flight, task

    def _collect(self, future: Future[Any]) -> None:
        if future is self._trees:
            self._trees = None
            if not isinstance(
                future.exception(), WorkerDiedError | MemoryError
            ):  # else the next run tries again
                scores, seconds = future.result()
                self._ledger.set_reference(Reference(dev_scores=scores, seconds=seconds))
            return
        flight, task = self._tasks.pop(future)
        if flight.landed or future.cancelled():
            return
        try:
            results, seconds = future.result()
        except DivergedError:
            flight.fail("its loss blew up")
        except (WorkerDiedError, MemoryError):
            if flight.survives_death(task):
                self._submit(flight, task)
        else:
            flight.absorb(task, results, seconds)
            self._clock.observe(len(task) * flight.fold_cost, seconds)
            self._advance(flight)
        for other in [other for other, (owner, _) in self._tasks.items() if owner.landed]:
            other.cancel()

    def _commit(self, flight: Flight) -> None:
        self._ledger.add(flight.trial(len(self._ledger.trials)), flight.results)
        self._reserve_time()

    def _reserve_time(self) -> None:
        if self._setup.spec.search.time:
            members = [trial.params for trial in self._ledger.ranking[:10]]
            values = min(200_000, self._setup.dev_rows * self._setup.folds * self._sizing.layout.outputs)
            stacking = STACKING_SECONDS * values * (2 + len(members))
            testing = sum(map(self._sizing.test_cost, members)) * 0.6
            self._clock.reserve = FINISHING_SECONDS + (stacking + testing) * self._clock.pace

    def _trees_budget(self) -> float:
        work = self._limit * self._proposer.typical_cost / 2 if self._limit else inf  # half is pruned away
        return max(TREES_LEAST_SECONDS, TREES_SHARE * min(work, self._clock.seconds * self._workers.slots))
