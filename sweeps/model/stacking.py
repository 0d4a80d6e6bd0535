"""Combining trials by their out-of-fold outputs, and judging the combination honestly.

The model's output is  constant + Σ factor·(a trial's output − constant),  in logits for classes.
The factors are free to sum to less or more than 1, which calibrates the probabilities.
"""

from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.evaluate.metrics import METRICS, Metric, probabilities

MOST_MEMBERS = 16
EVENNESS = 15.0  # a prior that the factors are alike, so that few rows cannot overfit them
SMALLEST_SHARE = 0.02  # a member with less is not worth its time in prediction
NEWTON_STEPS = 8
JACKKNIFE_BLOCKS = 20
T_QUANTILE = 2.09  # 97.5%, for that many blocks


class OutOfFold(NamedTuple):
    departures: Array  # (trials, rows, outputs): outputs less the constant
    constant: Array
    y: Array
    weights: Array
    for_classes: bool

    def rows(self, chosen: Array) -> "OutOfFold":
        return self._replace(
            departures=self.departures[:, chosen], y=self.y[chosen], weights=self.weights[chosen]
        )

    def blend(self, factors: Array) -> Array:
        return np.asarray(
            self.constant + np.tensordot(factors.astype(self.departures.dtype), self.departures, 1)
        )


def choose_factors(oof: OutOfFold, metric: Metric, most_members: int) -> Array:
    """One factor per trial; zero for all but some of the best `most_members`."""
    factors = np.zeros(len(oof.departures))
    best = np.arange(len(factors))
    if len(best) > most_members:
        errors = metric.calibrated(oof.constant + oof.departures, oof.y, oof.weights)
        best = np.argsort(errors, kind="stable")[:most_members]
    factors[best] = _fit(oof._replace(departures=oof.departures[best]))
    return factors


def cross_fitted(oof: OutOfFold, blocks: Array, metric: Metric, most_members: int) -> Array:
    """Every row's output from a model whose members and factors were chosen without that row's block."""
    outputs = np.empty(oof.departures.shape[1:])
    for block in np.unique(blocks):
        inside = blocks == block
        others = oof if inside.all() else oof.rows(~inside)
        outputs[inside] = oof.rows(inside).blend(choose_factors(others, metric, most_members))
    return outputs


def error_interval(outputs: Array, y: Array, weights: Array, units: Array, metric: Metric) -> float:
    """Half the width of a 95% interval, from the jackknife over blocks of whole units (rows or groups)."""
    blocks = np.unique(units, return_inverse=True)[1] % JACKKNIFE_BLOCKS
    left_out = [metric(outputs, y, weights * (blocks != block)) for block in np.unique(blocks)]
    return float(T_QUANTILE * np.std(left_out) * np.sqrt(len(left_out) - 1))


def _fit(oof: OutOfFold) -> Array:
    """Non-negative factors that minimise the training loss plus the prior, by damped Newton steps."""
    count, weights = len(oof.departures), oof.weights / (oof.weights.mean() or 1)
    factors = even = np.full(count, 1 / count)
    prior = EVENNESS * (np.eye(count) - 1 / count) + 1.0
    loss = METRICS["log_loss" if oof.for_classes else "rmse"]
    if not oof.for_classes:  # the log-likelihood of Gaussian noise
        noise = min(float(loss(oof.constant + each, oof.y, weights)) for each in oof.departures)
        weights = weights / (noise**2 or 1)

    def objective(factors: Array) -> float:
        error = float(loss(oof.blend(factors), oof.y, weights))
        mean = error if oof.for_classes else error**2 / 2
        return float(mean * weights.sum() + (factors - even) @ prior @ (factors - even) / 2)

    reached = objective(factors)
    for _ in range(NEWTON_STEPS):
        gradient, hessian = _derivatives(oof, factors, weights)
        goal = _non_negative_solution(hessian + prior, hessian @ factors - gradient + prior @ even)
        for stride in (1, 0.5, 0.25, 0.1, 0):
            if (value := objective(factors + stride * (goal - factors))) <= reached:
                break
        factors, gain, reached = factors + stride * (goal - factors), reached - value, value
        if gain < 0.2:
            break
    return factors


def _derivatives(oof: OutOfFold, factors: Array, weights: Array) -> tuple[Array, Array]:
    z, departures = oof.blend(factors), oof.departures
    flat, outputs = departures.reshape(len(factors), -1), z.shape[1]
    weights = weights.astype(flat.dtype)
    if not oof.for_classes:
        return flat @ ((z[:, 0] - oof.y) * weights), (flat * weights) @ flat.T
    p = probabilities(z)[:, -outputs:].astype(flat.dtype)
    residuals = p - np.eye(max(outputs, 2), dtype=flat.dtype)[oof.y, -outputs:]
    means = np.einsum("tro,ro->tr", departures, p)
    hessian = (flat * (p * weights[:, None]).ravel()) @ flat.T - (means * weights) @ means.T
    return flat @ (residuals * weights[:, None]).ravel(), hessian


def _non_negative_solution(matrix: Array, right: Array) -> Array:
    """Solves matrix·x = right, dropping the smallest member until all that remain earn their place."""
    kept, solution = list(range(len(right))), np.zeros(len(right))
    while kept:
        x = np.linalg.lstsq(matrix[np.ix_(kept, kept)], right[kept])[0]
        if x.min() > SMALLEST_SHARE * abs(x.sum()):
            solution[kept] = x
            break
        del kept[x.argmin()]
    return solution
