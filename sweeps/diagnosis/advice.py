"""What to change in a recipe. Changes are given in a study file's keys."""

from collections.abc import Collection
from itertools import groupby

from nncore.recipe import MAX_WIDTH
from sweeps.config.space import Params
from sweeps.diagnosis import typical
from sweeps.diagnosis.symptoms import Symptom, best_epoch
from sweeps.diagnosis.typical import is_regularised, is_slow, min_epochs, usual_lambda, usual_rate
from sweeps.formatting import format_toml, join_words, round_significant
from sweeps.store.record import Setup, Trial

CHANGE_FACTOR = 3  # enough to have an effect, and not to overshoot
LARGE_WIDTH, LARGE_DEPTH = 64, 2
MAX_RADIAL_WIDTH = 1024  # its cost grows with the square
MIN_WIDTH = 16  # a narrower layer limits what a network can learn
HEAVY_NOISE, HEAVY_LAMBDA = 0.3, 3  # the second in multiples of the usual lambda
LIVELIER_ACTIVATIONS = {"sigmoid": "relu", "tanh": "relu", "relu": "leaky_relu"}


def against_failure(trial: Trial, setup: Setup) -> Params:
    """Changes that save memory."""
    narrower = _resize(trial, [max(1, units // 2) for units in trial.recipe.hidden])
    return narrower or {"batch_size": max(1, (trial.recipe.batch_size or setup.train_rows) // CHANGE_FACTOR)}


def against_divergence(trial: Trial, setup: Setup) -> Params:
    changes, recipe = unblock(trial, setup), trial.recipe
    is_enough = changes.keys() & {"scaling", "init", "lambda"} and recipe.learning_rate <= usual_rate(recipe)
    return changes if is_enough else changes | _lower_rate(trial)


def unblock(trial: Trial, setup: Setup) -> Params:
    """Mends the settings that can keep a network from learning, whatever its size, rate and epochs."""
    recipe, usual = trial.recipe, usual_lambda(trial.recipe, setup)
    remedies = {
        "scaling": (recipe.scaling == "none", "standard"),
        "init": (recipe.init == "large" or (recipe.init == "zeros" and recipe.hidden), "auto"),
        "lambda": (recipe.lambda_ > HEAVY_LAMBDA * usual, round_significant(typical.LIGHT_LAMBDA * usual)),
        "dropout": (recipe.hidden and recipe.dropout > typical.HEAVY_DROPOUT, typical.LIGHT_DROPOUT),
        "input_dropout": (recipe.input_dropout > typical.HEAVY_DROPOUT, 0.0),
        "noise": (recipe.noise > HEAVY_NOISE, 0.0),
    }
    return {key: value for key, (is_faulty, value) in remedies.items() if is_faulty}


def against_symptoms(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    """The remedy for what the learning curve and the gradients show, if they show anything."""
    changes = _fix_scaling_and_init(trial, setup) if "exploding" in symptoms else {}
    if "undertrained" in symptoms:
        return changes | _train_further(trial, setup)
    if "overtrained" in symptoms and trial.curves:
        return changes | {"epochs": best_epoch(trial.curves)}
    if "rate_too_high" in symptoms or ("exploding" in symptoms and not changes):
        return changes | _lower_rate(trial)
    return changes


def against_bias(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    """Capacity comes last: a larger network is no use until this one trains as well as it can."""
    recipe, blockers = trial.recipe, unblock(trial, setup)
    changes = blockers | against_symptoms(trial, setup, symptoms)
    if blockers or "rate_too_high" in symptoms:
        return changes
    if recipe.hidden and min(recipe.hidden) < MIN_WIDTH and "overtrained" not in symptoms:
        return changes | _enlarge(trial)
    if {"dead", "saturated", "vanishing"} & {*symptoms} and recipe.activation in LIVELIER_ACTIVATIONS:
        changes["activation"] = LIVELIER_ACTIVATIONS[recipe.activation]
    if changes:
        return changes
    if recipe.hidden and is_slow(recipe):
        return _train_further(trial, setup)
    if recipe.lambda_ > usual_lambda(recipe, setup):
        return {"lambda": round_significant(typical.LIGHT_LAMBDA * recipe.lambda_)}
    return _enlarge(trial) or _add_capacity(trial, setup)


def against_variance(trial: Trial, setup: Setup, symptoms: Collection[Symptom]) -> Params:
    changes = _fix_scaling_and_init(trial, setup) | against_symptoms(trial, setup, symptoms)
    if changes.keys() == {"epochs"} and "overtrained" in symptoms and not is_regularised(trial.recipe, setup):
        return regularise(trial, setup)  # which keeps what the later epochs learned
    return changes or regularise(trial, setup)


def for_radial(trial: Trial, setup: Setup, underfits: bool) -> Params:
    """A radial network sets its own penalties, so only a `lambda` that overrules them is worth changing."""
    recipe, (width,), usual = trial.recipe, trial.recipe.hidden, usual_lambda(trial.recipe, setup)
    is_overruled = recipe.lambda_ > HEAVY_LAMBDA * usual if underfits else recipe.lambda_ < usual / 2
    if is_overruled:
        return {"lambda": usual}
    can_grow = underfits and 2 * width <= min(setup.train_rows // 2, MAX_RADIAL_WIDTH)
    return _resize(trial, [2 * width]) if can_grow else {}


def describe(trial: Trial, changes: Params) -> str:
    """As in 'Raise lambda from 0 to 2 and dropout from 0 to 0.2.'"""
    steps = []
    for key, new in changes.items():
        if isinstance(new, int | float):
            old = trial.values[key]
            verb = "raise" if new > old else "lower"
            steps.append((verb, f"{key} from {format_toml(old)} to {format_toml(new)}"))
        else:
            steps.append(("set", f"{key} = {format_toml(new)}"))
    groups = groupby(steps, lambda step: step[0])
    text = ", and ".join(f"{verb} {join_words([words for _, words in group])}" for verb, group in groups)
    return f"{text[0].upper()}{text[1:]}."


def _fix_scaling_and_init(trial: Trial, setup: Setup) -> Params:
    return {key: value for key, value in unblock(trial, setup).items() if key in ("scaling", "init")}


def _train_further(trial: Trial, setup: Setup) -> Params:
    recipe = trial.recipe
    # Short of the usual rate, since the trial may be nearly there.
    changes = {"learning_rate": usual_rate(recipe) / 2} if is_slow(recipe) else {}
    epochs = max(recipe.epochs * (1 if changes else CHANGE_FACTOR), min_epochs(recipe, setup))
    return changes | {"epochs": epochs} if epochs > recipe.epochs else changes


def _lower_rate(trial: Trial) -> Params:
    recipe = trial.recipe
    return {"learning_rate": round_significant(min(recipe.learning_rate / CHANGE_FACTOR, usual_rate(recipe)))}


def regularise(trial: Trial, setup: Setup) -> Params:
    recipe, usual = trial.recipe, usual_lambda(trial.recipe, setup)
    is_heavy = recipe.lambda_ > HEAVY_LAMBDA * usual
    changes = {} if is_heavy else {"lambda": round_significant(max(2 * recipe.lambda_, usual))}
    if min(recipe.hidden, default=0) >= MIN_WIDTH and recipe.dropout < typical.LIGHT_DROPOUT:
        changes["dropout"] = typical.USUAL_DROPOUT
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
    wider = [min(2 * units, MAX_WIDTH) for units in recipe.hidden]
    return _resize(trial, wider) | _train_further(trial, setup)


def _resize(trial: Trial, hidden: list[int]) -> Params:
    """In whichever keys the study uses for the layers."""
    if tuple(hidden) == trial.recipe.hidden:
        return {}
    wanted = {"depth": len(hidden), "width": max(hidden)} if "width" in trial.params else {"hidden": hidden}
    return {key: value for key, value in wanted.items() if value != trial.params[key]}
