"""A regression target as a network learns it: standardised, perhaps as a logarithm or less a linear trend."""

from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from nncore.recipe import Recipe
from sweeps.data.dataset import Dataset, Rows, subsample

MIN_SKEWNESS = 1.0
MAX_OVERSHOOT = 3.0  # times the largest training value: an exponential must not run away on an odd row

# A trend is plain if it is strong, if it is as steep in both halves of its column, and if the column
# has no outliers, on which a straight line would go far wrong.
MAX_TREND_ROWS, MAX_TREND_COLUMNS = 10_000, 200
MIN_TREND_T = 8.0  # the slope over its standard error
MIN_TREND_SHARE = 0.15  # of the variance that the column's slope and the residuals have together
MAX_SLOPE_RATIO = 1.5
MAX_DEVIATIONS = 5.0  # of a value from its column's mean
MAX_VARIANCE_INFLATION = 30.0  # a column that the others nearly determine has no slope of its own
MAX_DROPPED = 4  # of such columns, one at a time, so that the others may get one


class Trend(NamedTuple):
    column: int  # among the numbers
    center: float
    slope: float


class TargetTransform(NamedTuple):
    """The target is  center + scale·z + trends  for a network's output z, or the exponential of that."""

    center: float = 0.0
    scale: float = 1.0
    trends: tuple[Trend, ...] = ()
    log_shift: float | None = None  # if it is set, the sum is log(target + log_shift)
    max_log: float = 0.0

    def inverse(self, z: Array, numbers: Array) -> Array:
        """Outputs (..., rows, 1) in the target's units, for rows with these numeric features."""
        values: Array = (
            z * np.float64(self.scale) + (self.center + _trend_values(self.trends, numbers))[:, None]
        )
        return values if self.log_shift is None else np.exp(values.clip(None, self.max_log)) - self.log_shift


def fit_target(
    data: Dataset, rows: Rows, recipe: Recipe, log_shift: float | None
) -> tuple[TargetTransform, Array]:
    """The transform for these training rows, and what the network is to learn for each.

    `log_shift` is the metric's own, if it has one.
    """
    y, weights = data.y_and_weights(rows)
    shares = weights / (weights.sum() or 1)
    if recipe.loss == "poisson":  # the network gives the mean's logarithm, and learns the values themselves
        mean = float(shares @ y.clip(0)) or 1.0
        max_log = float(np.log(MAX_OVERSHOOT * max(y.max(), mean)))
        return TargetTransform(np.log(mean), 1.0, (), 0.0, max_log), y.clip(0) / mean
    trends: tuple[Trend, ...] = ()
    shift, max_log = None, 0.0
    if recipe.log_target:
        shift = log_shift or _shift_to_positive(y)
        y = np.log(y + shift)
        max_log = float(y.max() + np.log(MAX_OVERSHOOT))
    elif recipe.linear_trend:
        trends = _plain_trends(data, subsample(rows[weights > 0], MAX_TREND_ROWS))
        y = y - _trend_values(trends, data.features.numbers, rows)
    center = float(shares @ y)
    scale = float(np.sqrt(shares @ np.square(y - center))) or 1.0
    return TargetTransform(center, scale, trends, shift, max_log), (y - center) / scale


def is_skewed(y: Array) -> bool:
    """Whether the values are never negative, and have a long right tail."""
    deviations = (y - y.mean()) / (y.std() or 1)
    return bool(y.min() >= 0 and np.mean(deviations**3) > MIN_SKEWNESS)


def _shift_to_positive(y: Array) -> float:
    """Lifts the least value as far above zero as it lies below the next."""
    low = y.min()
    return 0.0 if low > 0 else float(y[y > low].min(initial=max(y.max(), low + 1)) - 2 * low)


def _trend_values(trends: tuple[Trend, ...], numbers: Array, rows: Rows | slice = slice(None)) -> Array:
    parts = (np.nan_to_num(numbers[rows, column] - center) * slope for column, center, slope in trends)
    return np.asarray(sum(parts, np.zeros(len(numbers) if isinstance(rows, slice) else len(rows))))


def _plain_trends(data: Dataset, rows: Rows) -> tuple[Trend, ...]:
    """The slopes, in a linear regression on all numbers, of the columns that have a plain trend."""
    x, y = data.features.numbers[rows], data.y[rows]
    if not 0 < x.shape[1] <= min(MAX_TREND_COLUMNS, len(y) // 4):
        return ()
    center = np.nansum(x, axis=0) / (~np.isnan(x)).sum(axis=0).clip(1)
    x = np.nan_to_num(x - center)
    std = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    x, y = x / std, y - y.mean()
    covariance, products, kept = x.T @ x / len(y), x.T @ y / len(y), np.ones(len(std), bool)
    for _ in range(MAX_DROPPED + 1):  # such as the season, which over a few months looks like the date itself
        inverse = np.linalg.inv(covariance * np.outer(kept, kept) + 1e-9 * np.eye(len(std)))
        slopes, inflation = inverse @ (products * kept), inverse.diagonal()
        noise = max(y.var() - slopes @ products, 1e-12 * y.var(), 1e-300)
        t = abs(slopes) * np.sqrt(len(y) / inflation / noise)
        is_redundant = kept & (inflation >= MAX_VARIANCE_INFLATION) & (t < MIN_TREND_T / 2)
        if not is_redundant.any():
            break
        kept[np.where(is_redundant, t, np.inf).argmin()] = False
    residuals = y - x @ slopes
    is_strong = (t > MIN_TREND_T) & (slopes**2 > MIN_TREND_SHARE * (slopes**2 + noise))
    is_safe = (abs(x).max(axis=0) < MAX_DEVIATIONS) & (inflation < MAX_VARIANCE_INFLATION)
    return tuple(
        Trend(column, float(center[column]), float(slopes[column] / std[column]))
        for column in np.flatnonzero(is_strong & is_safe).tolist()
        if _is_straight(x[:, column], x[:, column] + residuals / slopes[column])
    )


def _is_straight(x: Array, y: Array) -> bool:
    """Whether y, whose slope on x is 1, has about that slope in both halves of x."""
    halves = [half for half in (x < 0, x >= 0) if np.ptp(x[half]) > 0]
    slopes = [np.cov(x[half], y[half])[0, 1] / x[half].var(ddof=1) for half in halves]
    return len(slopes) == 2 and all(1 / MAX_SLOPE_RATIO < slope < MAX_SLOPE_RATIO for slope in slopes)
