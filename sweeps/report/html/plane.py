"""Figures of a table with two numeric features: the model over the plane that they span."""

from itertools import pairwise

import numpy as np

from nncore.arrays import Array
from sweeps.data.dataset import Dataset, Features
from sweeps.evaluate.metrics import probabilities
from sweeps.formatting import format_number
from sweeps.model.ensemble import Ensemble
from sweeps.report.html.axes import value_axis
from sweeps.report.html.chart import BLUE, ORANGE, Chart, Figure, Key, Point, blend
from sweeps.report.html.predictions import HeldOut

CLASS_COLOURS = (
    BLUE,
    ORANGE,
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#7a52b3",
    "#8c564b",
    "#8a9a1b",
    "#555f6d",
)
CONFIDENCE_STEPS, TINTS = (0.7, 0.9), (0.1, 0.2, 0.32)
RAMP = ("#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#fde725")  # viridis
LEVELS = [blend(first, second, share) for first, second in pairwise(RAMP) for share in (0.25, 0.75)]
MULTIPLICATIONS = 5e8  # the most to spend on predicting; a larger model is asked at fewer places


def plane_figures(held: HeldOut, data: Dataset, model: Ensemble) -> list[Figure]:
    table = model.metadata.table
    if len(table.number_names) != 2 or table.category_names:
        return []
    held = held.sample()
    places = data.features.numbers[held.rows]
    known = ~np.isnan(places).any(axis=1)
    if not known.any():
        return []
    held, places = HeldOut(*(each[known] for each in held)), places[known]
    x, y = map(value_axis, table.number_names, places.T)
    if table.classes:
        return [
            _boundary(Chart(x, y), model, held, places),
            _mistakes(Chart(x, y), table.classes, held, places),
        ]
    return [_surface(Chart(x, y), model, held, places), _residuals(Chart(x, y), held, places)]


def outputs_over(chart: Chart, model: Ensemble) -> Array:
    """At each pixel, (rows from the top, columns, outputs), interpolated from a coarser lattice."""
    size = sum(weights.size for weights in model.weights.values())
    side = int(np.clip((MULTIPLICATIONS / size) ** 0.5, 20, 64))
    lattice = np.stack(np.meshgrid(chart.x.spaced(side), chart.y.spaced(side)[::-1]), axis=-1).reshape(-1, 2)
    outputs = model.outputs(Features(lattice, *(np.empty((len(lattice), 0), t) for t in (np.int32, object))))

    def stretch(pixels: int) -> Array:
        return np.asarray((1 - abs(np.linspace(0, side - 1, pixels)[:, None] - np.arange(side))).clip(0))

    planes = stretch(chart.height) @ outputs.T.reshape(-1, side, side) @ stretch(chart.width).T
    return np.asarray(planes.transpose(1, 2, 0))


def _boundary(chart: Chart, model: Ensemble, held: HeldOut, places: Array) -> Figure:
    classes, p = model.metadata.table.classes, probabilities(outputs_over(chart, model))
    palette = [blend("#ffffff", colour, tint) for colour in CLASS_COLOURS for tint in TINTS]
    sureness = np.digitize(p.max(axis=-1), CONFIDENCE_STEPS)
    chart.heat(p.argmax(axis=-1) % len(CLASS_COLOURS) * len(TINTS) + sureness, palette)
    chart.points(
        [Point(x, y, _colour(label), classes[label]) for (x, y), label in zip(places, held.y, strict=True)],
        2.4,
    )
    steps = " and ".join(f"{step:.0%}" for step in CONFIDENCE_STEPS)
    caption = f"Dots are rows, and the ground is the prediction. It darkens at a probability of {steps}."
    if len(classes) > len(CLASS_COLOURS):
        caption += " Colours repeat, so point at a dot for its class."
    return Figure("Decision boundary", chart, caption, _legend(classes))


def _mistakes(chart: Chart, classes: tuple[str, ...], held: HeldOut, places: Array) -> Figure:
    predicted = probabilities(held.outputs).argmax(axis=1)
    wrong = predicted != held.y
    chart.points([Point(x, y, "#d5dae1") for x, y in places[~wrong]], 2.4)
    chart.points(
        [
            Point(x, y, _colour(label), f"{classes[label]} predicted as {classes[guess]}")
            for (x, y), label, guess in zip(places[wrong], held.y[wrong], predicted[wrong], strict=True)
        ]
    )
    caption = (
        f"Rows predicted wrongly have their class's colour: {wrong.sum():,} of the {len(wrong):,} drawn."
    )
    return Figure("Where the mistakes are", chart, caption, _legend(classes))


def _surface(chart: Chart, model: Ensemble, held: HeldOut, places: Array) -> Figure:
    low, high = np.quantile(held.y, [0.02, 0.98])
    edges = np.linspace(low, high, len(LEVELS) - 1)
    chart.heat(np.digitize(outputs_over(chart, model)[..., 0], edges), LEVELS)
    rows = zip(places, held.y, np.digitize(held.y, edges), strict=True)
    chart.points([Point(x, y, LEVELS[level], format_number(actual)) for (x, y), actual, level in rows], 2.4)
    legend = [
        Key(f"below {format_number(edges[0], 3)}", LEVELS[0], "square"),
        Key(f"from {format_number(edges[len(edges) // 2], 3)}", LEVELS[len(LEVELS) // 2], "square"),
        Key(f"above {format_number(edges[-1], 3)}", LEVELS[-1], "square"),
    ]
    caption = (
        "The ground is the final model's prediction, and each dot a row's actual value on the same scale."
    )
    return Figure("Fitted surface", chart, caption, legend)


def _residuals(chart: Chart, held: HeldOut, places: Array) -> Figure:
    residuals = held.y - held.outputs[:, 0]
    large = float(np.quantile(abs(residuals), 0.95)) or 1.0
    chart.points(
        [
            Point(
                x,
                y,
                blend("#eceff3", ORANGE if each > 0 else BLUE, min(1, abs(each) / large)),
                format_number(each),
            )
            for (x, y), each in zip(places, residuals, strict=True)
        ]
    )
    legend = [
        Key(f"predicted {format_number(large, 2)} too {way}", colour)
        for way, colour in (("high", BLUE), ("low", ORANGE))
    ]
    return Figure(
        "Residuals over the plane", chart, "A patch of one colour is a shape that the model misses.", legend
    )


def _legend(classes: tuple[str, ...]) -> list[Key]:
    """None once colours repeat, as it would mislead."""
    return list(map(Key, classes, CLASS_COLOURS)) if len(classes) <= len(CLASS_COLOURS) else []


def _colour(label: int) -> str:
    return CLASS_COLOURS[label % len(CLASS_COLOURS)]
