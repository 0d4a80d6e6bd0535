"""One trial on its way through the folds."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sweeps.evaluate.folds import FoldResult
from sweeps.evaluate.record import Curves, Trial
from sweeps.search.proposals import Proposal
from sweeps.search.pruning import CHECKPOINTS, trails

Task = tuple[int, ...]  # folds that train together

MOST_DEATHS = 3


class Flight:
    def __init__(
        self,
        number: int,
        proposal: Proposal,
        *,
        folds: int,
        stack: int,
        cost: float,
        leaders: Sequence[Trial],
    ) -> None:
        """With leaders to be measured against, the folds go in stages, after each of which it may be pruned."""
        self.number, self.proposal, self.fold_cost = number, proposal, cost / folds
        self._folds, self._leaders = folds, leaders
        edges = [0, *(edge for edge in CHECKPOINTS if leaders and edge < folds and stack < folds), folds]
        self._stages = [
            [tuple(range(first, min(first + stack, end))) for first in range(start, end, stack)]
            for start, end in pairwise(edges)
        ]
        self._results: dict[int, FoldResult] = {}
        self._handed_out, self._seconds, self._started = 0, 0.0, time.time()
        self._deaths: Counter[Task] = Counter()
        self._failure: str | None = None
        self._finished: float | None = None

    @property
    def landed(self) -> bool:
        return self._finished is not None

    @property
    def cost_left(self) -> float:
        return 0 if self.landed else (self._folds - len(self._results)) * self.fold_cost

    @property
    def results(self) -> list[FoldResult]:
        return [self._results[fold] for fold in sorted(self._results)]

    def next_tasks(self) -> list[Task]:
        """The next stage, if the last one is in and the trial goes on."""
        if self.landed or len(self._results) < self._handed_out:
            return []
        if not self._stages or (
            self._results and trails([fold.dev_error for fold in self.results], self._leaders)
        ):
            self._finished = time.time()
            return []
        tasks = self._stages.pop(0)
        self._handed_out += sum(map(len, tasks))
        return tasks

    def absorb(self, task: Task, results: Sequence[FoldResult], seconds: float) -> None:
        self._results |= dict(zip(task, results, strict=True))
        self._seconds += seconds

    def fail(self, why: str) -> None:
        """Other folds' scores go too: which of them were in first is a matter of chance."""
        self._failure, self._finished, self._results = why, time.time(), {}

    def survives_death(self, task: Task) -> bool:
        self._deaths[task] += 1
        if self._deaths[task] == MOST_DEATHS:
            self.fail("its workers kept dying, perhaps for lack of memory")
        return not self.landed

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
            failure=self._failure,
            cost=len(results) * self.fold_cost,
            bytes=sum(fold.weights.nbytes + fold.dev_outputs.nbytes for fold in results),
            seconds=self._seconds,
            started=self._started,
            finished=self._finished or time.time(),
        )
