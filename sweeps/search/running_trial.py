"""A trial whose folds are being trained."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from nncore.recipe import Recipe
from sweeps.evaluate.cross_validation import FoldResult
from sweeps.search.proposals import Proposal
from sweeps.store.record import FOLD_STEP, PROBE_STEPS, Curves, Trial, intermediate_values

MIN_PROBED_COST = 0.3  # of a trial; a cheaper one is over before probing it would pay
MAX_PRUNED_SHARE = 0.6  # of the folds; beyond it, finishing is worth the little that it costs


class Stage(NamedTuple):
    """What one task trains: some folds together or, as a probe, the first epochs of the first fold."""

    folds: tuple[int, ...]
    recipe: Recipe
    cost: float
    is_checked: bool  # whether the trial may be pruned after it
    is_probe: bool = False


class Failure(NamedTuple):
    state: Literal["diverged", "failed"]
    reason: str


def plan_stages(
    recipe: Recipe, cost: float, *, folds: int, stack: int, prune: bool, spread: bool
) -> list[Stage]:
    """A trial may be pruned between stacks of folds. `spread` splits the stacks, which changes no result."""
    stages = []
    if prune and cost >= MIN_PROBED_COST and _can_be_probed(recipe):
        for step in PROBE_STEPS:
            shortened = replace(recipe, epochs=recipe.epochs * step // FOLD_STEP)
            stages.append(
                Stage((0,), shortened, cost / folds * step / FOLD_STEP, is_checked=True, is_probe=True)
            )
    size = 1 if spread else stack
    for first in range(0, folds, size):
        end = min(first + size, folds)
        is_checked = prune and end % stack == 0 and end <= MAX_PRUNED_SHARE * folds
        stages.append(Stage(tuple(range(first, end)), recipe, cost * (end - first) / folds, is_checked))
    return stages


class RunningTrial:
    """Its stages' outcomes are read in order, so that pruning does not depend on which came in first."""

    def __init__(self, position: int, proposal: Proposal, stages: Sequence[Stage]) -> None:
        self.position, self.proposal, self.stages = position, proposal, stages
        self.results: list[FoldResult] = []
        self._probes: list[FoldResult] = []
        self._outcomes: dict[Stage, Sequence[FoldResult] | Failure] = {}
        self._submitted = self._done = 0  # stages
        self._seconds, self._started = 0.0, time.time()
        self._failure: Failure | None = None
        self.finished: float | None = None  # Unix time

    @property
    def waiting(self) -> Sequence[Stage]:
        """The stages that are still to be handed out."""
        return [] if self.finished else self.stages[self._submitted :]

    @property
    def is_due(self) -> bool:
        """Whether the next of them is sure to be needed."""
        unfinished = self.stages[self._done : self._submitted]
        return bool(self.waiting) and not any(stage.is_checked for stage in unfinished)

    @property
    def intermediate_values(self) -> dict[int, float]:
        return intermediate_values(
            *([fold.calibrated_error for fold in each] for each in (self._probes, self.results))
        )

    def take_stage(self) -> Stage:
        self._submitted += 1
        return self.stages[self._submitted - 1]

    def report(
        self,
        stage: Stage,
        outcome: Sequence[FoldResult] | Failure,
        seconds: float,
        should_prune: Callable[[RunningTrial], bool],
    ) -> None:
        """Takes a stage's results, or the reason that it has none."""
        self._outcomes[stage] = outcome
        self._seconds += seconds
        while not self.finished and (next_stage := self.stages[self._done]) in self._outcomes:
            next_outcome = self._outcomes.pop(next_stage)
            self._done += 1
            if isinstance(next_outcome, Failure):
                self._failure, self.results, self._probes = next_outcome, [], []
            else:
                (self._probes if next_stage.is_probe else self.results).extend(next_outcome)
            is_over = self._failure or self._done == len(self.stages)
            if is_over or (next_stage.is_checked and should_prune(self)):
                self.finished = time.time()

    def to_trial(self, position: int) -> Trial:
        results, proposal, failure = self.results or self._probes[-1:], self.proposal, self._failure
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
            state=failure.state if failure else "pruned" if self._done < len(self.stages) else "complete",
            origin=proposal.origin,
            parent=proposal.parent,
            params=proposal.params,
            train_scores=tuple(fold.train_error for fold in results),
            dev_scores=tuple(fold.dev_error for fold in results),
            calibrated_scores=tuple(fold.calibrated_error for fold in results),
            probe_scores=tuple(probe.calibrated_error for probe in self._probes),
            stopped_after=results[0].epochs[-1] if results and not self.results else None,
            **curves,
            failure=failure.reason if failure else None,
            cost=sum(stage.cost for stage in self.stages[: self._done]) if results else 0,
            bytes=sum(fold.weights.nbytes + fold.dev_outputs.nbytes for fold in results),
            seconds=self._seconds,
            started=self._started,
            finished=self.finished or time.time(),
        )


def _can_be_probed(recipe: Recipe) -> bool:
    """Whether a shorter training is the start of the whole one. At an annealed rate, it says little."""
    is_steady = recipe.schedule == "constant" and not recipe.dropout_fades and not recipe.is_radial
    return is_steady and recipe.epochs >= FOLD_STEP
