"""Spaces and trials in Optuna's types."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import optuna
from optuna import logging
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler, RandomSampler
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


def stored_trial(setup: Setup, trial: Trial) -> FrozenTrial:
    """A trial as the study's database holds it, with its dev error or, if it has none, its folds' scores."""
    scores = {} if trial.state == "complete" else dict(enumerate(trial.dev_scores))
    return _frozen(setup, trial, trial.dev_error, scores, clip=False)


def seen_trial(setup: Setup, trial: Trial) -> FrozenTrial:
    """A trial as samplers and pruners see it."""
    return _frozen(setup, trial, trial.calibrated_error, trial.intermediate_values, clip=True)


def report_new_steps(asked: optuna.Trial, values: Mapping[int, float]) -> None:
    known = asked.study.get_trials(deepcopy=False)[asked.number].intermediate_values
    for step, value in values.items():
        if step not in known:
            asked.report(value, step)


def tell(asked: optuna.Trial, trial: Trial) -> None:
    """Ends a trial of a study in memory as `trial` ended."""
    report_new_steps(asked, trial.intermediate_values)
    with quiet_optuna():
        asked.study.tell(
            asked, trial.calibrated_error if trial.state == "complete" else None, STATES[trial.state]
        )


def memory_study(sampler: BaseSampler | None = None, pruner: BasePruner | None = None) -> optuna.Study:
    with quiet_optuna():
        return optuna.create_study(study_name="memory", sampler=sampler or RandomSampler(), pruner=pruner)


def _frozen(setup: Setup, trial: Trial, error: float, steps: dict[int, float], *, clip: bool) -> FrozenTrial:
    """A value can lie outside the space: a user enqueued it, the time budget set it, or the space changed.

    It is then clipped, or else its range is widened to hold it. Optuna cannot widen a list of choices, so
    that key is left out.
    """
    params, searched = {}, {}
    for key, value in setup.varied(trial).items():
        dimension = (setup.space if clip else setup.space | setup.earlier_space)[key]
        if isinstance(dimension, Range):
            if clip:
                value = dimension.nearest(value)
            elif value > 0 or not dimension.log:
                dimension = Range(min(dimension.low, value), max(dimension.high, value), dimension.log)
        if dimension.nearest(value) == value:
            params[key], searched[key] = _to_scalar(value), _distribution(dimension)
    return FrozenTrial(
        number=trial.number,
        trial_id=-1,
        state=STATES[trial.state],
        value=error if trial.state == "complete" else None,
        intermediate_values=steps,
        params=params,
        distributions=searched,
        user_attrs={},
        system_attrs={},
        datetime_start=datetime.fromtimestamp(trial.started),
        datetime_complete=datetime.fromtimestamp(trial.finished),
    )


def is_compatible(old: Dimension, new: Dimension) -> bool:
    """Whether Optuna's database takes a key from `new` once it has had it from `old`."""
    return old == new or (isinstance(old, Range) and isinstance(new, Range) and old.log == new.log)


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
