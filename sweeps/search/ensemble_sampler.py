"""The default sampler of the tuned preset, which varies the ensemble's members."""

from collections.abc import Sequence
from math import exp, log
from random import Random
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from sweeps.config.presets import is_active
from sweeps.config.space import Params, is_radial

CORE_KEYS = ("learning_rate", "lambda", "width", "dropout")  # always moved, by a step of:
STEP = 0.12  # the range, as a standard deviation
REDRAWN_KEYS = 3  # of the others


class EnsembleSampler(BaseSampler):
    """Starts from one of `parents`, moves its core hyperparameters, and has `base` draw a few of the others.

    Trials that nearly tie are ranked by noise, and copies of the best add nothing to an ensemble. So a parent
    is chosen by its share of the ensemble, which is large for a recipe that knows what the others do not.

    Parameters
    ----------
    parents : sequence of (dict, float)
        Recipes, each with its weight.
    base : optuna.samplers.BaseSampler
    seed : int
    """

    def __init__(self, parents: Sequence[tuple[Params, float]], base: BaseSampler, seed: int) -> None:
        self._parents, self._base, self._rng = parents, base, Random(seed)

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        recipes, weights = zip(*self._parents, strict=True)
        [self._parent] = self._rng.choices(recipes, weights)
        others = [key for key in self._parent if key not in CORE_KEYS and is_active(key, self._parent)]
        others = [key for key in others if key not in ("depth", "epochs") or not is_radial(self._parent)]
        self._redrawn = self._rng.sample(others, min(REDRAWN_KEYS, len(others)))

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        value, is_core = self._parent.get(param_name), param_name in CORE_KEYS
        if value is not None and param_name not in self._redrawn:
            if isinstance(param_distribution, FloatDistribution | IntDistribution):
                return self._moved(value, param_distribution, STEP * is_core)
            if (
                isinstance(param_distribution, CategoricalDistribution)
                and value in param_distribution.choices
                and not is_core
            ):
                return value
        drawn = self._base.sample_independent(study, trial, param_name, param_distribution)
        # The parent's other values would not suit the other kind of network.
        return drawn if is_radial(self._parent | {param_name: drawn}) == is_radial(self._parent) else value

    def _moved(self, value: float, distribution: FloatDistribution | IntDistribution, step: float) -> float:
        """A normal step on the distribution's own scale. It is reflected at the ends of the range."""
        value = min(max(value, distribution.low), distribution.high)
        if not step:
            return value
        forward, back = (log, exp) if distribution.log else (float, float)
        low, high = forward(distribution.low), forward(distribution.high)
        position = abs(self._rng.gauss((forward(value) - low) / (high - low), step))
        moved = min(max(back(high - abs(1 - position) * (high - low)), distribution.low), distribution.high)
        return round(moved) if isinstance(distribution, IntDistribution) else moved
