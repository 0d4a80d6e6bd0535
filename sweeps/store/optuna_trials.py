"""Spaces and trials in Optuna's terms."""

from collections.abc import Sequence
from datetime import datetime
from statistics import fmean
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from sweeps.config.space import DOMAINS, Choices, Dimension, Params
from sweeps.store.record import Setup, Trial


def distributions(setup: Setup) -> dict[str, BaseDistribution]:
    def distribution(key: str, dimension: Dimension) -> BaseDistribution:
        if isinstance(dimension, Choices):
            return CategoricalDistribution([_as_choice(choice) for choice in dimension.values])
        return (IntDistribution if DOMAINS[key].type is int else FloatDistribution)(**dimension.to_toml())

    return {key: distribution(key, setup.space[key]) for key in setup.searched}


def widened(searched: dict[str, BaseDistribution], trial: Trial) -> dict[str, BaseDistribution]:
    """A trial's epochs may have been cut or stretched beyond their range, to suit the time."""
    epochs = searched.get("epochs")
    if not isinstance(epochs, IntDistribution):
        return searched
    low, high = min(epochs.low, trial.params["epochs"]), max(epochs.high, trial.params["epochs"])
    return searched | {"epochs": IntDistribution(low, high, log=epochs.log)}


def frozen(trial: Trial, searched: dict[str, BaseDistribution], scores: Sequence[float]) -> FrozenTrial:
    """A diverged trial is pruned before its first fold: TPE ranks that last, but would ignore a failure."""
    complete = trial.state == "complete"
    return FrozenTrial(
        number=trial.number,
        trial_id=-1,
        state=TrialState.COMPLETE if complete else TrialState.PRUNED,
        value=fmean(scores) if complete else None,
        intermediate_values={} if complete else dict(enumerate(scores)),
        params={key: _allowed(trial.params[key], each) for key, each in searched.items()},
        distributions=searched,
        user_attrs={},
        system_attrs={},
        datetime_start=datetime.fromtimestamp(trial.started),
        datetime_complete=datetime.fromtimestamp(trial.finished),
    )


def thawed(params: dict[str, Any]) -> Params:
    if "hidden" not in params:
        return params
    return params | {"hidden": [int(width) for width in params["hidden"].strip("[]").split(",") if width]}


def _allowed(value: Any, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, IntDistribution):
        return min(max(value, distribution.low), distribution.high)
    return _as_choice(value)


def _as_choice(value: Any) -> Any:
    """Optuna's choices are scalars, so a list of widths becomes text."""
    return str(value) if isinstance(value, list) else value
