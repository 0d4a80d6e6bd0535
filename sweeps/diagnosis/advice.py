"""What to change in a recipe. Changes are given in a study file's keys."""

from collections.abc import Collection
from itertools import groupby

from nncore.recipe import MAX_WIDTH
from sweeps.config.space import Params
from sweeps.diagnosis import typical
from sweeps.diagnosis.symptoms import Symptom, best_epoch
from sweeps.diagnosis.typical import is_regularised, is_slow, usual_lambda, usual_rate
from sweeps.formatting import format_toml, join_words, round_significant
from sweeps.store.record import Setup, Trial

CHANGE_FACTOR = 3  # enough to have an effect, and not to overshoot
LARGE_WIDTH, LARGE_DEPTH = 64, 2
MIN_WIDTH = 16  # a narrower layer limits what a network can learn
HEAVY_NOISE = 0.3
FIELDS = {"lambda": "lambda_"}  # where a recipe's field is not named as its key
STALLED_FACTOR = 100  # times below the usual rate, where even a learning curve shows no movement


def against_failure(trial: Trial, setup: Setup) -> Params:
    """Changes that save memory."""
    narrower = _resize(trial, [max(1, units // 2) for units in trial.recipe.hidden])
    return narrower or {"batch_size": max(1, (trial.recipe.batch_size or setup.train_rows) // CHANGE_FACTOR)}


def against_divergence(trial: Trial, setup: Setup) -> Params:
    changes, recipe = _fix_scaling_and_init(trial), trial.recipe
    if "lambda" in (eased := _ease_heavy_regularisation(trial, setup)):  # a huge penalty overshoots zero
        changes["lambda"] = eased["lambda"]
    return changes if changes and recipe.learning_rate <= usual_rate(recipe) else changes | lower_rate(trial)


def against_bias(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    """Capacity comes last: a larger network is no use until this one trains as well as it can."""
    recipe = trial.recipe
    if "rate_too_high" in symptoms:
        return _fix_scaling_and_init(trial) | lower_rate(trial)
    if changes := _fix_scaling_and_init(trial):
        return changes
    if recipe.activation == "sigmoid" and ("vanishing" in symptoms or "saturated" in symptoms):
        return {"activation": "relu"}
    if changes := _ease_heavy_regularisation(trial, setup):
        return changes
    is_wide = min(recipe.hidden, default=0) >= MIN_WIDTH
    is_stalled = STALLED_FACTOR * recipe.learning_rate <= usual_rate(recipe)
    if "still_improving" in symptoms or is_stalled or (is_wide and is_slow(recipe)):
        return train_further(trial) | (_enlarge(trial) if recipe.hidden and not is_wide else {})
    if "dead" in symptoms and is_wide:
        return _ease_regularisation(trial, setup) or {"activation": "leaky_relu"}
    if recipe.lambda_ > usual_lambda(recipe, setup):
        return _ease_regularisation(trial, setup)
    return _enlarge(trial) or _ease_regularisation(trial, setup) or _add_capacity(trial, setup)


def against_variance(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    recipe = trial.recipe
    if recipe.init == "large" and recipe.hidden:
        return {"init": "auto"}
    if "rate_too_high" in symptoms:
        return lower_rate(trial)
    if "still_improving" in symptoms:  # a penalty would only slow it down
        return train_further(trial)
    if "overtrained" in symptoms and trial.curves and is_regularised(recipe, setup):
        return {"epochs": best_epoch(trial.curves)}
    return _regularise(trial, setup)


def against_both(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    """Bias first. A network that grows would overfit more, so it gets a stronger penalty too."""
    changes = against_bias(trial, setup, symptoms)
    return changes | _regularise(trial, setup) if changes.keys() & {"hidden", "width", "depth"} else changes


def train_further(trial: Trial) -> Params:
    """For a trial that was still improving."""
    recipe = trial.recipe
    if is_slow(recipe):
        return {"learning_rate": usual_rate(recipe) / 2}  # short of it, since the trial may be nearly there
    return {"epochs": CHANGE_FACTOR * recipe.epochs}


def lower_rate(trial: Trial) -> Params:
    recipe = trial.recipe
    return {"learning_rate": round_significant(min(recipe.learning_rate / CHANGE_FACTOR, usual_rate(recipe)))}


def describe(trial: Trial, changes: Params) -> str:
    """As in 'Raise lambda from 0 to 2 and dropout from 0 to 0.2.'"""
    steps = []
    for key, new in changes.items():
        if isinstance(new, int | float):
            old = trial.params[key] if key in trial.params else getattr(trial.recipe, FIELDS.get(key, key))
            verb = "raise" if new > old else "lower"
            steps.append((verb, f"{key} from {format_toml(old)} to {format_toml(new)}"))
        else:
            steps.append(("set", f"{key} = {format_toml(new)}"))
    groups = groupby(steps, lambda step: step[0])
    text = ", and ".join(f"{verb} {join_words([words for _, words in group])}" for verb, group in groups)
    return f"{text[0].upper()}{text[1:]}."


def _fix_scaling_and_init(trial: Trial) -> Params:
    recipe = trial.recipe
    changes = {"scaling": "standard"} if recipe.scaling == "none" else {}
    has_bad_init = recipe.init == "large" or (recipe.init == "zeros" and recipe.hidden)
    return changes | {"init": "auto"} if has_bad_init else changes


def _regularise(trial: Trial, setup: Setup) -> Params:
    recipe = trial.recipe
    changes = {"lambda": round_significant(max(2 * recipe.lambda_, usual_lambda(recipe, setup)))}
    if min(recipe.hidden, default=0) >= MIN_WIDTH and recipe.dropout < typical.LIGHT_DROPOUT:
        changes["dropout"] = typical.USUAL_DROPOUT
    return changes


def _ease_heavy_regularisation(trial: Trial, setup: Setup) -> Params:
    """Eases whichever regularisers are heavy enough to stop a network from learning."""
    recipe, usual, changes = trial.recipe, usual_lambda(trial.recipe, setup), {}
    if recipe.lambda_ > CHANGE_FACTOR * usual:
        changes["lambda"] = round_significant(typical.LIGHT_LAMBDA * usual)
    if recipe.hidden and recipe.dropout > typical.HEAVY_DROPOUT:
        changes["dropout"] = typical.LIGHT_DROPOUT
    if recipe.noise > HEAVY_NOISE:
        changes["noise"] = 0.0
    return changes


def _ease_regularisation(trial: Trial, setup: Setup) -> Params:
    """Eases moderate regularisers too."""
    recipe, changes = trial.recipe, {}
    if recipe.lambda_ > typical.LIGHT_LAMBDA * usual_lambda(recipe, setup):
        changes["lambda"] = round_significant(typical.LIGHT_LAMBDA * recipe.lambda_)
    if recipe.hidden and recipe.dropout > typical.LIGHT_DROPOUT:
        changes["dropout"] = 0.0
    return changes


def _enlarge(trial: Trial) -> Params:
    """Up to a large size, beyond which size is seldom what is missing."""
    hidden = trial.recipe.hidden
    if hidden and min(hidden) >= LARGE_WIDTH:
        return _resize(trial, [*hidden, *hidden[-1:] * (LARGE_DEPTH - len(hidden))])
    return _resize(trial, [max(units, LARGE_WIDTH) for units in hidden or [LARGE_WIDTH]])


def _add_capacity(trial: Trial, setup: Setup) -> Params:
    """For a large network that trains well, and still fits less closely than is achievable."""
    recipe = trial.recipe
    if recipe.embedding == "none" and setup.table.number_names and not setup.spec.data.image_shape:
        return {"embedding": "piecewise"}  # gives a network the sharp steps that trees have
    return _resize(trial, [min(2 * units, MAX_WIDTH) for units in recipe.hidden]) | train_further(trial)


def _resize(trial: Trial, hidden: list[int]) -> Params:
    """In whichever keys the study uses for the layers."""
    if tuple(hidden) == trial.recipe.hidden:
        return {}
    wanted = {"depth": len(hidden), "width": max(hidden)} if "width" in trial.params else {"hidden": hidden}
    return {key: value for key, value in wanted.items() if value != trial.params[key]}
