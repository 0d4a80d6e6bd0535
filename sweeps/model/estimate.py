"""The error to expect of a model on new rows, with an interval."""

from collections.abc import Sequence
from math import exp, sqrt
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit  # Student's t

from nncore.arrays import Array
from sweeps.evaluate.metrics import Metric

CONFIDENCE = 0.9
JACKKNIFE_BLOCKS = 20
# A shipped model learns from more rows than its fold networks, and averages more networks. Its error may be
# lower by a fixed share, and by a share of the gap between train and dev error. These were measured with
# benchmarks/interval.py, on seeds from 1,000, and with benchmarks/accuracy.py --validate.
FINAL_GAIN, GAP_GAIN = 0.03, 0.25


class Estimate(NamedTuple):
    error: float
    interval: tuple[float, float]

    def of_final_model(self, variance_share: float) -> Estimate:
        """`variance_share` is the share of the dev error that is not train error."""
        low, high = self.interval
        return self._replace(interval=(low * (1 - FINAL_GAIN - GAP_GAIN * variance_share), high))


def jackknife(outputs: Array, y: Array, weights: Array, units: Array, metric: Metric) -> Array:
    """The error without each block of whole units (rows or groups) in turn, (blocks, ...)."""
    blocks = np.unique(units, return_inverse=True)[1] % JACKKNIFE_BLOCKS
    return np.array([metric(outputs, y, weights * (blocks != block)) for block in np.unique(blocks)])


def standard_error(left_out: Array) -> tuple[float, int]:
    """From the jackknife's values, with its degrees of freedom."""
    freedom = max(1, len(left_out) - 1)
    return float(np.std(left_out) * sqrt(freedom)), freedom


def estimate_from_rows(error: float, noise: float, freedom: int) -> Estimate:
    """For new rows like the table's. Errors are positive and skewed, so the interval is on a log scale."""
    margin = min(t_quantile(freedom) * noise / error, 5) if error else 0.0
    return Estimate(error, (error * exp(-margin), error * exp(margin)))


def estimate_from_periods(errors: Sequence[float], training_rows: Sequence[int], rows: Estimate) -> Estimate:
    """For the period after the table, from the error of each earlier period under a model of its past.

    Periods with a longer past count more. The interval is for one more period, and so it shows how much
    they differ. It is never narrower than the one from `rows`, the noise of the rows alone.
    """
    error = float(np.average(errors, weights=training_rows))
    low, high = (error * bound / (rows.error or 1) for bound in rows.interval)
    if len(errors) > 1 and error:
        weights = np.array(training_rows) / sum(training_rows)
        floored = np.maximum(errors, error / 100)
        variance = np.cov(np.log(floored), aweights=weights)
        margin = min(t_quantile(len(errors) - 1) * sqrt(variance * (1 + weights @ weights)), 5)
        low, high = min(low, error * exp(-margin)), max(high, error * exp(margin))
    return Estimate(error, (low, high))


def t_quantile(freedom: int, confidence: float = CONFIDENCE) -> float:
    """How many standard errors an interval reaches to either side."""
    return float(stdtrit(freedom, (1 + confidence) / 2))
