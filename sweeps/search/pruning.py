"""Asking an Optuna pruner about running trials, through a study in memory."""

from collections.abc import Sequence

import optuna
from optuna.pruners import BasePruner

from sweeps.search.pruner import SHARE_KEY
from sweeps.search.running_trial import RunningTrial
from sweeps.store.optuna_trials import memory_study, seen_trial, tell
from sweeps.store.record import Setup, Trial


class Pruning:
    def __init__(self, setup: Setup, stored: Sequence[Trial], pruner: BasePruner) -> None:
        self._study = memory_study(pruner=pruner)
        self._study.add_trials(seen_trial(setup, trial) for trial in stored)
        self._asked: dict[RunningTrial, tuple[optuna.Trial, set[int]]] = {}  # with the steps reported

    def start(self, trial: RunningTrial) -> None:
        self._asked[trial] = self._study.ask(), set()

    def should_prune(self, trial: RunningTrial, share: float | None) -> bool:
        asked, reported = self._asked[trial]
        for step, value in trial.intermediate_values.items():
            if step not in reported:
                asked.report(value, step)
                reported.add(step)
        if share is not None:
            asked.set_user_attr(SHARE_KEY, share)
        return bool(asked.should_prune())

    def finish(self, running: RunningTrial, trial: Trial) -> None:
        tell(self._asked.pop(running)[0], trial)
