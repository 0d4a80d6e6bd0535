"""Which hyperparameters mattered, by Optuna's PED-ANOVA (Watanabe et al. 2023)."""

import warnings
from math import inf
from statistics import fmean
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from nncore.arrays import Array
from sweeps.config.space import Choices, Dimension
from sweeps.evaluate.comparison import corrected_error
from sweeps.store.optuna_trials import distributions, memory_study
from sweeps.store.record import Record

MIN_TRIALS, MIN_GROUP = 10, 3


def importance(record: Record) -> dict[str, float]:
    """How much each searched key sets the good trials apart from the bad. Sums to 1, largest first."""
    trials, space = [trial for trial in record.trials if trial.state != "failed"], record.setup.space
    if len(trials) < MIN_TRIALS or not record.best or not record.setup.searched:
        return {}
    best, searched = record.best.dev_scores, distributions(record.setup)
    errors = np.array([corrected_error(each.dev_scores, best) if each.dev_scores else inf for each in trials])
    is_better = _is_good(errors, fmean(record.setup.constant_scores))
    # PED-ANOVA compares the best tenth, ties included, with all trials. That would hide what makes trials
    # diverge, so all good trials get one value. They are kept above a tenth if most trials diverged.
    better = np.flatnonzero(is_better)
    if len(better) < 2:
        return {}
    with warnings.catch_warnings(action="ignore"):  # `normalize` is experimental
        study = memory_study()
        for index in (*better, *np.flatnonzero(~is_better)[: 8 * len(better)]):
            varied = record.setup.varied(trials[index])
            params = {key: _clip(value, space[key], searched[key]) for key, value in varied.items()}
            value = float(not is_better[index])
            study.add_trial(
                optuna.create_trial(
                    params=params, distributions={key: searched[key] for key in params}, value=value
                )
            )
        scores = get_param_importances(study, evaluator=PedAnovaImportanceEvaluator(), normalize=False)
    scores = {key: scores.get(key, 0.0) for key in searched}
    total = sum(scores.values())
    return {
        key: float(scores[key] / total) for key in sorted(searched, key=lambda key: -scores[key]) if total
    }


def _is_good(errors: Array, constant: float) -> Array:
    """Splits the errors where that explains most of their variance (Otsu's method).

    A sampler soon crowds into the good part of a key that decides, so a split at the median would only sort
    good trials by their luck. Errors are capped at the constant's, or a few wild ones would decide the split.
    """
    capped = np.minimum(errors, max(constant, np.median(errors[errors < inf])))
    ordered, count = np.sort(capped), len(errors)
    sizes = range(MIN_GROUP, count - MIN_GROUP + 1)
    size = max(sizes, key=lambda k: k * (count - k) * (ordered[k:].mean() - ordered[:k].mean()) ** 2)
    return np.asarray(capped < ordered[size])


def _clip(value: Any, dimension: Dimension, distribution: BaseDistribution) -> Any:
    """The nearest value in the space, as Optuna spells it."""
    if isinstance(dimension, Choices) and isinstance(distribution, CategoricalDistribution):
        return distribution.choices[dimension.values.index(dimension.nearest(value))]
    return dimension.nearest(value)
