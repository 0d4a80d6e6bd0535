"""The measured split of a loss into variance and the rest.

For squared error and for log-loss, the mean loss of networks trained on different rows is the loss of their
mean output (bias and noise) plus a spread around it (variance). Bootstrap samples share most of their rows,
and so would understate the spread. Disjoint halves share none, at the price of speaking for half the rows.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Rows
from sweeps.diagnosis.resampling import Round
from sweeps.evaluate.metrics import METRICS


class Split(NamedTuple):
    loss: Literal["squared_error", "log_loss"]
    rows: int  # that each network trained on
    bias_and_noise: float  # one table cannot tell them apart
    variance: float  # from the choice of rows, and from the seed


def split(data: Dataset, rounds: Sequence[Round]) -> Split:
    pairs = [(each.dev, each.nested[-2], each.other_half) for each in rounds]
    alone = fmean(_loss(data, dev, fit.dev_outputs) for dev, *fits in pairs for fit in fits)
    averaged = fmean(_loss(data, dev, (a.dev_outputs + b.dev_outputs) / 2) for dev, a, b in pairs)
    variance = min(max(0.0, 2 * (alone - averaged)), alone)  # the mean of two keeps half of the variance
    rows = round(fmean(fit.rows for _, *fits in pairs for fit in fits))
    return Split("log_loss" if data.n_classes else "squared_error", rows, alone - variance, variance)


def _loss(data: Dataset, rows: Rows, outputs: Array) -> float:
    if data.n_classes:
        return float(METRICS["log_loss"](outputs, *data.y_and_weights(rows)))
    return float(METRICS["rmse"](outputs, *data.y_and_weights(rows))) ** 2
