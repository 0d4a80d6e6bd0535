"""Asking an Optuna pruner about running trials, through a study in memory."""

from collections.abc import Sequence

import optuna
from optuna.pruners import BasePruner

from sweeps.search.leader_pruner import SHARE_KEY
from sweeps.search.running_trial import RunningTrial
from sweeps.store.optuna_trials import memory_study, report_new_steps, seen_trial, tell
from sweeps.store.record import Setup, Trial


class Pruning:
    def __init__(self, setup: Setup, stored: Sequence[Trial], pruner: BasePruner) -> None:
        self._study = memory_study(pruner=pruner)
        self._study.add_trials(seen_trial(setup, trial) for trial in stored)
        self._asked: dict[RunningTrial, optuna.Trial] = {}

    def start(self, trial: RunningTrial) -> None:
        self._asked[trial] = self._study.ask()

    def should_prune(self, trial: RunningTrial, share: float | None) -> bool:
        asked = self._asked[trial]
        report_new_steps(asked, trial.intermediate_values)
        if share is not None:
            asked.set_user_attr(SHARE_KEY, share)
        return bool(asked.should_prune())

    def finish(self, running: RunningTrial, trial: Trial) -> None:
        tell(self._asked.pop(running), trial)
