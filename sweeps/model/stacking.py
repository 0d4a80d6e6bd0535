"""Combining trials by their out-of-fold outputs.

The combination is  constant + bias + Σ factor·(a trial's output − constant),  in logits for classes, and
else on the scale of the metric's objective. The factors are free to sum to less or more than 1, which
calibrates the probabilities, and the bias makes them right on average.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import nnls

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, subsample
from sweeps.evaluate.cross_validation import constant_outputs
from sweeps.evaluate.metrics import Metric, log_loss, probabilities
from sweeps.evaluate.objectives import inverse_link, link

MAX_MEMBERS = 24
MIN_FACTOR = 0.015  # of their sum; a member with less is not worth its time in training and prediction
# Priors, in rows of evidence, that keep a few rows from being overfitted: that each factor is as its
# trial's own error suggests, that the factors sum to 1, and that there is no bias.
FACTOR_PRIOR, SUM_PRIOR, BIAS_PRIOR = 25.0, 50.0, 20.0
PRIOR_TEMPERATURE = 0.05  # a trial whose error is this share above the best is expected to get 1/e as much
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

    def rows(self, chosen: Array) -> OutOfFold:
        outputs = self.centered_outputs[:, chosen]
        return self._replace(centered_outputs=outputs, y=self.y[chosen], weights=self.weights[chosen])

    def trials(self, chosen: Array | slice) -> OutOfFold:
        return self._replace(centered_outputs=self.centered_outputs[chosen])

    def combine(self, blend: Blend) -> Array:
        outputs = self.centered_outputs
        combined = np.tensordot(blend.factors.astype(outputs.dtype), outputs, 1)
        return np.asarray(combined + (self.constant + blend.bias).astype(outputs.dtype))

    def each_trial(self) -> Array:
        """Every trial's own outputs, as a metric takes them."""
        return inverse_link(self.constant + self.centered_outputs, self.metric.objective.log_shift)


