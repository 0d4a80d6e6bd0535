"""Combining trials by their out-of-fold outputs.

The combination is  constant + bias + Σ factor·(a trial's output − constant),  in logits for classes, and
else on the scale of the metric's objective. The factors are free to sum to less or more than 1, which
calibrates the probabilities, and the bias makes them right on average.
"""

from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.evaluate.metrics import Metric, log_loss, probabilities
from sweeps.evaluate.objectives import inverse_link

MAX_MEMBERS = 16
PRIOR_STRENGTH = 15.0  # of a prior that the factors are alike, so that few rows cannot overfit them
MIN_FACTOR = 0.02  # of their sum; a member with less is not worth its time in prediction
MAX_STEPS, MIN_STEP_GAIN = 30, 0.1  # of Newton's method; gains are in log-likelihood
MIN_GAIN_OVER_CONSTANT = 2.0  # in a regression; with less, the constant itself is the model


class Blend(NamedTuple):
    factors: Array  # per trial
    bias: Array  # per output


class OutOfFold(NamedTuple):
    centered_outputs: Array  # (trials, rows, outputs): outputs minus the constant
    constant: Array
    y: Array
    weights: Array
    metric: Metric

    def rows(self, chosen: Array) -> "OutOfFold":
        outputs = self.centered_outputs[:, chosen]
        return self._replace(centered_outputs=outputs, y=self.y[chosen], weights=self.weights[chosen])

    def trials(self, chosen: Array | slice) -> "OutOfFold":
        return self._replace(centered_outputs=self.centered_outputs[chosen])

    def combine(self, blend: Blend) -> Array:
        outputs = self.centered_outputs
        combined = np.tensordot(blend.factors.astype(outputs.dtype), outputs, 1)
        return np.asarray(combined + (self.constant + blend.bias).astype(outputs.dtype))

    def each_trial(self) -> Array:
        """Every trial's own outputs, as a metric takes them."""
        return inverse_link(self.constant + self.centered_outputs, self.metric.objective.log_shift)


def choose_blend(oof: OutOfFold) -> Blend:
    """The blend of the best few trials that minimises the metric's loss. The others get a factor of zero."""
    factors = np.zeros(len(oof.centered_outputs))
    best = np.arange(len(factors))
    if len(best) > MAX_MEMBERS:
        errors = oof.metric.calibrated(oof.each_trial(), oof.y, oof.weights)
        best = np.argsort(errors, kind="stable")[:MAX_MEMBERS]
    factors[best], bias = _fit(oof.trials(best))
    return Blend(factors, bias)


def cross_fitted(oof: OutOfFold, blocks: Array) -> Array:
    """Every row's output from a blend that was chosen without that row's block."""
    outputs = np.empty(oof.centered_outputs.shape[1:])
    for block in np.unique(blocks):
        in_block = blocks == block
        others = oof if in_block.all() else oof.rows(~in_block)
        outputs[in_block] = oof.rows(in_block).combine(choose_blend(others))
    return inverse_link(outputs, oof.metric.objective.log_shift)


def _fit(oof: OutOfFold) -> Blend:
    """Non-negative factors and a bias that minimise the loss plus the prior, by damped Newton steps."""
    (count, _, outputs), objective = oof.centered_outputs.shape, oof.metric.objective
    weights = objective.row_weights(oof.y, oof.weights)
    weights = weights / (weights.mean() or 1)
    uniform = np.append(np.full(count, 1 / count), np.zeros(outputs))  # the factors, and then the bias
    prior = np.eye(len(uniform)) * oof.metric.for_classes
    prior[:count, :count] = PRIOR_STRENGTH * (np.eye(count) - 1 / count) + 1.0
    if not oof.metric.for_classes:  # in units of the noise, the loss is a log-likelihood
        losses = (objective.loss(oof.constant + each[:, 0], oof.y) @ weights for each in oof.centered_outputs)
        weights = weights / (2 * min(losses) / len(weights) or 1)

    def loss(values: Array) -> float:
        u = oof.combine(Blend(values[:count], values[count:]))
        if oof.metric.for_classes:
            return float(log_loss(u, oof.y, weights) * weights.sum())
        return float(objective.loss(u[:, 0], oof.y) @ weights)

    def penalised(values: Array) -> float:
        return loss(values) + float((values - uniform) @ prior @ (values - uniform) / 2)

    values, current = uniform, penalised(uniform)
    for _ in range(MAX_STEPS):
        gradient, hessian = _derivatives(oof, oof.combine(Blend(values[:count], values[count:])), weights)
        newton = _solve(hessian + prior, hessian @ values - gradient + prior @ uniform, count)
        for step in (1, 0.5, 0.25, 0.1, 0):
            if (value := penalised(values + step * (newton - values))) <= current:
                break
        values, gain, current = values + step * (newton - values), current - value, value
        if gain < MIN_STEP_GAIN:
            break
    if not oof.metric.for_classes and loss(0 * values) - loss(values) < MIN_GAIN_OVER_CONSTANT:
        values = 0 * values
    return Blend(values[:count], values[count:])


def _derivatives(oof: OutOfFold, u: Array, weights: Array) -> tuple[Array, Array]:
    """The gradient and Hessian of the summed loss, by the factors and then the bias."""
    centered, outputs = oof.centered_outputs, u.shape[1]
    flat, weights = centered.reshape(len(centered), -1), weights.astype(centered.dtype)
    if not oof.metric.for_classes:
        slope, curvature = oof.metric.objective.derivatives(u[:, 0], oof.y)
        design = np.vstack([flat, np.ones(len(u))])
        return design @ (slope * weights), (design * (curvature * weights)) @ design.T
    p = probabilities(u)[:, -outputs:]
    weighted = p * weights[:, None]
    residuals = weighted - np.eye(max(outputs, 2), dtype=p.dtype)[oof.y, -outputs:] * weights[:, None]
    means = np.einsum("tro,ro->tr", centered, p)
    by_factors = (flat * weighted.ravel()) @ flat.T - (means * weights) @ means.T
    mixed = np.einsum("tro,ro->to", centered, weighted) - means @ weighted
    by_bias = np.diag(weighted.sum(axis=0)) - p.T @ weighted
    gradient = np.append(flat @ residuals.ravel(), residuals.sum(axis=0))
    return gradient, np.block([[by_factors, mixed], [mixed.T, by_bias]])


def _solve(hessian: Array, linear: Array, count: int) -> Array:
    """The x that minimises x·hessian·x/2 − linear·x. Its first `count` values are 0, or not negligible."""
    from scipy.optimize import nnls

    # The bias is free, so it is eliminated: bias = free − coupling·factors.
    solved = np.linalg.lstsq(
        hessian[count:, count:], np.column_stack([hessian[count:, :count], linear[count:]])
    )[0]
    coupling, free = solved[:, :-1], solved[:, -1]
    values, vectors = np.linalg.eigh(hessian[:count, :count] - hessian[:count, count:] @ coupling)
    roots = np.sqrt(values.clip(1e-14 * abs(values).max()))  # rounding can make some negative
    matrix, target = (vectors * roots).T, (linear[:count] - hessian[:count, count:] @ free) @ vectors / roots
    while (x := nnls(matrix, target, maxiter=1000)[0]).any() and x[x > 0].min() <= MIN_FACTOR * x.sum():
        matrix[:, np.where(x > 0, x, np.inf).argmin()] = 0
    return np.append(x, free - coupling @ x)
