"""The loop that proposes trials, hands their folds to the workers, and stores them in order."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from math import inf
from typing import Any, NamedTuple

import numpy as np
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler

from nncore import DivergedError
from sweeps.config.space import Params, make_recipe
from sweeps.data.dataset import Dataset
from sweeps.errors import SweepsError
from sweeps.evaluate.baseline import baseline_scores
from sweeps.evaluate.cross_validation import FoldResult, Job, evaluate_folds
from sweeps.formatting import pluralize
from sweeps.model.running_blend import RunningBlend
from sweeps.search.budget import Budget
from sweeps.search.costs import CostModel
from sweeps.search.final_training import needs_final_training, seconds_to_finish
from sweeps.search.leader_pruner import LeaderPruner
from sweeps.search.proposals import Proposal, Proposer
from sweeps.search.pruning import Pruning
from sweeps.search.running_trial import Failure, RunningTrial, Stage, plan_stages
from sweeps.search.sampling import members
from sweeps.search.space import trial_limit
from sweeps.store.record import Reference
from sweeps.store.recorder import Recorder
from sweeps.workers.base import Timing, Workers, timed
from sweeps.workers.pool import WorkerDiedError

TREES_SHARE, MIN_TREES_SECONDS = 0.03, 0.2  # of the run's work, for the reference trees
MAX_OWN_TREES_SECONDS = 2.0  # summed over the workers that wait for them
MAX_DEATHS = 2  # of a task that could not be given more memory by running fewer beside it


class Policy(NamedTuple):
    """A user's own sampler and pruner, in place of the default ones, or recipes in place of a search."""

    sampler: BaseSampler | None = None
    pruner: BasePruner | None = None
    recipes: Sequence[Params] = ()

    @classmethod
    def checked(cls, sampler: Any, pruner: Any) -> Policy:
        for name, given, kind in (("sampler", sampler, BaseSampler), ("pruner", pruner, BasePruner)):
            if not isinstance(given, kind | None):
                raise SweepsError(f"{name} must be an instance of Optuna's {kind.__name__}; got {given!r}.")
        return cls(sampler, pruner)


class Task(NamedTuple):
    trial: RunningTrial
    stage: Stage
    slots: int  # how many tasks ran at once when it was handed out