class DevRows:
    """A sample of the folds' dev rows, on which trials are blended."""

    def __init__(self, data: Dataset, metric: Metric, max_values: int) -> None:
        self._data, self._metric, dev = data, metric, np.concatenate([fold.dev for fold in data.folds])
        self.constant = link(constant_outputs(data, dev, metric), metric.objective.log_shift)
        self._sample = subsample(np.arange(len(dev)), max_values // min(len(self.constant), 20))
        self.rows = dev[self._sample]

    def center(self, outputs: Array) -> Array:
        """A trial's outputs, of all folds or of the first few, as `OutOfFold` holds them."""
        sampled = outputs[self._sample[: self._sample.searchsorted(len(outputs))]]
        centered = link(sampled, self._metric.objective.log_shift) - self.constant
        return centered.astype(np.float32 if self._data.n_classes else np.float64)

    def out_of_fold(self, centered: Sequence[Array]) -> OutOfFold:
        targets = self._data.y_and_weights(self.rows[: len(centered[0])])
        return OutOfFold(np.array(centered), self.constant, *targets, self._metric)


def choose_blend(oof: OutOfFold) -> Blend:
    """The blend that minimises the metric's loss. All but at most MAX_MEMBERS trials get a factor of zero."""
    errors = oof.metric.calibrated(oof.each_trial(), oof.y, oof.weights)
    expected = np.exp((errors.min() - errors) / (PRIOR_TEMPERATURE * errors.min() + 1e-30)) + 1e-9
    factors, kept = np.zeros(len(errors)), np.arange(len(errors))
    while True:
        blend = _fit(oof.trials(kept), expected[kept] / expected[kept].sum())
        order = np.argsort(-blend.factors, kind="stable")
        count = min(MAX_MEMBERS, np.count_nonzero(blend.factors > MIN_FACTOR * blend.factors.sum()))
        if count in (0, np.count_nonzero(blend.factors)):
            factors[kept] = blend.factors
            return Blend(factors, blend.bias)
        kept = np.sort(kept[order[:count]])


def blends_without(oof: OutOfFold, blocks: Array) -> dict[int, Blend]:
    """For each block of rows, the blend that the other blocks choose."""
    others = {block: blocks != block for block in np.unique(blocks).tolist()}
    return {block: choose_blend(oof.rows(rows) if rows.any() else oof) for block, rows in others.items()}


def cross_fitted(oof: OutOfFold, blocks: Array, blends: dict[int, Blend] | None = None) -> Array:
    """Every row's output from a blend that was chosen without that row's block."""
    outputs = np.empty(oof.centered_outputs.shape[1:])
    for block, blend in (blends or blends_without(oof, blocks)).items():
        outputs[blocks == block] = oof.rows(blocks == block).combine(blend)
    return inverse_link(outputs, oof.metric.objective.log_shift)


def prior_precision(expected: Array, outputs: int) -> Array:
    """Of the factors and then the bias, for factors that are expected to be in these shares."""
    count = len(expected)
    deviations, precision = np.eye(count) - expected[:, None], BIAS_PRIOR * np.eye(count + outputs)
    precision[:count, :count] = FACTOR_PRIOR * deviations.T @ deviations + SUM_PRIOR
    return precision


def _fit(oof: OutOfFold, expected: Array) -> Blend:
    """Non-negative factors and a bias that minimise the loss plus the prior, by damped Newton steps."""
    (count, _, outputs), objective = oof.centered_outputs.shape, oof.metric.objective
    weights = objective.row_weights(oof.y, oof.weights)
    weights = weights / (weights.mean() or 1)
    start, prior = np.append(expected, np.zeros(outputs)), prior_precision(expected, outputs)
    if not oof.metric.for_classes:  # in units of the noise, the loss is a log-likelihood
        best = oof.constant + oof.centered_outputs[expected.argmax(), :, 0]
        weights = weights / (2 * objective.loss(best, oof.y) @ weights / len(weights) or 1)
        slope, curvature = objective.derivatives(best, oof.y)
        prior[-1, -1] *= np.median(curvature) * weights.mean()
        prior[:count, :count] += SUM_PRIOR * (_overdispersion(slope * weights, best - oof.constant) - 1)

    def loss(values: Array) -> float:
        u = oof.combine(Blend(values[:count], values[count:]))
        if oof.metric.for_classes:
            return float(log_loss(u, oof.y, weights) * weights.sum())
        return float(objective.loss(u[:, 0], oof.y) @ weights)

    def penalised(values: Array) -> float:
        return loss(values) + float((values - start) @ prior @ (values - start) / 2)

    values, current = start, penalised(start)
    for _ in range(MAX_STEPS):
        gradient, hessian = derivatives(oof, oof.combine(Blend(values[:count], values[count:])), weights)
        newton = _solve(hessian + prior, hessian @ values - gradient + prior @ start, count)
        for step in (1, 0.5, 0.25, 0.1, 0):
            if (value := penalised(values + step * (newton - values))) <= current:
                break
        values, gain, current = values + step * (newton - values), current - value, value
        if gain < MIN_STEP_GAIN:
            break
    if not oof.metric.for_classes and loss(0 * values) - loss(values) < MIN_GAIN_OVER_CONSTANT:
        values = 0 * values
    return Blend(values[:count], values[count:])


def _overdispersion(slope: Array, output: Array) -> float:
    """How many times noisier the factors' sum is than with even noise, as in White's standard errors.

    It is large if a few rows have both extreme outputs and extreme errors. They would decide the sum alone.
    """
    return max(1.0, float(np.mean((slope * output) ** 2) / (np.mean(slope**2) * np.mean(output**2) or 1)))


def derivatives(oof: OutOfFold, u: Array, weights: Array) -> tuple[Array, Array]:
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
    """The x that minimises x·hessian·x/2 − linear·x. Its first `count` values are not negative."""
    # The bias is free, so it is eliminated: bias = free − coupling·factors.
    solved = np.linalg.lstsq(
        hessian[count:, count:], np.column_stack([hessian[count:, :count], linear[count:]])
    )[0]
    coupling, free = solved[:, :-1], solved[:, -1]
    values, vectors = np.linalg.eigh(hessian[:count, :count] - hessian[:count, count:] @ coupling)
    roots = np.sqrt(values.clip(1e-14 * abs(values).max()))  # rounding can make some negative
    matrix, target = (vectors * roots).T, (linear[:count] - hessian[:count, count:] @ free) @ vectors / roots
    x = nnls(matrix, target, maxiter=100 * count)[0]
    return np.append(x, free - coupling @ x)
