"""Figures of a table with two numeric features: the model over the plane that they span."""

from itertools import pairwise

import numpy as np

from nncore.arrays import Array
from sweeps.data.dataset import Features
from sweeps.evaluate.metrics import probabilities
from sweeps.formatting import format_number
from sweeps.model.build import Selection
from sweeps.model.model import Model
from sweeps.report.html.axes import value_axis
from sweeps.report.html.chart import BLUE, ORANGE, Chart, Figure, Key, Point, blend
from sweeps.report.html.predictions import HeldOut

MORE_COLORS = ("#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a52b3", "#8c564b", "#8a9a1b", "#555f6d")
CLASS_COLORS = (BLUE, ORANGE, *MORE_COLORS)
CONFIDENCE_STEPS, TINTS = (0.7, 0.9), (0.1, 0.2, 0.32)
VIRIDIS = ("#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#fde725")
LEVELS = [blend(first, second, fraction) for first, second in pairwise(VIRIDIS) for fraction in (0.25, 0.75)]
MAX_MULTIPLICATIONS = 5e8  # for predicting, so a larger model gets a coarser grid


def plane_figures(held: HeldOut, selection: Selection) -> list[Figure]:
    table = selection.setup.table
    if len(table.number_names) != 2 or table.category_names or table.text_names:
        return []
    held = held.sample()
    points = selection.data.features.numbers[held.rows]
    known = ~np.isnan(points).any(axis=1)
    if not known.any():
        return []
    held, points, model = (
        HeldOut(*(each[known] for each in held)),
        points[known],
        selection.model(selection.ensemble()),
    )
    x, y = map(value_axis, table.number_names, points.T)
    prediction, errors = (_boundary, _mistakes) if table.classes else (_surface, _residuals)
    return [prediction(Chart(x, y), model, held, points), errors(Chart(x, y), model, held, points)]


def outputs_over(chart: Chart, model: Model) -> Array:
    """At each pixel, (rows from the top, columns, outputs), interpolated from a coarser grid."""
    size = sum(weights.size for weights in model.ensemble.weights)
    side = int(np.clip((MAX_MULTIPLICATIONS / size) ** 0.5, 20, 64))
    grid = np.stack(np.meshgrid(chart.x.spaced(side), chart.y.spaced(side)[::-1]), axis=-1).reshape(-1, 2)
    no_columns = np.empty((len(grid), 0), np.int32)
    outputs = model.ensemble.outputs(Features(grid, no_columns, no_columns.astype(object)))

    def interpolation(pixels: int) -> Array:
        return np.asarray((1 - abs(np.linspace(0, side - 1, pixels)[:, None] - np.arange(side))).clip(0))

    planes = interpolation(chart.height) @ outputs.T.reshape(-1, side, side) @ interpolation(chart.width).T
    return np.asarray(planes.transpose(1, 2, 0))


def _boundary(chart: Chart, model: Model, held: HeldOut, points: Array) -> Figure:
    classes, offsets = model.metadata.table.classes, model.ensemble.head.decision_offsets
    p = probabilities(outputs_over(chart, model) + offsets)
    palette = [blend("#ffffff", color, tint) for color in CLASS_COLORS for tint in TINTS]
    confidence = np.digitize(p.max(axis=-1), CONFIDENCE_STEPS)
    chart.heat(p.argmax(axis=-1) % len(CLASS_COLORS) * len(TINTS) + confidence, palette)
    rows = zip(points, held.y, strict=True)
    chart.points([Point(x, y, _color(label), classes[label]) for (x, y), label in rows], 2.4)
    steps = " and ".join(f"{step:.0%}" for step in CONFIDENCE_STEPS)
    caption = f"Dots are rows, and the background is the prediction. It darkens at a probability of {steps}."
    if len(classes) > len(CLASS_COLORS):
        caption += " Colors repeat, so point at a dot for its class."
    return Figure("Decision boundary", chart, caption, _legend(classes))


def _mistakes(chart: Chart, model: Model, held: HeldOut, points: Array) -> Figure:
    classes, predicted = model.metadata.table.classes, held.decisions
    wrong = predicted != held.y
    chart.points([Point(x, y, "#d5dae1") for x, y in points[~wrong]], 2.4)
    for (x, y), label, guess in zip(points[wrong], held.y[wrong], predicted[wrong], strict=True):
        chart.points([Point(x, y, _color(label), f"{classes[label]} predicted as {classes[guess]}")])
    caption = f"Rows predicted wrongly have their class's color: {wrong.sum():,} of the {len(wrong):,} drawn."
    return Figure("Where the mistakes are", chart, caption, _legend(classes))


def _surface(chart: Chart, model: Model, held: HeldOut, points: Array) -> Figure:
    low, high = np.quantile(held.y, [0.02, 0.98])
    edges = np.linspace(low, high, len(LEVELS) - 1)
    chart.heat(np.digitize(outputs_over(chart, model)[..., 0], edges), LEVELS)
    rows = zip(points, held.y, np.digitize(held.y, edges), strict=True)
    chart.points([Point(x, y, LEVELS[level], format_number(actual)) for (x, y), actual, level in rows], 2.4)
    legend = [
        Key(f"below {format_number(edges[0], 3)}", LEVELS[0], "square"),
        Key(f"from {format_number(edges[len(edges) // 2], 3)}", LEVELS[len(LEVELS) // 2], "square"),
        Key(f"above {format_number(edges[-1], 3)}", LEVELS[-1], "square"),
    ]
    caption = "The background is the prediction, and each dot a row's actual value on the same scale."
    return Figure("Fitted surface", chart, caption, legend)


def _residuals(chart: Chart, model: Model, held: HeldOut, points: Array) -> Figure:
    residuals = held.y - held.outputs[:, 0]
    large = float(np.quantile(abs(residuals), 0.95)) or 1.0
    colors = (blend("#eceff3", ORANGE if each > 0 else BLUE, min(1, abs(each) / large)) for each in residuals)
    chart.points(list(map(Point, *points.T, colors, map(format_number, residuals))))
    miss = f"predicted {format_number(large, 2)} too"
    legend = [Key(f"{miss} high", BLUE), Key(f"{miss} low", ORANGE)]
    caption = "A patch of one color is a shape that the model misses."
    return Figure("Residuals over the plane", chart, caption, legend)


def _legend(classes: tuple[str, ...]) -> list[Key]:
    """Empty once colors repeat, as it would mislead."""
    return list(map(Key, classes, CLASS_COLORS)) if len(classes) <= len(CLASS_COLORS) else []


def _color(label: int) -> str:
    return CLASS_COLORS[label % len(CLASS_COLORS)]