class Coordinator:
    def __init__(
        self,
        recorder: Recorder,
        data: Dataset,
        job: Job,
        workers: Workers,
        costs: CostModel,
        budget: Budget,
        policy: Policy,
        warn: Callable[[str], None],
    ) -> None:
        self._recorder, self._job, self._workers, self._costs = recorder, job, workers, costs
        self._budget, self._warn, self._setup, self._data = budget, warn, recorder.record.setup, data
        search, trials = self._setup.spec.search, recorder.record.trials
        self._running: list[RunningTrial] = []
        self._tasks: dict[Future[Any], Task] = {}
        self._trees: Future[tuple[list[float], Timing]] | None = None
        self._deaths: Counter[tuple[RunningTrial, Stage]] = Counter()
        self._proposer = Proposer(self._setup, costs, policy.sampler)
        self._searches = not policy.recipes
        self._enqueued = self._read_enqueued()
        self._enqueued_started = sum(trial.origin == "enqueued" for trial in trials)
        pruner = policy.pruner or LeaderPruner(lag=0 if self._limit is None else self._setup.parallel_trials)
        self._pruning = Pruning(self._setup, trials, pruner) if search.prune or policy.pruner else None
        has_blend = search.preset == "tuned" and search.ensemble
        self._blend = RunningBlend(data, job.metric, recorder.folder) if has_blend else None
        self._seconds = budget.cost_left(1)
        self._reserve_time()

    @property
    def _limit(self) -> int | None:
        return trial_limit(self._setup, self._enqueued_started)

    def run(self) -> None:
        """Returns when the trials are done or the time is up."""
        self._hand_out_work()
        record = self._recorder.record
        if self._searches and record.reference is None and (self._running or record.trials):
            self._trees = self._start_trees()
        while (self._running or self._trees) and self._seconds_to_wait() > 0:
            futures = [*self._tasks, *filter(None, [self._trees])]
            done, _ = wait(futures, min(self._seconds_to_wait(), 1), FIRST_COMPLETED)
            for future in done:
                (self._collect_trees if future is self._trees else self._collect)(future)
            self._cancel_needless_tasks()
            while finished := self._next_to_store():
                self._store(finished)
                self._hand_out_work()
            self._hand_out_work()
        for future in filter(None, [*self._tasks, self._trees]):
            self._workers.abandon(future)

    def _seconds_to_wait(self) -> float:
        """The first trial may use the time of final training, as without a trial there would be no model."""
        return self._budget.until_cutoff() if self._recorder.record.trials else self._budget.until_shipping()

    def _next_to_store(self) -> RunningTrial | None:
        """Trials are stored in order, unless time alone ends the run, which is not repeatable anyway."""
        eligible = self._running if self._limit is None and self._searches else self._running[:1]
        return next((trial for trial in eligible if trial.finished), None)

    def _store(self, running: RunningTrial) -> None:
        self._running.remove(running)
        earlier = self._recorder.record.trials
        trial, outputs = running.to_trial(len(earlier)), [fold.dev_outputs for fold in running.results]
        if self._blend:
            trial = trial.model_copy(update={"blend": self._blend.extended(earlier, trial, outputs)})
        self._recorder.add(trial, outputs, [fold.weights for fold in running.results])
        if self._pruning:
            self._pruning.finish(running, trial)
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

    def _hand_out_work(self) -> None:
        """Stages that are sure to be needed go first. Idle workers then get those that may not be."""
        self._submit_due()
        while self._start_trial():
            self._submit_due()
        for trial in self._running:
            while trial.waiting and len(self._tasks) < self._workers.slots:
                self._submit(trial, trial.take_stage())

    def _submit_due(self) -> None:
        for trial in self._running:
            while trial.is_due:
                self._submit(trial, trial.take_stage())

    def _start_trial(self) -> bool:
        position = len(self._recorder.record.trials) + len(self._running)
        proposal = self._propose(position)
        if proposal is None or (cost := self._costs.cost(proposal.params)) > self._cost_left():
            return False
        if proposal in self._enqueued:
            self._enqueued.remove(proposal)
            self._enqueued_started += 1
        folds, stack = self._setup.folds, self._costs.stack_size(proposal.params)
        stages = plan_stages(
            make_recipe(proposal.params),
            cost,
            folds=folds,
            stack=stack,
            prune=self._pruning is not None and proposal.origin != "enqueued",
            spread=bool(self._limit)
            and self._setup.parallel_trials * folds < 2 * stack * self._workers.slots,
        )
        trial = RunningTrial(position, proposal, stages)
        self._running.append(trial)
        if self._pruning:
            self._pruning.start(trial)
        self._reserve_time()
        return True

    def _propose(self, position: int) -> Proposal | None:
        trials, index = self._recorder.record.trials, position - self._enqueued_started
        slots, left = self._workers.slots, self._cost_left()
        if affordable := [each for each in self._enqueued if self._costs.cost(each.params) <= left]:
            return affordable[0]
        if not self._searches:
            return None
        if (limit := self._limit) is not None:
            is_due = position < limit and len(self._running) < self._setup.parallel_trials
            return self._proposer.propose(index, trials[: self._visible(position)]) if is_due else None
        # Proposes as late as it can without idling a worker, so as to know as much as it can.
        if len(self._tasks) > slots or left <= 0:
            return None
        running = [trial.proposal for trial in self._running]
        total = self._seconds * slots / self._budget.slowdown
        return self._proposer.propose_in_time(index, trials, running, total, left)

    def _should_prune(self, trial: RunningTrial) -> bool:
        share = None
        if self._blend and trial.results:
            visible = self._recorder.record.trials[: self._visible(trial.position)]
            share = self._blend.share(visible, np.concatenate([fold.dev_outputs for fold in trial.results]))
        return self._pruning is not None and self._pruning.should_prune(trial, share)

    def _visible(self, position: int) -> int:
        """How many trials this one may depend on: those at least `parallel_trials` before it."""
        if self._limit is None:
            return len(self._recorder.record.trials)
        return max(0, position - self._setup.parallel_trials + 1)

    def _cost_left(self) -> float:
        """The highest cost of a trial that would end in time, with its last fold and its final network."""
        stages = [task.stage for task in self._tasks.values()]
        stages += [stage for trial in self._running for stage in trial.waiting]
        slots, backlog = self._workers.slots, sum(stage.cost for stage in stages)
        share = (
            1 + (slots - 1) / self._setup.folds + needs_final_training(self._setup) * self._costs.final_share
        )
        return (self._budget.cost_left(slots) - backlog) / share

    def _submit(self, trial: RunningTrial, stage: Stage) -> None:
        task, job = Task(trial, stage, self._workers.slots), self._job._replace(recipe=stage.recipe)
        self._tasks[self._workers.submit(self._rank(task), evaluate_folds, job, stage.folds)] = task

    def _rank(self, task: Task) -> float:
        """The oldest trial goes first. Without pruning, the last few run costliest first, to end together."""
        last_few = (self._limit or inf) - 2 * self._workers.slots
        if self._pruning or task.trial.position < last_few:
            return task.trial.position
        return last_few + 1 / (1 + task.stage.cost)

    def _collect(self, future: Future[Any]) -> None:
        task, seconds = self._tasks.pop(future), 0.0
        outcome: list[FoldResult] | Failure
        try:
            outcome, timing = future.result()
            seconds = timing.wall
            self._budget.observe(task.stage.cost, timing)
        except DivergedError:
            outcome = Failure("diverged", "its loss blew up")
        except (WorkerDiedError, MemoryError) as error:
            cause = "ran out of memory" if isinstance(error, MemoryError) else str(error)
            if self._retry(task, cause):
                return
            outcome = Failure("failed", f"its worker {cause}")
        task.trial.report(task.stage, outcome, seconds, self._should_prune)

    def _retry(self, task: Task, cause: str) -> bool:
        """Runs a dead worker's task again, with half as many workers, which leaves each more memory."""
        self._workers.resize(min(self._workers.slots, task.slots // 2))
        if self._workers.slots >= task.slots:
            self._deaths[task.trial, task.stage] += 1
        if task.trial.finished or self._deaths[task.trial, task.stage] >= MAX_DEATHS:
            return False
        self._warn(f"A worker {cause}. Its task runs again, on {pluralize(self._workers.slots, 'worker')}.")
        self._submit(task.trial, task.stage)
        return True

    def _start_trees(self) -> Future[tuple[list[float], Timing]]:
        """Quick ones are grown here, which costs the workers less time than importing scikit-learn would."""
        metric, seconds = self._job.metric, self._trees_budget()
        if seconds * self._workers.slots > MAX_OWN_TREES_SECONDS:
            return self._workers.submit(1, baseline_scores, metric, seconds)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(timed, self._data, baseline_scores, metric, seconds)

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
        if self._budget.seconds < inf:
            trials = self._recorder.record.trials
            chosen = [(trial.params, share) for trial, share in members(trials)]
            chosen += [(trial.proposal.params, 1 / len(trials or [0])) for trial in self._running]
            work = self._seconds / self._budget.slowdown * needs_final_training(self._setup)
            seconds = seconds_to_finish(self._costs, chosen, len(trials), self._workers.slots, work)
            self._budget.reserve = seconds * self._budget.slowdown

    def _trees_budget(self) -> float:
        work = self._limit * self._proposer.typical_cost / 2 if self._limit else inf  # half is pruned away
        return max(MIN_TREES_SECONDS, TREES_SHARE * min(work, self._budget.seconds * self._workers.slots))
