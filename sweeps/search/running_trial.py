"""One trial on its way through the folds."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sweeps.evaluate.cross_validation import FoldResult
from sweeps.search.proposals import Proposal
from sweeps.search.pruner import trails
from sweeps.store.record import Curves, Trial

Task = tuple[int, ...]  # folds that train together

MOST_DEATHS = 3
DEFERRALS = (0, 2, 3)  # by how many trials the first, second and later tasks are put back
LAST_PRUNED_SHARE = 0.6  # of the folds: beyond it, finishing is worth the little that it costs


class RunningTrial:
    """All folds are handed out at once, so that no core idles. Their outcomes are read in fold order,
    so that what becomes of the trial does not depend on which of them came in first.
    """

    def __init__(
        self, number: int, proposal: Proposal, *, folds: int, stack: int, cost: float, prune: bool
    ) -> None:
        self.number, self.proposal, self.fold_cost = number, proposal, cost / folds
        self._folds, self._prunable = folds, prune and stack < folds
        self.tasks = [tuple(range(first, min(first + stack, folds))) for first in range(0, folds, stack)]
        self.results: list[FoldResult] = []
        self._outcomes: dict[int, Sequence[FoldResult] | str] = {}  # by a task's first fold
        self._deaths: Counter[Task] = Counter()
        self._seconds, self._started = 0.0, time.time()
        self._failure: str | None = None
        self._finished: float | None = None

    @property
    def landed(self) -> bool:
        return self._finished is not None

    def rank(self, task: Task) -> int:
        """Oldest trial first; but folds that pruning may spare let the next trials' first folds by."""
        return self.number + self._prunable * DEFERRALS[min(self.tasks.index(task), 2)]

    def may_spare(self, task: Task) -> bool:
        """Whether it waits on the first fold, after which most of the pruning happens."""
        return self._prunable and not self.results and task[0] > 0

    def may_retry(self, task: Task) -> bool:
        self._deaths[task] += 1
        return self._deaths[task] < MOST_DEATHS

    def absorb(
        self, task: Task, outcome: Sequence[FoldResult] | str, seconds: float, leaders: Sequence[Trial]
    ) -> None:
        """Takes a task's results, or the reason that it has none."""
        self._outcomes[task[0]] = outcome
        self._seconds += seconds
        while not self.landed and len(self.results) in self._outcomes:
            in_turn = self._outcomes.pop(len(self.results))
            if isinstance(in_turn, str):
                self._failure, self.results = in_turn, []
            else:
                self.results += in_turn
            if self._failure or len(self.results) == self._folds or self._hopeless(leaders):
                self._finished = time.time()

    def _hopeless(self, leaders: Sequence[Trial]) -> bool:
        early = len(self.results) <= LAST_PRUNED_SHARE * self._folds
        return self._prunable and early and trails([fold.calibrated_error for fold in self.results], leaders)

    def trial(self, number: int) -> Trial:
        results = self.results
        scored: dict[str, Any] = {}
        if results:
            train, dev = np.mean([(fold.train_curve, fold.dev_curve) for fold in results], axis=0).tolist()
            scored = {
                "curves": Curves(epochs=results[0].epochs, train=train, dev=dev),
                "health": results[0].health,
            }
        return Trial(
            number=number,
            state="diverged" if self._failure else "pruned" if len(results) < self._folds else "complete",
            **self.proposal._asdict(),
            **scored,
            train_scores=tuple(fold.train_error for fold in results),
            dev_scores=tuple(fold.dev_error for fold in results),
            calibrated_scores=tuple(fold.calibrated_error for fold in results),
            failure=self._failure,
            cost=len(results) * self.fold_cost,
            bytes=sum(fold.weights.nbytes + fold.dev_outputs.nbytes for fold in results),
            seconds=self._seconds,
            started=self._started,
            finished=self._finished or time.time(),
        )
