"""What to change in a recipe. Changes are in a study file's keys, and their sentence is made from them."""

from collections.abc import Collection
from itertools import groupby
from typing import Any

from nncore.recipe import MAX_WIDTH
from sweeps.config.space import Params
from sweeps.diagnosis.symptoms import Symptom, best_epoch
from sweeps.diagnosis.typical import (
    FIRM_DROPOUT,
    HEAVY_DROPOUT,
    LIGHT_DROPOUT,
    LIGHT_LAMBDA,
    firm_lambda,
    is_regularised,
    is_slow,
    usual_rate,
)
from sweeps.formatting import format_toml, join_words, round_significant
from sweeps.store.record import Setup, Trial

STEP = 3  # the factor of a change that should be felt, and not overshoot
AMPLE_WIDTH, AMPLE_DEPTH = 64, 2
NARROW = 16  # units
HEAVY_NOISE = 0.3
CRAWLING = 100  # times below the usual rate, where even a learning curve shows no movement


def against_divergence(trial: Trial, setup: Setup) -> Params:
    recipe = trial.recipe
    if "memory" in (trial.failure or ""):
        narrower = _resized(trial, [max(1, units // 2) for units in recipe.hidden])
        return narrower or {"batch_size": max(1, (recipe.batch_size or setup.train_rows) // STEP)}
    changes = _textbook_start(trial)
    if "lambda" in (lighter := _lighter(trial, setup)):  # a pull longer than a weight flips it, and grows
        changes["lambda"] = lighter["lambda"]
    return changes if changes and recipe.learning_rate <= usual_rate(recipe) else changes | slower(trial)


def against_bias(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    """Capacity comes last: a larger network is no use until this one trains as well as it can."""
    recipe = trial.recipe
    if "rate_too_high" in symptoms:
        return _textbook_start(trial) | slower(trial)
    if changes := _textbook_start(trial):
        return changes
    if recipe.activation == "sigmoid" and ("vanishing" in symptoms or "saturated" in symptoms):
        return {"activation": "relu"}
    if changes := _lighter(trial, setup):
        return changes
    is_roomy = min(recipe.hidden, default=0) >= NARROW
    is_crawling = CRAWLING * recipe.learning_rate <= usual_rate(recipe)
    if "still_improving" in symptoms or is_crawling or (is_roomy and is_slow(recipe)):
        return further(trial) | (_larger(trial) if recipe.hidden and not is_roomy else {})
    if "dead" in symptoms and is_roomy:
        return _unregularised(trial, setup) or {"activation": "leaky_relu"}
    if recipe.lambda_ > firm_lambda(recipe, setup):
        return _unregularised(trial, setup)
    return _larger(trial) or _unregularised(trial, setup) or _richer(trial, setup)


def against_variance(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    recipe = trial.recipe
    if recipe.init == "large" and recipe.hidden:
        return {"init": "auto"}
    if "rate_too_high" in symptoms:
        return slower(trial)
    if "still_improving" in symptoms:  # a penalty would only slow it down
        return further(trial)
    if "overtrained" in symptoms and trial.curves and is_regularised(recipe, setup):
        return {"epochs": best_epoch(trial.curves)}
    return _firmer(trial, setup)


def against_both(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    """Bias first. A network that grows would overfit more, so it gets a firmer penalty too."""
    changes = against_bias(trial, setup, symptoms)
    if changes.keys() & {"hidden", "width", "depth"}:
        return changes | _firmer(trial, setup)
    return changes


def further(trial: Trial) -> Params:
    """For a trial that was still improving."""
    recipe = trial.recipe
    if is_slow(recipe):
        return {"learning_rate": usual_rate(recipe) / 2}  # short of it, since the trial may be nearly there
    return {"epochs": STEP * recipe.epochs}


def slower(trial: Trial) -> Params:
    recipe = trial.recipe
    return {"learning_rate": round_significant(min(recipe.learning_rate / STEP, usual_rate(recipe)))}


def sentence(trial: Trial, changes: Params) -> str:
    """As in 'Raise lambda from 0 to 2 and dropout from 0 to 0.2.'"""
    steps = [_step(key, _current(trial, key), value) for key, value in changes.items()]
    clauses = [
        f"{verb} {join_words([words for _, words in group])}"
        for verb, group in groupby(steps, lambda step: step[0])
    ]
    text = ", and ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def _step(key: str, old: Any, new: Any) -> tuple[str, str]:
    if isinstance(new, int | float):
        return "raise" if new > old else "lower", f"{key} from {format_toml(old)} to {format_toml(new)}"
    return "set", f"{key} = {format_toml(new)}"


def _current(trial: Trial, key: str) -> Any:
    if key in trial.params:
        return trial.params[key]
    return getattr(trial.recipe, "lambda_" if key == "lambda" else key)


def _textbook_start(trial: Trial) -> Params:
    recipe = trial.recipe
    changes = {"scaling": "standard"} if recipe.scaling == "none" else {}
    badly_started = recipe.init == "large" or (recipe.init == "zeros" and recipe.hidden)
    return changes | {"init": "auto"} if badly_started else changes


def _firmer(trial: Trial, setup: Setup) -> Params:
    recipe = trial.recipe
    changes = {"lambda": round_significant(max(2 * recipe.lambda_, firm_lambda(recipe, setup)))}
    if min(recipe.hidden, default=0) >= NARROW and recipe.dropout < LIGHT_DROPOUT:
        changes["dropout"] = FIRM_DROPOUT
    return changes


def _lighter(trial: Trial, setup: Setup) -> Params:
    """Eases whichever regularisers are heavy enough to stop a network from learning."""
    recipe, firm, changes = trial.recipe, firm_lambda(trial.recipe, setup), {}
    if recipe.lambda_ > STEP * firm:
        changes["lambda"] = round_significant(LIGHT_LAMBDA * firm)
    if recipe.hidden and recipe.dropout > HEAVY_DROPOUT:
        changes["dropout"] = LIGHT_DROPOUT
    if recipe.noise > HEAVY_NOISE:
        changes["noise"] = 0.0
    return changes


def _unregularised(trial: Trial, setup: Setup) -> Params:
    """Eases the moderate ones too."""
    recipe, changes = trial.recipe, {}
    if recipe.lambda_ > LIGHT_LAMBDA * firm_lambda(recipe, setup):
        changes["lambda"] = round_significant(LIGHT_LAMBDA * recipe.lambda_)
    if recipe.hidden and recipe.dropout > LIGHT_DROPOUT:
        changes["dropout"] = 0.0
    return changes


def _larger(trial: Trial) -> Params:
    """Up to an ample size, beyond which size is seldom what is missing."""
    hidden = trial.recipe.hidden
    if hidden and min(hidden) >= AMPLE_WIDTH:
        return _resized(trial, [*hidden, *hidden[-1:] * (AMPLE_DEPTH - len(hidden))])
    return _resized(trial, [max(units, AMPLE_WIDTH) for units in hidden or [AMPLE_WIDTH]])


def _richer(trial: Trial, setup: Setup) -> Params:
    """For an ample network that trains well, and still fits less closely than is achievable."""
    recipe = trial.recipe
    if recipe.embedding == "none" and setup.table.number_names and not setup.spec.data.image_shape:
        return {"embedding": "piecewise"}  # gives a network the sharp steps that trees have
    return _resized(trial, [min(2 * units, MAX_WIDTH) for units in recipe.hidden]) | further(trial)


def _resized(trial: Trial, hidden: list[int]) -> Params:
    """In whichever keys the study uses for the layers."""
    if tuple(hidden) == trial.recipe.hidden:
        return {}
    wanted = {"depth": len(hidden), "width": max(hidden)} if "width" in trial.params else {"hidden": hidden}
    return {key: value for key, value in wanted.items() if value != trial.params[key]}
