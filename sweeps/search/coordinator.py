"""The loop that proposes trials, hands their folds to the workers, and stores them in order."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from nncore import DivergedError
from sweeps.config.space import make_recipe
from sweeps.errors import SweepsError
from sweeps.evaluate.baseline import baseline_scores
from sweeps.evaluate.cross_validation import FoldResult, Job, evaluate_folds
from sweeps.formatting import pluralize
from sweeps.search.budget import Budget
from sweeps.search.costs import CostModel
from sweeps.search.final_training import FINAL_NETWORKS
from sweeps.search.proposals import Proposal, Proposer
from sweeps.search.pruner import LEADERS
from sweeps.search.running_trial import Failure, Folds, RunningTrial
from sweeps.search.space import trial_limit
from sweeps.store.record import Reference
from sweeps.store.recorder import Recorder
from sweeps.workers.base import Timing, Workers
from sweeps.workers.pool import WorkerDiedError

TREES_SHARE, MIN_TREES_SECONDS = 0.03, 0.2  # of the run's work, for the reference trees
FINISHING_SECONDS, STACKING_SECONDS = 0.25, 1e-7  # the second is per out-of-fold value and candidate
MAX_DEATHS = 2  # of a task that could not be given more memory by running fewer beside it


class Task(NamedTuple):
    trial: RunningTrial
    folds: Folds
    slots: int  # how many tasks ran at once when it was handed out

    @property
    def cost(self) -> float:
        return self.trial.fold_cost * len(self.folds)


class Coordinator:
    def __init__(
        self,
        recorder: Recorder,
        job: Job,
        workers: Workers,
        costs: CostModel,
        budget: Budget,
        warn: Callable[[str], None],
        *,
        trains_final: bool,
    ) -> None:
        self._job, self._trains_final = job, trains_final
        self._recorder, self._workers, self._costs = recorder, workers, costs
        self._budget, self._warn, self._setup = budget, warn, recorder.record.setup
        self._proposer = Proposer(self._setup, costs)
        self._running: list[RunningTrial] = []
        self._tasks: dict[Future[Any], Task] = {}
        self._trees: Future[tuple[list[float], Timing]] | None = None
        self._deaths: Counter[tuple[RunningTrial, Folds]] = Counter()
        self._enqueued = self._read_enqueued()
        self._enqueued_started = sum(trial.origin == "enqueued" for trial in recorder.record.trials)
        self._reserve_time()
        self._seconds = budget.cost_left(1)

    @property
    def _limit(self) -> int | None:
        return trial_limit(self._setup, self._enqueued_started)

    def run(self) -> None:
        """Returns when the trials are done or the time is up."""
        self._start_trials()
        if self._recorder.record.reference is None and (self._running or self._recorder.record.trials):
            self._trees = self._workers.submit(1, baseline_scores, self._job.metric, self._trees_budget())
        while (self._running or self._trees) and self._budget.until_cutoff() > 0:
            futures = [*self._tasks, *filter(None, [self._trees])]
            done, _ = wait(futures, min(self._budget.until_cutoff(), 1), FIRST_COMPLETED)
            for future in done:
                (self._collect_trees if future is self._trees else self._collect)(future)
            self._cancel_needless_tasks()
            while finished := self._next_to_store():
                self._store(finished)
                self._start_trials()
            self._start_trials()
        for future in filter(None, [*self._tasks, self._trees]):
            self._workers.abandon(future)

    def _next_to_store(self) -> RunningTrial | None:
        """Trials are stored in order, unless time alone ends the run, which is not repeatable anyway."""
        eligible = self._running if self._limit is None else self._running[:1]
        return next((trial for trial in eligible if trial.finished), None)

    def _store(self, trial: RunningTrial) -> None:
        self._running.remove(trial)
        outputs = [fold.dev_outputs for fold in trial.results]
        weights = [fold.weights for fold in trial.results]
        self._recorder.add(trial.to_trial(len(self._recorder.record.trials)), outputs, weights)
        self._enqueued = self._read_enqueued()
        self._workers.resize(self._workers.slots + 1)  # wins back any that were given up for lack of memory
        self._reserve_time()

    def _read_enqueued(self) -> list[Proposal]:
        """The trials that users have enqueued, and that have not started."""
        proposals, started = [], {trial.proposal.enqueued_as for trial in self._running}
        for number, params in self._recorder.enqueued().items():
            try:
                proposals += [] if number in started else [self._proposer.enqueued(number, params)]
            except ValueError as error:
                self._recorder.reject(number, str(error))
                self._warn(f"Trial {number} was enqueued, but cannot be run: {error}")
        return proposals

    def _start_trials(self) -> None:
        while True:
            position = len(self._recorder.record.trials) + len(self._running)
            proposal = self._propose(position)
            if proposal is None or (cost := self._costs.cost(proposal.params)) > self._cost_left():
                return
            if proposal in self._enqueued:
                self._enqueued.remove(proposal)
                self._enqueued_started += 1
            has_rivals = self._limit is None or self._visible(position) > 0
            prune = self._setup.spec.search.prune and has_rivals and proposal.origin != "enqueued"
            folds, stack = self._setup.folds, self._costs.stack_size(proposal.params)
            trial = RunningTrial(position, proposal, folds=folds, stack=stack, cost=cost, prune=prune)
            self._running.append(trial)
            self._reserve_time()
            for task in trial.tasks:
                self._submit(trial, task)

    def _propose(self, position: int) -> Proposal | None:
        trials, index = self._recorder.record.trials, position - self._enqueued_started
        slots, left = self._workers.slots, self._cost_left()
        if affordable := [each for each in self._enqueued if self._costs.cost(each.params) <= left]:
            return affordable[0]
        if (limit := self._limit) is not None:
            is_due = position < limit and len(self._running) < self._setup.parallel_trials
            return self._proposer.propose(index, trials[: self._visible(position)]) if is_due else None
        # Proposes as late as it can without idling a worker, so as to know as much as it can.
        # Until the machine's speed is known, a task that may be pruned counts as work too.
        queued = sum(not (trials and task.trial.is_speculative(task.folds)) for task in self._tasks.values())
        if queued > slots or left <= 0:
            return None
        running = [trial.proposal for trial in self._running]
        total = self._seconds * slots / self._budget.slowdown
        return self._proposer.propose_in_time(index, trials, running, total, left)

    def _visible(self, position: int) -> int:
        """How many trials this one may depend on: those at least `parallel_trials` before it."""
        if self._limit is None:
            return len(self._recorder.record.trials)
        return max(0, position - self._setup.parallel_trials + 1)

    def _cost_left(self) -> float:
        """The highest cost of a trial that would end in time, with its last fold and its final network."""
        slots, backlog = self._workers.slots, sum(task.cost for task in self._tasks.values())
        share = 1 + (slots - 1) / self._setup.folds + self._trains_final * self._costs.final_share
        return (self._budget.cost_left(slots) - backlog) / share

    def _submit(self, trial: RunningTrial, folds: Folds) -> None:
        task = Task(trial, folds, self._workers.slots)
        job = self._job._replace(recipe=make_recipe(trial.proposal.params))
        self._tasks[self._workers.submit(self._rank(task), evaluate_folds, job, folds)] = task

    def _rank(self, task: Task) -> float:
        """Without pruning, the last few trials run costliest first, so that the workers finish together."""
        last_few = (self._limit or inf) - 2 * self._workers.slots
        if self._setup.spec.search.prune or task.trial.position < last_few:
            return task.trial.rank(task.folds)
        return last_few + 1 / (1 + task.cost)

    def _collect(self, future: Future[Any]) -> None:
        task, seconds = self._tasks.pop(future), 0.0
        outcome: list[FoldResult] | Failure
        try:
            outcome, timing = future.result()
            seconds = timing.wall
            self._budget.observe(task.cost, timing)
        except DivergedError:
            outcome = Failure("diverged", "its loss blew up")
        except (WorkerDiedError, MemoryError) as error:
            cause = "ran out of memory" if isinstance(error, MemoryError) else str(error)
            if self._retry(task, cause):
                return
            outcome = Failure("failed", f"its worker {cause}")
        visible = self._visible(task.trial.position)
        leaders = (trial for trial in self._recorder.leaders if trial.position < visible)
        task.trial.report(task.folds, outcome, seconds, list(islice(leaders, LEADERS)))

    def _retry(self, task: Task, cause: str) -> bool:
        """Runs a dead worker's task again, with half as many workers, which leaves each more memory."""
        self._workers.resize(min(self._workers.slots, task.slots // 2))
        if self._workers.slots >= task.slots:
            self._deaths[task.trial, task.folds] += 1
        if task.trial.finished or self._deaths[task.trial, task.folds] >= MAX_DEATHS:
            return False
        self._warn(f"A worker {cause}. Its task runs again, on {pluralize(self._workers.slots, 'worker')}.")
        self._submit(task.trial, task.folds)
        return True

    def _collect_trees(self, future: Future[Any]) -> None:
        self._trees = None
        try:
            scores, timing = future.result()
        except SweepsError:
            raise
        except Exception as error:  # the study is whole without them, and the next run tries again
            self._warn(f"The reference trees failed, so the verdicts do without them: {error!r}")
        else:
            self._recorder.set_reference(Reference(dev_scores=scores, seconds=timing.wall))

    def _cancel_needless_tasks(self) -> None:
        for future, task in list(self._tasks.items()):
            if task.trial.finished and future.cancel():
                del self._tasks[future]

    def _reserve_time(self) -> None:
        """Keeps back the time to choose the model's members, to test them, and to train them on all rows."""
        if not self._setup.spec.search.time:
            return
        costs, slots = self._costs, self._workers.slots
        members = [trial.params for trial in self._recorder.leaders[:FINAL_NETWORKS]]
        values = min(200_000, self._setup.dev_rows * self._setup.folds * costs.layout.outputs)
        stacking = STACKING_SECONDS * values * (2 + len(members))
        encoding = costs.text_cost * (1 + self._setup.folds / slots / 2)
        testing = sum(map(costs.test_cost, members)) * 0.6 + encoding
        self._budget.reserve = FINISHING_SECONDS + (stacking + testing) * self._budget.slowdown
        if self._trains_final:
            members = [*members, *(trial.proposal.params for trial in self._running)][:FINAL_NETWORKS]
            final = list(map(costs.final_cost, members))
            self._budget.reserve += max([sum(final) / slots, *final]) * self._budget.slowdown

    def _trees_budget(self) -> float:
        work = self._limit * self._proposer.typical_cost / 2 if self._limit else inf  # half is pruned away
        return max(MIN_TREES_SECONDS, TREES_SHARE * min(work, self._budget.seconds * self._workers.slots))
