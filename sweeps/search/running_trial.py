"""A trial whose folds are being trained."""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from sweeps.evaluate.cross_validation import FoldResult
from sweeps.search.proposals import Proposal
from sweeps.search.pruner import should_prune
from sweeps.store.record import Curves, Trial

Folds = tuple[int, ...]  # that one task trains together

DELAYS = (0, 2, 3)  # in trials, of the first, second and later tasks of a trial that may be pruned
MAX_PRUNED_SHARE = 0.6  # of the folds; beyond it, finishing is worth the little that it costs


class Failure(NamedTuple):
    state: Literal["diverged", "failed"]
    reason: str


class RunningTrial:
    """All folds are handed out at once, so that no core idles.

    Their outcomes are read in fold order, so that pruning does not depend on which of them came in first.
    """

    def __init__(
        self, position: int, proposal: Proposal, *, folds: int, stack: int, cost: float, prune: bool
    ) -> None:
        self.position, self.proposal, self.fold_cost = position, proposal, cost / folds
        self._folds, self._prunable = folds, prune and stack < folds
        self.tasks = [tuple(range(first, min(first + stack, folds))) for first in range(0, folds, stack)]
        self.results: list[FoldResult] = []
        self._outcomes: dict[int, Sequence[FoldResult] | Failure] = {}  # by a task's first fold
        self._seconds, self._started = 0.0, time.time()
        self._failure: Failure | None = None
        self.finished: float | None = None  # Unix time

    def rank(self, task: Folds) -> int:
        """The oldest trial goes first, but folds that may be pruned wait for the next trials' first folds."""
        return self.position + self._prunable * DELAYS[min(self.tasks.index(task), 2)]

    def is_speculative(self, task: Folds) -> bool:
        """Whether the first fold, which prunes most of the trials that are pruned, is still to come."""
        return self._prunable and not self.results and task[0] > 0

    def report(
        self, task: Folds, outcome: Sequence[FoldResult] | Failure, seconds: float, leaders: Sequence[Trial]
    ) -> None:
        """Takes a task's results, or the reason that it has none."""
        self._outcomes[task[0]] = outcome
        self._seconds += seconds
        while not self.finished and len(self.results) in self._outcomes:
            next_outcome = self._outcomes.pop(len(self.results))
            if isinstance(next_outcome, Failure):
                self._failure, self.results = next_outcome, []
            else:
                self.results += next_outcome
            if self._failure or len(self.results) == self._folds or self._should_prune(leaders):
                self.finished = time.time()

    def to_trial(self, position: int) -> Trial:
        results, proposal, failure = self.results, self.proposal, self._failure
        curves: dict[str, Any] = {}
        if results:
            train, dev = np.mean([(fold.train_curve, fold.dev_curve) for fold in results], axis=0).tolist()
            curves = {
                "curves": Curves(epochs=results[0].epochs, train=train, dev=dev),
                "health": results[0].health,
            }
        return Trial(
            number=position if proposal.enqueued_as is None else proposal.enqueued_as,
            position=position,
            state=failure.state if failure else "pruned" if len(results) < self._folds else "complete",
            origin=proposal.origin,
            parent=proposal.parent,
            params=proposal.params,
            train_scores=tuple(fold.train_error for fold in results),
            dev_scores=tuple(fold.dev_error for fold in results),
            calibrated_scores=tuple(fold.calibrated_error for fold in results),
            **curves,
            failure=failure.reason if failure else None,
            cost=len(results) * self.fold_cost,
            bytes=sum(fold.weights.nbytes + fold.dev_outputs.nbytes for fold in results),
            seconds=self._seconds,
            started=self._started,
            finished=self.finished or time.time(),
        )

    def _should_prune(self, leaders: Sequence[Trial]) -> bool:
        is_early = len(self.results) <= MAX_PRUNED_SHARE * self._folds
        scores = [fold.calibrated_error for fold in self.results]
        return self._prunable and is_early and should_prune(scores, leaders)
