"""Optuna's samplers, as pure functions of the seed, the trial's position and the trials that it may see."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import optuna
from numpy.random import SeedSequence
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from sweeps.config.space import Params
from sweeps.store.optuna_trials import distributions, from_optuna, frozen_trial, quiet_optuna
from sweeps.store.record import Setup, Trial, rank_by_calibrated_error

DRAWS = 12
STARTUP_TRIALS = 8  # TPE samples at random until it has seen this many
# TPE sees the best of the old trials and every recent one, so a proposal's cost does not grow with the study.
OLD_TRIALS_SEEN, RECENT_TRIALS_SEEN = 25, 150

SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    "tpe": partial(TPESampler, n_startup_trials=STARTUP_TRIALS, constant_liar=False),
    "random": RandomSampler,
}


class Sampler:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._searched = setup, distributions(setup)
        self._study, self._seen = _empty_study(), range(0)

    def samples(self, position: int, visible: Sequence[Trial]) -> Iterator[Params]:
        """A few draws for one trial, in case the first is rejected."""
        search = self._setup.spec.search
        if search.sampler == "tpe":
            self._add_history(visible)
        for seed in SeedSequence([search.seed, position]).generate_state(DRAWS).tolist():
            self._study.sampler = SAMPLERS[search.sampler](seed=seed)
            asked = self._study.ask(self._searched)
            with quiet_optuna():
                self._study.tell(asked, state=TrialState.FAIL)  # which samplers ignore
            yield from_optuna(asked.params)

    def _add_history(self, visible: Sequence[Trial]) -> None:
        start = max(0, len(visible) // RECENT_TRIALS_SEEN - 1) * RECENT_TRIALS_SEEN
        new = list(visible[self._seen.stop :])
        if start != self._seen.start:
            self._study = _empty_study()
            new = [*rank_by_calibrated_error(visible[:start])[:OLD_TRIALS_SEEN], *visible[start:]]
        for trial in new:
            self._study.add_trial(frozen_trial(self._setup, trial, trial.calibrated_scores, clip=True))
        self._seen = range(start, len(visible))


def _empty_study() -> optuna.Study:
    with quiet_optuna():
        return optuna.create_study(study_name="memory")
