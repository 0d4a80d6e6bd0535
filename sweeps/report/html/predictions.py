"""Figures of the model's out-of-fold predictions."""

from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from nncore.arrays import Array
from sweeps.data.dataset import Rows, subsample
from sweeps.evaluate.metrics import probabilities
from sweeps.formatting import format_number, pluralize
from sweeps.model.model import Model
from sweeps.report.html.figures import GREY, Figure, Json, Key, axes, axis, guide, plain, points, wrap

MAX_CLASSES, MAX_CLASSES_WITH_COUNTS = 20, 8
MAX_LABEL_CELLS = 26  # of all classes' labels side by side; longer ones are numbered
MAX_POINTS = 1000
CALIBRATION_BINS = 10
SHADES = [[0, "rgba(42, 134, 199, 0)"], [1, "rgba(42, 134, 199, 0.75)"]]


class HeldOut(NamedTuple):
    """Dev rows, each with the output of a model that did not learn from it."""

    rows: Rows
    outputs: Array
    y: Array
    weights: Array
    decisions: Array  # the class that the model's decision rule picks

    def sample(self) -> HeldOut:
        indices = subsample(np.arange(len(self.rows)), MAX_POINTS)
        return HeldOut(*(each[indices] for each in self))


def prediction_figures(held: HeldOut, model: Model) -> list[Figure]:
    if classes := model.metadata.table.classes:
        return [_confusion(held, classes), _calibration(held, classes, model.positive)]
    return _regression_figures(held)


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


def calibration_bins(held: HeldOut, positive: int) -> list[Bin]:
    """Of the positive class's probability if there are two classes, and otherwise of the likeliest one's."""
    p = probabilities(held.outputs)
    label = np.full(len(p), positive) if p.shape[1] == 2 else p.argmax(axis=1)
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
    names = [classes[each] for each in shown] + ["the other classes"] * (len(shown) < len(classes))
    shares, count = counts / counts.sum(axis=1, keepdims=True).clip(1), len(names)
    are_short = count * (1 + max(map(cell_len, names))) <= MAX_LABEL_CELLS + count * (
        count > MAX_CLASSES_WITH_COUNTS
    )
    ticks = list(map(wrap, names)) if are_short else [str(number) for number in range(1, count + 1)]
    tips = [
        [
            wrap(f"{pluralize(rows, 'row')} ({share:.1%}) of {actual}\npredicted as {name}")
            for name, rows, share in zip(names, row, own, strict=True)
        ]
        for actual, row, own in zip(names, counts.tolist(), shares, strict=False)
    ]
    cells: Json = {
        "type": "heatmap",
        "z": list(map(plain, np.sqrt(shares))),
        "hoverinfo": "text",
        "hovertext": tips,
    }
    cells |= {"colorscale": SHADES, "zmin": 0, "zmax": 1, "showscale": False, "xgap": 1, "ygap": 1}
    if count <= MAX_CLASSES_WITH_COUNTS:
        cells |= {
            "text": [list(map(_abbreviate, row)) for row in counts.tolist()],
            "texttemplate": "%{text}",
            "textfont": {"size": 12},
        }
    grid: Json = {
        "tickvals": list(range(count)),
        "ticktext": ticks,
        "showgrid": False,
        "tickangle": 0,
        "tickfont": {"size": 9 if count > 12 else 12},
    }
    layout = axes(
        axis("predicted", **grid), axis("actual", autorange="reversed", **grid), max(250, 60 + 16 * count)
    )
    caption = "Right predictions lie on the diagonal. The shade is a cell's share of its row."
    if len(shown) < len(classes):
        caption += f" These are the {len(shown)} of {len(classes):,} classes with the most mistakes."
    legend = (
        []
        if are_short
        else [Key(f"{tick}: {name}", "", "none") for tick, name in zip(ticks, names, strict=True)]
    )
    return Figure("Confusion matrix", [cells], layout, caption, legend)


def _abbreviate(count: int) -> str:
    return str(count) if count < 1000 else f"{count / 1000:.{int(count < 9950)}f}k"


def _calibration(held: HeldOut, classes: tuple[str, ...], positive: int) -> Figure:
    bins = calibration_bins(held, positive)
    rows, predicted, observed, intervals = map(np.array, zip(*bins, strict=True))
    tips = [
        f"{pluralize(each.rows, 'row')}\n{each.predicted:.1%} predicted, {each.observed:.1%} observed"
        for each in bins
    ]
    errors = {"array": plain(intervals[:, 1] - observed), "arrayminus": plain(observed - intervals[:, 0])}
    dots = points(predicted, observed, tips, size=plain(6 + 12 * np.sqrt(rows / rows.sum())))
    dots["error_y"] = errors | {"color": GREY, "thickness": 1.2, "width": 0}
    shares: Json = {"tickformat": "~%", "range": [-0.03, 1.03]}
    layout = axes(axis("predicted probability", **shares), axis("how often it was true", **shares))
    subject = f"“{classes[positive]}”" if len(classes) == 2 else "the predicted class"
    caption = f"The probabilities of {subject} can be trusted where a dot's 95% interval meets the diagonal."
    return Figure("Calibration", [guide([0, 1], [0, 1]), dots], layout, caption)


def _regression_figures(held: HeldOut) -> list[Figure]:
    sample = held.sample()
    predicted, actual = sample.outputs[:, 0], sample.y
    tips = [
        f"predicted {format_number(p)}\nactual {format_number(a)}"
        for p, a in zip(predicted, actual, strict=True)
    ]
    ends, x = [predicted.min(), predicted.max()], axis("predicted", nticks=5)
    low, high = (format_number(each, 3) for each in np.quantile(held.y - held.outputs[:, 0], [0.05, 0.95]))
    return [
        Figure(
            "Actual against predicted",
            [points(predicted, actual, tips, size=4), guide(ends, ends)],
            axes(x, axis("actual")),
            f"Each dot is one of {pluralize(len(actual), 'row')}. Right predictions lie on the dashed line.",
        ),
        Figure(
            "Residuals",
            [points(predicted, actual - predicted, tips, size=4), guide(ends, [0, 0])],
            axes(x, axis("actual − predicted")),
            f"Nine in ten lie between {low} and {high}.",
        ),
    ]
