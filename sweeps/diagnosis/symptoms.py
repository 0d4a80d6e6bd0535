"""Signs of unhealthy training, read from a trial's learning curve, units and gradients."""

from itertools import pairwise
from typing import Literal

from nncore.health import Health
from nncore.recipe import Recipe
from sweeps.diagnosis.typical import is_slow, late_start, min_epochs, usual_rate
from sweeps.formatting import format_error
from sweeps.store.record import Curves, Setup, Trial

Symptom = Literal[
    "rate_too_high", "undertrained", "overtrained", "dead", "saturated", "vanishing", "exploding"
]

LATE_FRACTION = 0.1  # of the total fall in train error; a curve that never slows has 0.3
MAX_INACTIVE_FRACTION = 0.4
VANISHING_RATIO = 100  # times smaller in the first hidden layer than in the last
MAX_GRADIENT = 100  # root mean square; healthy gradients are below 1
HIGH_RATE, EXTREME_RATE = 2, 10  # times the usual one


def find_symptoms(
    trial: Trial, setup: Setup, min_effect: float, underfits: bool, is_blocked: bool
) -> dict[Symptom, str]:
    """The trial's symptoms, each with its sentence. Changes of error below `min_effect` are ignored.

    `is_blocked` means that a setting such as `init` keeps the network from learning. Its curve then says
    nothing about the rate or the epochs.
    """
    recipe, curves = trial.recipe, trial.curves
    units = _unit_symptoms(trial.health) | _gradient_symptoms(trial.health) if trial.health else {}
    rate_ratio = recipe.learning_rate / usual_rate(recipe)
    # Units also die under a strong penalty, so they are blamed only on an extreme rate.
    if rate_ratio >= EXTREME_RATE and units:
        return {"rate_too_high": "The rate is too high: it damages the units.", **units}
    if is_blocked or not curves:
        return units
    # A linear model's loss is convex. Its error rate may jump all the same, when no linear model fits.
    if rate_ratio >= (HIGH_RATE if recipe.hidden else EXTREME_RATE) and _total_rise(curves) > min_effect:
        return {"rate_too_high": "The rate is too high: train error jumps about.", **units}
    if underfits and recipe.epochs < min_epochs(recipe, setup):
        return {"undertrained": "Too few epochs: training had hardly begun.", **units}
    if not underfits and "exploding" not in units:
        units = {key: f"{text[:-1]}, but train error does not suffer." for key, text in units.items()}
    curve = _overtraining(curves, min_effect) or _undertraining(curves, recipe, min_effect, underfits)
    return curve | units


def best_epoch(curves: Curves) -> int:
    """Where the dev curve is lowest, the untrained network aside."""
    return min(zip(curves.dev[1:], curves.epochs[1:], strict=True))[1]


def _overtraining(curves: Curves, min_effect: float) -> dict[Symptom, str]:
    rise = curves.dev[-1] - min(curves.dev[1:])
    if rise <= min_effect / 2 or curves.train[-1] > curves.train[curves.epochs.index(best_epoch(curves))]:
        return {}
    return {"overtrained": f"Dev error rose by {format_error(rise)} after epoch {best_epoch(curves)}."}


def _total_rise(curves: Curves) -> float:
    return sum(after - before for before, after in pairwise(curves.train) if after > before)


def _undertraining(curves: Curves, recipe: Recipe, min_effect: float, underfits: bool) -> dict[Symptom, str]:
    start = int(late_start(recipe) * (len(curves.epochs) - 1) + 1e-9)
    fall, total_fall = curves.train[start] - curves.train[-1], curves.train[0] - curves.train[-1]
    dev_fall = curves.dev[start] - curves.dev[-1]
    is_creeping = (underfits or is_slow(recipe)) and fall > LATE_FRACTION * total_fall > 0
    is_falling = min(fall, dev_fall) > min_effect / 2 or is_creeping
    if not is_falling or dev_fall < fall / 2 or _total_rise(curves) > fall:  # flat, overfitting or noisy
        return {}
    cause = "The rate is too low" if is_slow(recipe) else "Too few epochs"
    return {"undertrained": f"{cause}: dev error was still falling late in training."}


def _unit_symptoms(health: Health) -> dict[Symptom, str]:
    if health.dead >= MAX_INACTIVE_FRACTION:
        return {"dead": f"{health.dead:.0%} of the ReLUs are dead."}
    if health.saturated >= MAX_INACTIVE_FRACTION:
        return {"saturated": f"{health.saturated:.0%} of the activations are saturated."}
    return {}


def _gradient_symptoms(health: Health) -> dict[Symptom, str]:
    for sizes in (health.first_gradients, health.last_gradients):
        if (largest := max(sizes)) > MAX_GRADIENT:
            layer = sizes.index(largest) + 1
            return {"exploding": f"Gradients explode: they reach {format_error(largest)} in layer {layer}."}
    hidden = health.first_gradients[:-1]
    if hidden and not health.last_gradients[0] and health.last_gradients[-1]:
        return {"vanishing": "No gradient reaches layer 1."}
    if hidden and 0 < VANISHING_RATIO * hidden[0] < hidden[-1]:
        ratio = f"{format_error(hidden[-1] / hidden[0])} times smaller"
        return {"vanishing": f"Gradients vanish: {ratio} in layer 1 than in layer {len(hidden)}."}
    return {}
