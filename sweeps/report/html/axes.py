"""Axes: where a value lies, from 0 to 1, and which values get a tick."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nncore.arrays import Array

MARGIN = 0.04  # of an axis's span, at each end, so that no point sits on the frame
TINY = 1e-300  # a smaller span would underflow when it is divided into ticks
UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    is_log: bool = False

    def share(self, values: ArrayLike) -> Array:
        """0 at the low end and 1 at the high end, and beyond them for a value that is off the axis."""
        scale = _logarithm if self.is_log else np.asarray
        return np.asarray((scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low)))

    def spaced(self, count: int) -> Array:
        """Values from end to end, evenly apart on the page."""
        return (np.geomspace if self.is_log else np.linspace)(self.low, self.high, count)


def linear_axis(title: str, low: float, high: float, *, whole: bool = False) -> Axis:
    is_point = high - low <= max(1e-12 * abs(high), TINY)
    margin = (abs(high) if abs(high) > TINY else 1) / 2 if is_point else MARGIN * (high - low)
    low, high = low - margin, high + margin
    power = 10.0 ** floor(log10((high - low) / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6.5)
    step = max(step, 1) if whole else step
    values = [count * step for count in range(ceil(low / step), floor(high / step) + 1)]
    return Axis(title, low, high, dict(zip(values, _labels(values, step), strict=True)))


def log_axis(title: str, low: float, high: float) -> Axis:
    if high < 6 * low:  # too short a stretch to hold round ticks, or to look any different
        return linear_axis(title, low, high)
    margin = (high / low) ** MARGIN
    low, high = low / margin, high * margin
    powers = range(floor(log10(low)), ceil(log10(high)) + 1)
    for factors in ((1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
        rounded = (factor * 10.0**power for power in powers for factor in factors)
        values = [value for value in rounded if low <= value <= high]
        if len(values) <= 6:
            break
    ticks = {value: _labels([value], value)[0] for value in values[:: ceil(len(values) / 6)]}
    return Axis(title, low, high, ticks, is_log=True)


def category_axis(title: str, names: Sequence[str], *, downward: bool = False) -> Axis:
    """A category's value is its place among the names."""
    ends = (-0.5, len(names) - 0.5)
    low, high = reversed(ends) if downward else ends
    return Axis(title, low, high, dict(enumerate(names)))


def value_axis(title: str, values: Array) -> Axis:
    """Covers the values, but for a few that lie far from the rest."""
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    reach = (high - low) / 2 or np.inf
    near = values[(values >= low - reach) & (values <= high + reach)]
    return linear_axis(title, float(near.min()), float(near.max()))


def error_axis(title: str, errors: Sequence[float], *, including: Sequence[float] = ()) -> Axis:
    """Leaves off the errors that lie far from the rest. A wide range is logarithmic."""
    ordered = np.sort([error for error in errors if np.isfinite(error)] or [0.0, 1.0])
    best, median = ordered[0], ordered[len(ordered) // 2]
    most = max(median + 6 * (median - best), 1.5 * median)
    near = [*ordered[(ordered >= median / 30) & (ordered <= most)], *including]
    low, high = float(min(near)), float(max(near)) or 1.0
    return log_axis(title, max(low, high / 1e4), high) if low > 0 else linear_axis(title, low, high)


def _logarithm(values: ArrayLike) -> Array:
    return np.asarray(np.log(np.maximum(values, TINY)))


def _labels(values: list[float], step: float) -> list[str]:
    largest = max(map(abs, values), default=0)
    if largest >= 1e12 or 0 < largest < 9e-4:
        mantissas = (f"{value:.11e}".split("e") for value in values)
        labels = [
            f"{float(digits):.12g}e{int(power)}" if float(digits) else "0" for digits, power in mantissas
        ]
    elif largest >= 1e4 and step >= 1e3:
        unit, suffix = next(each for each in UNITS if largest >= each[0])
        labels = [f"{value / unit:.12g}{suffix}" if value else "0" for value in values]
    else:
        labels = [f"{value:,.{max(0, -floor(log10(step) + 1e-9))}f}" for value in values]
    return [label.replace("-", "−") for label in labels]
