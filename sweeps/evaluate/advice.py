"""What to change in a recipe. Changes are in a study file's keys, and their sentence is made from them."""

from collections.abc import Collection
from itertools import groupby
from typing import Any

from sweeps.evaluate.customs import firm_lambda, is_slow, usual_rate
from sweeps.evaluate.record import Setup, Trial
from sweeps.evaluate.symptoms import Symptom
from sweeps.evaluate.wording import listed, rounded, written
from sweeps.spec.space import MOST_UNITS, Params

STEP = 3  # the factor of a change that should be felt, and not overshoot
AMPLE_WIDTH, AMPLE_DEPTH = 64, 2
NARROW = 16  # units
FIRM_DROPOUT, HEAVY_DROPOUT, HEAVY_NOISE = 0.2, 0.5, 0.3
CRAWLING = 100  # times below the usual rate, where even a learning curve shows no movement


def against_divergence(trial: Trial, setup: Setup) -> Params:
    recipe = trial.recipe
    if "memory" in (trial.failure or ""):
        return _resized(trial, [max(1, units // 2) for units in recipe.hidden]) or {"batch_size": 128}
    changes = _textbook_start(trial)
    # A step that is longer than the weight itself flips its sign, and grows.
    pull = recipe.lambda_ if recipe.penalty == "decay" else recipe.lambda_ / setup.train_rows
    if recipe.lambda_ > firm_lambda(recipe, setup) and pull * usual_rate(recipe) > 1:
        changes |= _lighter(trial, setup)
    return changes if changes and recipe.learning_rate <= usual_rate(recipe) else changes | _slower(trial)


def against_bias(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    """Capacity comes last: a larger network is no use until this one trains as well as it can."""
    recipe = trial.recipe
    if "rate_too_high" in symptoms:
        return _textbook_start(trial) | _slower(trial)
    if changes := _textbook_start(trial):
        return changes
    if recipe.activation == "sigmoid" and ("vanishing" in symptoms or "saturated" in symptoms):
        return {"activation": "relu"}
    if changes := _lighter(trial, setup):
        return changes
    if "still_improving" in symptoms or CRAWLING * recipe.learning_rate <= usual_rate(recipe):
        return further(trial) | (_larger(trial) if min(recipe.hidden, default=NARROW) < NARROW else {})
    if "dead" in symptoms and min(recipe.hidden) >= NARROW:
        return _lighter(trial, setup, by=STEP**2) or {"activation": "leaky_relu"}
    return _larger(trial) or _lighter(trial, setup, by=STEP**2) or _richer(trial, setup)


def against_variance(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    recipe = trial.recipe
    if recipe.init == "large" and recipe.hidden:
        return {"init": "auto"}
    if "rate_too_high" in symptoms:
        return _slower(trial)
    changes = {"lambda": rounded(max(STEP * recipe.lambda_, firm_lambda(recipe, setup)))}
    if recipe.hidden and min(recipe.hidden) >= NARROW and recipe.dropout < FIRM_DROPOUT / 2:
        changes["dropout"] = FIRM_DROPOUT
    return changes


def against_both(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    """Bias first. A network that grows would overfit more, so it gets a firmer penalty too."""
    changes = against_bias(trial, setup, symptoms)
    if changes.keys() & {"hidden", "width", "depth"}:
        return changes | against_variance(trial, setup, symptoms)
    return changes


def further(trial: Trial) -> Params:
    """For a trial that was still improving."""
    recipe = trial.recipe
    if is_slow(recipe):
        return {"learning_rate": usual_rate(recipe)}
    return {"epochs": STEP * recipe.epochs}


def sentence(trial: Trial, changes: Params) -> str:
    """As in 'Raise lambda from 0 to 2 and dropout from 0 to 0.2.'"""
    steps = [_step(key, _current(trial, key), value) for key, value in changes.items()]
    clauses = [
        f"{verb} {listed([words for _, words in group])}"
        for verb, group in groupby(steps, lambda step: step[0])
    ]
    text = ", and ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def _step(key: str, old: Any, new: Any) -> tuple[str, str]:
    if isinstance(new, int | float):
        return "raise" if new > old else "lower", f"{key} from {written(old)} to {written(new)}"
    return "set", f"{key} = {written(new)}"


def _current(trial: Trial, key: str) -> Any:
    if key in trial.params:
        return trial.params[key]
    return getattr(trial.recipe, "lambda_" if key == "lambda" else key)


def _textbook_start(trial: Trial) -> Params:
    recipe = trial.recipe
    changes = {"scaling": "standard"} if recipe.scaling == "none" else {}
    badly_started = recipe.init == "large" or (recipe.init == "zeros" and recipe.hidden)
    return changes | {"init": "auto"} if badly_started else changes


def _slower(trial: Trial) -> Params:
    recipe = trial.recipe
    return {"learning_rate": rounded(min(recipe.learning_rate / STEP, usual_rate(recipe)))}


def _lighter(trial: Trial, setup: Setup, by: float = 1) -> Params:
    """Eases whichever regularisers are heavy, or within a factor `by` of it."""
    recipe, firm, changes = trial.recipe, firm_lambda(trial.recipe, setup), {}
    if recipe.lambda_ * by > firm:
        changes["lambda"] = rounded(min(recipe.lambda_, firm) / STEP**2)
    if recipe.hidden and recipe.dropout * by > HEAVY_DROPOUT:
        changes["dropout"] = FIRM_DROPOUT / 2 if recipe.dropout > HEAVY_DROPOUT else 0.0
    if recipe.noise * by > HEAVY_NOISE:
        changes["noise"] = 0.0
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
    return _resized(trial, [min(2 * units, MOST_UNITS) for units in recipe.hidden]) | further(trial)


def _resized(trial: Trial, hidden: list[int]) -> Params:
    """In whichever keys the study uses for the layers."""
    if tuple(hidden) == trial.recipe.hidden:
        return {}
    wanted = {"depth": len(hidden), "width": max(hidden)} if "width" in trial.params else {"hidden": hidden}
    return {key: value for key, value in wanted.items() if value != trial.params[key]}
