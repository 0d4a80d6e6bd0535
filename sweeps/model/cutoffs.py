"""The probability from which a row is flagged as the positive class, and what that catches and costs."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.errors import SweepsError, option
from sweeps.evaluate.metrics import probabilities

# Every probability with two significant digits, counted from 0 or from 1.
_LOW = np.concatenate([np.arange(10, 100) / 10**digits for digits in (5, 4, 3)] + [np.arange(10, 50) / 100])
THRESHOLDS = np.concatenate([[0], _LOW, [0.5], (1 - _LOW[::-1]).round(5), [1]])
STANDARD_ERRORS = 2.0  # by which a cut-off must be cheaper, to overrule the one that the costs imply


class Costs(NamedTuple):
    miss: float
    alarm: float

    @classmethod
    def parse(cls, given: Any) -> Costs:
        """From `"10:1"` or `(10, 1)`."""
        try:
            costs = cls(*map(float, given.split(":") if isinstance(given, str) else given))
        except TypeError, ValueError:
            costs = cls(0, 0)
        if not all(0 < cost < inf for cost in costs):
            rule = "the cost of a miss and that of a false alarm, both above 0"
            raise SweepsError(
                f"{option('cost')} takes {rule}, as in {option('cost', '10:1')}; got {given!r}."
            )
        return costs


class Outcome(NamedTuple):
    """Of one cut-off, in out-of-fold rows."""

    threshold: float
    caught: float
    missed: float
    false_alarms: float

    def cost(self, costs: Costs) -> float:
        return costs.miss * self.missed + costs.alarm * self.false_alarms


def count_flagged(z: Array, y: Array, weights: Array) -> Array:
    """The flagged rows of each class, and those of the others: (classes, 2, thresholds)."""
    counts = []
    for label, p in enumerate(probabilities(z.astype(float)).T):
        bins = THRESHOLDS.searchsorted(p, "right") - 1
        counts.append(
            [np.bincount(bins, weights * rows, len(THRESHOLDS)) for rows in (y == label, y != label)]
        )
    return np.array(counts)[..., ::-1].cumsum(axis=-1)[..., ::-1].astype(np.float32)


def outcome_at(counts: Array, threshold: float) -> Outcome:
    """`counts` are one class's."""
    caught, false_alarms = (float(np.interp(threshold, THRESHOLDS, each)) for each in counts)
    return Outcome(threshold, caught, float(counts[0, 0]) - caught, false_alarms)


def cheapest_threshold(counts: Array, costs: Costs) -> float:
    """Of the cut-offs within noise of the cheapest in these rows, the nearest to the theoretical one.

    That is alarm / (miss + alarm). It is right if the probabilities are calibrated, and has no noise.
    """
    caught, false_alarms = counts.astype(float)
    totals = costs.miss * (caught[0] - caught) + costs.alarm * false_alarms
    best = totals.argmin()
    variance = costs.miss**2 * abs(caught - caught[best]) + costs.alarm**2 * abs(
        false_alarms - false_alarms[best]
    )
    is_near = totals <= totals[best] + STANDARD_ERRORS * np.sqrt(variance)
    logits = np.log(THRESHOLDS.clip(1e-5) / (1 - THRESHOLDS).clip(1e-5))
    implied = np.log(costs.alarm / costs.miss) + _logit_bias(logits, caught + false_alarms, caught[0])
    return float(THRESHOLDS[np.where(is_near, abs(logits - implied), inf).argmin()])


def _logit_bias(logits: Array, flagged: Array, positives: float) -> float:
    """How far the logits are too high on average, as they are under class weights."""
    rows, middles = -np.diff(flagged, append=0), (logits + np.append(logits[1:], logits[-1])) / 2
    biases = np.linspace(10, -10, 401)
    odds_against = np.exp(biases - middles[:, None])
    expected_positives = rows @ (1 / (1 + odds_against))
    return float(np.interp(positives, expected_positives, biases))
