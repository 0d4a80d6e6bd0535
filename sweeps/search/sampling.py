"""Asking an Optuna sampler for recipes, through a study in memory."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import optuna
from numpy.random import SeedSequence
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from sweeps.config.space import Params, is_radial, nearest_point
from sweeps.search.ensemble_sampler import EnsembleSampler
from sweeps.store.optuna_trials import (
    distributions,
    from_optuna,
    memory_study,
    quiet_optuna,
    seen_trial,
    tell,
)
from sweeps.store.record import Setup, Trial, rank_by_calibrated_error

DRAWS = 12
# TPE samples at random until it has seen a few trials: fewer, the more of them run at once.
MIN_STARTUP, MAX_STARTUP, FIRST_INFORMED_TRIAL = 3, 8, 15
# TPE sees the best of the old trials and every recent one, so a proposal's cost does not grow with the study.
OLD_TRIALS_SEEN, RECENT_TRIALS_SEEN = 25, 150
PORTFOLIO_SHARE = 0.25  # of the parents; a recipe that is no member may have one near it that would be


class Sampling(Protocol):
    def samples(self, index: int, visible: Sequence[Trial]) -> Iterator[Params]:
        """A few draws for one trial, in case the first is rejected."""


class DefaultSampling:
    """A pure function of the seed, the index and the visible trials, so that a study resumes exactly."""

    def __init__(self, setup: Setup, portfolio: Sequence[Params]) -> None:
        self._setup, self._searched, self._portfolio = setup, distributions(setup), portfolio
        self._study, self._seen = memory_study(), range(0)

    def samples(self, index: int, visible: Sequence[Trial]) -> Iterator[Params]:
        search = self._setup.spec.search
        if search.sampler == "tpe":
            self._add_history(visible)
        for seed in SeedSequence([search.seed, index]).generate_state(DRAWS).tolist():
            self._study.sampler = self._sampler(visible, seed)
            asked = self._study.ask(self._searched)
            with quiet_optuna():
                self._study.tell(asked, state=TrialState.FAIL)  # which samplers ignore
            yield from_optuna(asked.params)

    def _sampler(self, visible: Sequence[Trial], seed: int) -> BaseSampler:
        if self._setup.spec.search.sampler == "random":
            return RandomSampler(seed)
        startup = min(max(FIRST_INFORMED_TRIAL + 1 - self._setup.parallel_trials, MIN_STARTUP), MAX_STARTUP)
        tpe = TPESampler(n_startup_trials=startup, constant_liar=False, seed=seed)
        if self._setup.spec.search.preset == "plain" or not self._portfolio:
            return tpe
        parents = [(each, PORTFOLIO_SHARE / len(self._portfolio)) for each in self._portfolio]
        for trial, share in members(visible):  # which may lie outside the space
            params = nearest_point(self._setup.space, trial.values)
            if is_radial(params) == trial.recipe.is_radial:
                parents.append((params, (1 - PORTFOLIO_SHARE) * share))
        searched = [({key: params[key] for key in self._searched}, weight) for params, weight in parents]
        return EnsembleSampler(searched, tpe, seed)

    def _add_history(self, visible: Sequence[Trial]) -> None:
        start = max(0, len(visible) // RECENT_TRIALS_SEEN - 1) * RECENT_TRIALS_SEEN
        new = list(visible[self._seen.stop :])
        if start != self._seen.start:
            self._study = memory_study()
            new = [*rank_by_calibrated_error(visible[:start])[:OLD_TRIALS_SEEN], *visible[start:]]
        self._study.add_trials(seen_trial(self._setup, trial) for trial in new)
        self._seen = range(start, len(visible))


class CustomSampling:
    """A user's sampler may have a state of its own, so it is asked and told as Optuna would."""

    def __init__(self, setup: Setup, sampler: BaseSampler) -> None:
        self._setup, self._searched, self._study = setup, distributions(setup), memory_study(sampler=sampler)
        self._asked: dict[int, optuna.Trial] = {}  # by index, until they are told
        self._seen = 0

    def samples(self, index: int, visible: Sequence[Trial]) -> Iterator[Params]:
        for trial in visible[self._seen :]:
            self._tell(trial)
        self._seen = len(visible)
        if index not in self._asked:
            self._asked[index] = self._study.ask(self._searched)
        yield from_optuna(self._asked[index].params)

    def _tell(self, trial: Trial) -> None:
        """A trial is known by its values, apart from those that may have been changed to make it fit."""
        keys = self._searched.keys() - {"epochs", "depth", "hidden"}
        for index, asked in self._asked.items():
            if trial.origin == "sampled" and all(asked.params[key] == trial.values[key] for key in keys):
                return tell(self._asked.pop(index), trial)
        return self._study.add_trial(seen_trial(self._setup, trial))


def members(trials: Sequence[Trial]) -> list[tuple[Trial, float]]:
    """The members of the trials' blend with their shares, largest first. Without a blend, the best trial."""
    if not trials or not (blend := trials[-1].blend):
        return [(best, 1.0) for best in rank_by_calibrated_error(trials)[:1]]
    shares = [(trials[position], factor / sum(blend.values())) for position, factor in blend.items()]
    return sorted(shares, key=lambda member: -member[1])
