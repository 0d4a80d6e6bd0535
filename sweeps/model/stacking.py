"""Combining trials by their out-of-fold outputs, and estimating the error of the combination.

The model's output is  constant + Σ factor·(a trial's output − constant),  in logits for classes.
The factors are free to sum to less or more than 1, which calibrates the probabilities.
"""

from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.evaluate.metrics import Metric, probabilities, training_loss

MAX_MEMBERS = 16
PRIOR_STRENGTH = 15.0  # of a prior that the factors are alike, so that few rows cannot overfit them
MIN_FACTOR = 0.02  # of their sum; a member with less is not worth its time in prediction
NEWTON_STEPS = 8
JACKKNIFE_BLOCKS = 20


class OutOfFold(NamedTuple):
    centered_outputs: Array  # (trials, rows, outputs): outputs minus the constant
    constant: Array
    y: Array
    weights: Array
    for_classes: bool

    def rows(self, chosen: Array) -> "OutOfFold":
        outputs = self.centered_outputs[:, chosen]
        return self._replace(centered_outputs=outputs, y=self.y[chosen], weights=self.weights[chosen])

    def blend(self, factors: Array) -> Array:
        outputs = self.centered_outputs
        return np.asarray(self.constant + np.tensordot(factors.astype(outputs.dtype), outputs, 1))


def choose_factors(oof: OutOfFold, metric: Metric, max_members: int) -> Array:
    """One factor per trial; zero for all but some of the best `max_members`."""
    factors = np.zeros(len(oof.centered_outputs))
    best = np.arange(len(factors))
    if len(best) > max_members:
        errors = metric.calibrated(oof.constant + oof.centered_outputs, oof.y, oof.weights)
        best = np.argsort(errors, kind="stable")[:max_members]
    factors[best] = _fit(oof._replace(centered_outputs=oof.centered_outputs[best]))
    return factors


def cross_fitted(oof: OutOfFold, blocks: Array, metric: Metric, max_members: int) -> Array:
    """Every row's output from a model whose members and factors were chosen without that row's block."""
    outputs = np.empty(oof.centered_outputs.shape[1:])
    for block in np.unique(blocks):
        in_block = blocks == block
        others = oof if in_block.all() else oof.rows(~in_block)
        outputs[in_block] = oof.rows(in_block).blend(choose_factors(others, metric, max_members))
    return outputs


def error_interval(outputs: Array, y: Array, weights: Array, units: Array, metric: Metric) -> float:
    """Half the width of a 95% interval, from the jackknife over blocks of whole units (rows or groups)."""
    from scipy.special import stdtrit

    blocks = np.unique(units, return_inverse=True)[1] % JACKKNIFE_BLOCKS
    left_out = [metric(outputs, y, weights * (blocks != block)) for block in np.unique(blocks)]
    freedom = max(1, len(left_out) - 1)
    return float(stdtrit(freedom, 0.975) * np.std(left_out) * np.sqrt(freedom))


def _fit(oof: OutOfFold) -> Array:
    """Non-negative factors that minimise the training loss plus the prior, by damped Newton steps."""
    count, weights = len(oof.centered_outputs), oof.weights / (oof.weights.mean() or 1)
    factors = uniform = np.full(count, 1 / count)
    prior = PRIOR_STRENGTH * (np.eye(count) - 1 / count) + 1.0
    loss = training_loss(oof.for_classes)
    if not oof.for_classes:  # the log-likelihood of Gaussian noise
        noise = min(float(loss(oof.constant + each, oof.y, weights)) for each in oof.centered_outputs)
        weights = weights / (noise**2 or 1)

    def objective(factors: Array) -> float:
        error = float(loss(oof.blend(factors), oof.y, weights))
        mean = error if oof.for_classes else error**2 / 2
        return float(mean * weights.sum() + (factors - uniform) @ prior @ (factors - uniform) / 2)

    current = objective(factors)
    for _ in range(NEWTON_STEPS):
        gradient, hessian = _derivatives(oof, factors, weights)
        newton = _non_negative_solution(hessian + prior, hessian @ factors - gradient + prior @ uniform)
        for step in (1, 0.5, 0.25, 0.1, 0):
            if (value := objective(factors + step * (newton - factors))) <= current:
                break
        factors, gain, current = factors + step * (newton - factors), current - value, value
        if gain < 0.2:
            break
    return factors


def _derivatives(oof: OutOfFold, factors: Array, weights: Array) -> tuple[Array, Array]:
    """The gradient and Hessian of the summed training loss, by the factors."""
    z, centered_outputs = oof.blend(factors), oof.centered_outputs
    flat, outputs = centered_outputs.reshape(len(factors), -1), z.shape[1]
    weights = weights.astype(flat.dtype)
    if not oof.for_classes:
        return flat @ ((z[:, 0] - oof.y) * weights), (flat * weights) @ flat.T
    p = probabilities(z)[:, -outputs:].astype(flat.dtype)
    residuals = p - np.eye(max(outputs, 2), dtype=flat.dtype)[oof.y, -outputs:]
    means = np.einsum("tro,ro->tr", centered_outputs, p)
    hessian = (flat * (p * weights[:, None]).ravel()) @ flat.T - (means * weights) @ means.T
    return flat @ (residuals * weights[:, None]).ravel(), hessian


def _non_negative_solution(hessian: Array, linear: Array) -> Array:
    """The x ≥ 0 that minimises x·hessian·x/2 − linear·x, with negligible members dropped one by one."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(hessian)
    roots = np.sqrt(values.clip(1e-14 * values.max()))  # rounding can make some negative
    matrix, target = (vectors * roots).T, linear @ vectors / roots  # the same problem, as least squares
    while (x := nnls(matrix, target, maxiter=1000)[0]).any() and x[x > 0].min() <= MIN_FACTOR * x.sum():
        matrix[:, np.where(x > 0, x, np.inf).argmin()] = 0
    return np.asarray(x)
