"""Signs of unhealthy training, read from a trial's learning curve, units and gradients."""

from itertools import pairwise
from typing import Literal

from nncore.health import Health
from nncore.recipe import Recipe
from sweeps.diagnosis.typical import is_slow, usual_rate
from sweeps.formatting import format_error
from sweeps.store.record import Curves, Trial

Symptom = Literal[
    "rate_too_high", "still_improving", "overtrained", "dead", "saturated", "vanishing", "exploding"
]

# Where the last 30% of a schedule's summed rate begins. An annealed curve is flat at its very end
# whether or not there was more to learn.
LATE = {"constant": 0.7, "linear": 0.5, "cosine": 0.4}
LATE_SHARE = 0.1  # of the whole fall in train error; a curve that never slows has 0.3
MANY_UNITS = 0.4
VANISHED = 100  # times smaller in the first hidden layer than in the last
EXPLODED = 100  # root mean square; healthy gradients are below 1
RECKLESS_RATE = 10  # times the usual one


def symptoms(trial: Trial, material: float) -> dict[Symptom, str]:
    """Each with its sentence. Changes of error below `material` are too small to matter."""
    units = _of_units(trial.health) | _of_gradients(trial.health) if trial.health else {}
    if not trial.curves:
        return units
    haste = trial.recipe.learning_rate / usual_rate(trial.recipe)
    # Units also die under a strong penalty, so they count against a reckless rate alone.
    wrecked = haste >= RECKLESS_RATE and ("dead" in units or "saturated" in units)
    # A linear model's loss is convex. Its error rate may jump all the same, when no plane is any good.
    suspect = haste > 1 if trial.recipe.hidden else haste >= RECKLESS_RATE
    if wrecked or (suspect and _rises(trial.curves) > material):
        effect = "it wrecks units" if wrecked else "train error jumps about"
        return {"rate_too_high": f"The rate is too high: {effect}.", **units}
    return (
        _of_overtraining(trial.curves, material) or _of_progress(trial.curves, trial.recipe, material)
    ) | units


def best_epoch(curves: Curves) -> int:
    """Where the dev curve is lowest, the untrained network aside."""
    return min(zip(curves.dev[1:], curves.epochs[1:], strict=True))[1]


def _of_overtraining(curves: Curves, material: float) -> dict[Symptom, str]:
    rise = curves.dev[-1] - min(curves.dev[1:])
    if rise <= material / 2 or curves.train[-1] > curves.train[curves.epochs.index(best_epoch(curves))]:
        return {}
    return {"overtrained": f"Dev error rose by {format_error(rise)} after epoch {best_epoch(curves)}."}


def _rises(curves: Curves) -> float:
    return sum(after - before for before, after in pairwise(curves.train) if after > before)


def _of_progress(curves: Curves, recipe: Recipe, material: float) -> dict[Symptom, str]:
    start = int(LATE[recipe.schedule] * (len(curves.epochs) - 1) + 1e-9)
    fall, whole = curves.train[start] - curves.train[-1], curves.train[0] - curves.train[-1]
    dev_fall = curves.dev[start] - curves.dev[-1]
    goes_on = fall > material / 2 or fall > LATE_SHARE * whole > 0
    if not goes_on or dev_fall < fall / 2 or _rises(curves) > fall:  # else it is memorising, or wandering
        return {}
    cause = "The rate is too low" if is_slow(recipe) else "Too few epochs"
    return {"still_improving": f"{cause}: dev error was still falling late in training."}


def _of_units(health: Health) -> dict[Symptom, str]:
    if health.dead >= MANY_UNITS:
        return {"dead": f"{health.dead:.0%} of the ReLUs are dead."}
    if health.saturated >= MANY_UNITS:
        return {"saturated": f"{health.saturated:.0%} of the activations are saturated."}
    return {}


def _of_gradients(health: Health) -> dict[Symptom, str]:
    for sizes in (health.first_gradients, health.last_gradients):
        if (largest := max(sizes)) > EXPLODED:
            layer = sizes.index(largest) + 1
            return {"exploding": f"Gradients explode: they reach {format_error(largest)} in layer {layer}."}
    hidden = health.first_gradients[:-1]
    if hidden and not health.last_gradients[0] and health.last_gradients[-1]:
        return {"vanishing": "No gradient reaches layer 1."}
    if hidden and 0 < VANISHED * hidden[0] < hidden[-1]:
        ratio = f"{format_error(hidden[-1] / hidden[0])} times smaller"
        return {"vanishing": f"Gradients vanish: {ratio} in layer 1 than in layer {len(hidden)}."}
    return {}
