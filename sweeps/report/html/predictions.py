"""Figures of the final model's out-of-fold predictions."""

from typing import NamedTuple

import numpy as np

from nncore.arrays import Array
from sweeps.columns.schema import Schema
from sweeps.data.dataset import Rows, subsample
from sweeps.evaluate.metrics import METRICS, probabilities
from sweeps.formatting import format_number, pluralize
from sweeps.model.build import Selection
from sweeps.report.html.axes import category_axis, linear_axis, value_axis
from sweeps.report.html.chart import BLUE, GREY, INK, Chart, Figure, Key, Point, blend

MAX_CLASSES = 12
MAX_POINTS = 1000
CALIBRATION_BINS = 10
SHADES = [blend("#ffffff", BLUE, step / 20) for step in range(21)]


class HeldOut(NamedTuple):
    """Dev rows, each with the output of a model that did not learn from it."""

    rows: Rows
    outputs: Array
    y: Array
    weights: Array
    decisions: Array  # the class that the model's decision rule picks

    def sample(self) -> "HeldOut":
        indices = subsample(np.arange(len(self.rows)), MAX_POINTS)
        return HeldOut(*(each[indices] for each in self))


def held_out(selection: Selection) -> HeldOut:
    rows, first = np.unique(selection.rows, return_index=True)  # repeated folds list a row more than once
    outputs = selection.outputs[first]
    decisions = probabilities(outputs + selection.head.decision_offsets).argmax(axis=1)
    return HeldOut(rows, outputs, *selection.data.y_and_weights(rows), decisions)


def prediction_figures(held: HeldOut, table: Schema) -> list[Figure]:
    if table.classes:
        return [_confusion(held, table.classes), _calibration(held, table.classes)]
    return [_actual_against_predicted(held, table.target), _residuals(held, table.target)]


def confusion_counts(held: HeldOut, classes: int) -> tuple[Array, Array]:
    """The classes shown, and their rows by prediction. A last column gathers any classes not shown."""
    mistakes = np.bincount(held.y[held.decisions != held.y], minlength=classes)
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MAX_CLASSES])
    indices = np.full(classes, len(shown))
    indices[shown] = range(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1), int)
    np.add.at(counts, (indices[held.y], indices[held.decisions]), 1)
    return shown, counts[:-1, :classes]


class Bin(NamedTuple):
    rows: int
    predicted: float
    observed: float
    interval: tuple[float, float]


def calibration_bins(held: HeldOut) -> list[Bin]:
    """Of the second class's probability if there are two classes, and otherwise of the likeliest one's."""
    p = probabilities(held.outputs)
    label = np.ones(len(p), int) if p.shape[1] == 2 else p.argmax(axis=1)
    probability, is_label = p[np.arange(len(p)), label], held.y == label
    indices = np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    bins = []
    for index in range(CALIBRATION_BINS):
        weights = held.weights * (indices == index)
        if total := weights.sum():
            observed = is_label @ weights / total
            interval = _wilson_interval(observed, total**2 / (weights @ weights))
            rows = int((indices == index).sum())
            bins.append(Bin(rows, probability @ weights / total, observed, interval))
    return bins


def _wilson_interval(p: float, rows: float) -> tuple[float, float]:
    k = 1.96**2 / rows
    margin = abs(k * p * (1 - p) + k**2 / 4) ** 0.5
    return (p + k / 2 - margin) / (1 + k), (p + k / 2 + margin) / (1 + k)


