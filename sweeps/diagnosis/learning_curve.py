"""Error against the number of training rows, whether more would help, and the bias-variance split."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Rows
from sweeps.diagnosis.resampling import Round
from sweeps.evaluate.comparison import compare_scores
from sweeps.evaluate.metrics import training_loss

MIN_GAIN = 0.01  # of the dev error
MIN_GAIN_OF_CONSTANT = 0.002  # the least gain for dev errors near zero
# Error falls as a power of the rows, so each doubling gains a fixed fraction of what the last one did:
# a half for a model with few weights, and more for a flexible one.
MIN_GAIN_RATIO, MAX_GAIN_RATIO = 0.5, 0.7

Answer = Literal["yes", "no", "unclear"]


class Point(NamedTuple):
    rows: int
    train_error: float
    dev_error: float


class Outlook(NamedTuple):
    more_data_helps: Answer
    last_gain: float  # in dev error, from half of the rows to all of them
    standard_error: float
    doubled_error: float  # extrapolated to twice the rows


class Decomposition(NamedTuple):
    loss: Literal["squared_error", "log_loss"]
    rows: int  # that each network trained on
    bias_and_noise: float  # one table cannot tell them apart
    variance: float  # from the choice of rows, and from the seed


def curve(rounds: Sequence[Round]) -> list[Point]:
    """The mean errors at each size. Both halves count towards the point at half of the rows."""
    sizes = [list(fits) for fits in zip(*(each.nested for each in rounds), strict=True)]
    sizes[-2] += [each.other_half for each in rounds]
    means = (np.mean([(fit.rows, fit.train_error, fit.dev_error) for fit in fits], axis=0) for fits in sizes)
    return [Point(round(rows), float(train), float(dev)) for rows, train, dev in means]


def outlook(rounds: Sequence[Round], constant: float, dev_per_train: float) -> Outlook:
    """Whether twice the rows would help. `constant` is the error of a constant prediction."""
    halves = [(fits[-2].dev_error + other.dev_error) / 2 for _, fits, other in rounds]
    doubling = compare_scores(halves, [each.nested[-1].dev_error for each in rounds], dev_per_train)
    gain = doubling.difference
    *smaller, half, full = curve(rounds)
    earlier = smaller[-1].dev_error - half.dev_error if smaller else 0.0
    ratio = min(max(gain / earlier, MIN_GAIN_RATIO), MAX_GAIN_RATIO) if earlier > 0 else MIN_GAIN_RATIO
    # Train and dev error meet as rows grow, so a doubling closes no more than half of their gap.
    max_gain = max(0.0, full.dev_error - full.train_error) / 2
    likely, high = np.clip([ratio * gain, ratio * (gain + doubling.margin)], 0, max_gain)
    min_gain = max(MIN_GAIN * full.dev_error, MIN_GAIN_OF_CONSTANT * constant)
    is_gain = doubling.significant and likely > min_gain
    helps: Answer = "yes" if is_gain else "no" if high <= min_gain else "unclear"
    return Outlook(helps, gain, doubling.standard_error or 0.0, float(full.dev_error - likely))


def decompose(data: Dataset, rounds: Sequence[Round]) -> Decomposition:
    """Splits the mean loss of networks into that of their mean output (bias and noise), and variance.

    Bootstrap samples share most of their rows, and so would understate the variance. Disjoint halves
    share none, at the price of describing half the rows.
    """

    def loss(rows: Rows, outputs: Array) -> float:
        error = float(training_loss(bool(data.n_classes))(outputs, *data.y_and_weights(rows)))
        return error if data.n_classes else error**2

    pairs = [(each.dev, each.nested[-2], each.other_half) for each in rounds]
    alone = fmean(loss(dev, fit.dev_outputs) for dev, *fits in pairs for fit in fits)
    averaged = fmean(loss(dev, (a.dev_outputs + b.dev_outputs) / 2) for dev, a, b in pairs)
    variance = min(max(0.0, 2 * (alone - averaged)), alone)  # the mean of two keeps half of the variance
    rows = round(fmean(fit.rows for _, *fits in pairs for fit in fits))
    return Decomposition("log_loss" if data.n_classes else "squared_error", rows, alone - variance, variance)
