"""Spaces and trials in Optuna's types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from statistics import fmean
from typing import Any

from optuna import logging
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from sweeps.config.space import Choices, Dimension, Params, Range
from sweeps.store.record import Setup, Trial

# A diverged trial is pruned before its first fold: TPE ranks that last, whereas it ignores a failed one.
STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "diverged": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


def distributions(setup: Setup) -> dict[str, BaseDistribution]:
    return {key: _distribution(setup.space[key]) for key in setup.searched}


def frozen_trial(setup: Setup, trial: Trial, scores: Sequence[float], *, clip: bool) -> FrozenTrial:
    """A trial for Optuna, with the given fold scores.

    A value can lie outside the space, if a user enqueued it or the time budget set it. It is then clipped,
    or else its range is widened to hold it. Optuna cannot widen a list of choices, so that key is left out.
    """
    params, searched = {}, {}
    for key in setup.searched:
        dimension, value = setup.space[key], trial.params[key]
        if isinstance(dimension, Range):
            if clip:
                value = dimension.nearest(value)
            elif value > 0 or not dimension.log:
                dimension = Range(min(dimension.low, value), max(dimension.high, value), dimension.log)
        if dimension.nearest(value) == value:
            params[key], searched[key] = _to_scalar(value), _distribution(dimension)
    is_complete = trial.state == "complete"
    return FrozenTrial(
        number=trial.number,
        trial_id=-1,
        state=STATES[trial.state],
        value=fmean(scores) if is_complete else None,
        intermediate_values={} if is_complete else dict(enumerate(scores)),
        params=params,
        distributions=searched,
        user_attrs={},
        system_attrs={},
        datetime_start=datetime.fromtimestamp(trial.started),
        datetime_complete=datetime.fromtimestamp(trial.finished),
    )


def from_optuna(params: dict[str, Any]) -> Params:
    """Undoes `_to_scalar`."""
    if not isinstance(hidden := params.get("hidden"), str):
        return params
    return params | {"hidden": [int(width) for width in hidden.strip("[]").split(",") if width]}


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Optuna announces every study that it creates. The caller's logging level is put back afterwards."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choices):
        return CategoricalDistribution([_to_scalar(value) for value in dimension.values])
    kind = IntDistribution if isinstance(dimension.low, int) else FloatDistribution
    return kind(dimension.low, dimension.high, log=dimension.log)


def _to_scalar(value: Any) -> Any:
    """Optuna's choices are scalars, so a list of widths becomes text."""
    return str(value) if isinstance(value, list) else value