def _confusion(held: HeldOut, classes: tuple[str, ...]) -> Figure:
    shown, counts = confusion_counts(held, len(classes))
    names, are_all_shown = [classes[each] for each in shown], len(shown) == len(classes)
    columns = names if are_all_shown else [*names, "(others)"]
    chart = Chart(category_axis("predicted", columns), category_axis("actual", names, downward=True))
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(1)
    chart.heat(np.ceil(np.sqrt(fractions) * (len(SHADES) - 1)).astype(int), SHADES)  # shows rare mistakes
    for (row, column), count in np.ndenumerate(counts):
        if count or len(names) < 5:
            fraction = fractions[row, column]
            text = f"{count:,} ({fraction:.0%})" if len(names) < 4 else _abbreviate(count)
            tip = f"{pluralize(count, 'row')}, {fraction:.1%} of {names[row]}, predicted as {columns[column]}"
            chart.label(column, row, text, "#ffffff" if fraction > 0.5 else INK, tip)
    caption = f"{np.mean(held.decisions == held.y):.1%} of {pluralize(len(held.y), 'row')} are right."
    caption += " The shade is a cell's share of its row."
    if not are_all_shown:
        caption += f" These are the {len(shown)} of {len(classes):,} classes with the most mistakes."
    return Figure("Confusion matrix", chart, caption)


def _abbreviate(count: int) -> str:
    return str(count) if count < 1000 else f"{count / 1000:.{int(count < 9950)}f}k"


def _calibration(held: HeldOut, classes: tuple[str, ...]) -> Figure:
    subject = f"“{classes[1]}”" if len(classes) == 2 else "the predicted class"
    x = linear_axis(f"probability given to {subject}", 0, 1)
    chart = Chart(x, linear_axis("observed frequency", 0, 1))
    chart.diagonal()
    for each in calibration_bins(held):
        tip = f"{pluralize(each.rows, 'row')}: {each.predicted:.1%} predicted, {each.observed:.1%} observed"
        chart.line([each.predicted] * 2, each.interval, blend(BLUE, "#ffffff", 0.55))
        radius = round(3 + 6 * (each.rows / len(held.y)) ** 0.5, 1)
        chart.points([Point(each.predicted, each.observed, BLUE, tip)], radius)
    caption = "A probability holds where its bar crosses the diagonal. Larger dots stand for more rows."
    legend = [Key("calibrated", GREY, "dashes"), Key("95% interval", blend(BLUE, "#ffffff", 0.55), "line")]
    return Figure("Calibration", chart, caption, legend)


def _actual_against_predicted(held: HeldOut, target: str) -> Figure:
    sample = held.sample()
    y = value_axis(f"actual {target}", np.concatenate([sample.y, sample.outputs[:, 0]]))
    chart = Chart(y._replace(title=f"predicted {target}"), y)
    chart.diagonal()
    chart.points(_row_points(sample, sample.y), 2.4)
    rmse, mae = (float(METRICS[name](held.outputs, held.y, held.weights)) for name in ("rmse", "mae"))
    caption = f"RMSE {format_number(rmse)} and MAE {format_number(mae)} on {pluralize(len(held.y), 'row')}"
    if variance := np.cov(held.y, aweights=held.weights, ddof=0):
        caption += f", with R² = {1 - rmse**2 / variance:.3f}"
    return Figure("Actual against predicted", chart, f"{caption}.")


def _residuals(held: HeldOut, target: str) -> Figure:
    sample = held.sample()
    residuals = sample.y - sample.outputs[:, 0]
    y = value_axis("actual − predicted", np.concatenate([residuals, -residuals]))
    chart = Chart(value_axis(f"predicted {target}", sample.outputs[:, 0]), y)
    chart.level(0)
    chart.points(_row_points(sample, residuals), 2.4)
    low, high = np.quantile(held.y - held.outputs[:, 0], [0.05, 0.95])
    caption = f"Nine in ten lie between {format_number(low, 3)} and {format_number(high, 3)}."
    return Figure("Residuals", chart, caption)


def _row_points(sample: HeldOut, heights: Array) -> list[Point]:
    predicted = sample.outputs[:, 0].tolist()
    pairs = zip(map(format_number, predicted), map(format_number, sample.y.tolist()), strict=True)
    tips = (f"predicted {prediction}, actual {actual}" for prediction, actual in pairs)
    return [Point(x, y, BLUE, tip) for x, y, tip in zip(predicted, heights.tolist(), tips, strict=True)]
