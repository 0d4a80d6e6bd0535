"""Figures of a classifier's cut-offs, and of a regression's intervals."""

import numpy as np

from sweeps.analysis.training import Training
from sweeps.data.dataset import subsample
from sweeps.formatting import format_number, pluralize
from sweeps.model.cutoffs import THRESHOLDS, Costs
from sweeps.model.model import Model
from sweeps.model.predictions import Options, Predictions
from sweeps.report.html.figures import (
    BLUE,
    GREY,
    ORANGE,
    Figure,
    Json,
    Key,
    axes,
    axis,
    guide,
    line,
    plain,
    points,
)

MISS_COSTS = 1, 3, 10, 30
MIN_FLAGGED = 5  # rows, for a precision
LEVEL, MIN_ROWS, MAX_ROWS, DRAWN_ROWS = 0.9, 50, 5000, 80


def cutoff_table(model: Model) -> dict[int, Json]:
    labels = np.array(model.metadata.table.classes)
    return {
        cost: Predictions(model, labels, Options(cost=Costs(cost, 1))).cutoff() or {} for cost in MISS_COSTS
    }


def cutoff_figures(model: Model) -> list[Figure]:
    caught, false_alarms = model.statistics.cutoff_counts[model.positive]
    is_drawn = (THRESHOLDS.round(2) == THRESHOLDS) & (caught + false_alarms >= MIN_FLAGGED)
    if model.ensemble.n_classes != 2 or not caught[0] or not is_drawn.any():
        return []
    x, hits, flagged = THRESHOLDS[is_drawn], caught[is_drawn], (caught + false_alarms)[is_drawn]
    recall, precision = hits / caught[0], hits / flagged
    tips = [
        f"cut-off {cutoff:g}\nrecall {r:.1%}, precision {p:.1%}"
        for cutoff, r, p in zip(x, recall, precision, strict=True)
    ]
    layout = axes(axis("cut-off", range=[0, 1]), axis(tickformat="~%", range=[0, 1.03]))
    legend = [
        Key("recall: the share of such rows that is caught", BLUE, "line"),
        Key("precision: the share of flags that is right", ORANGE, "line"),
    ]
    return [
        Figure(
            "What each cut-off does",
            [line(x, recall, BLUE, tips), line(x, precision, ORANGE, tips)],
            layout,
            "",
            legend,
        )
    ]


def interval_figures(model: Model, training: Training) -> list[Figure]:
    """On test rows if there are enough, as the intervals were fitted to the others."""
    data, intervals = training.data, model.statistics.intervals
    is_test = len(data.test) >= MIN_ROWS
    rows = subsample(data.test if is_test else training.dev_rows, MAX_ROWS)
    if not intervals or min(len(rows), len(intervals.errors)) < MIN_ROWS:
        return []
    features, y = data.features.take(rows), data.y[rows]
    predictions = (
        model.ensemble.outputs(features)
        if is_test and training.setup.has_test_table
        else training.held_out[rows]
    )[:, 0]
    low, high = np.clip(intervals.around(features, predictions, LEVEL), *model.ensemble.head.bounds)
    is_inside, widths = (low <= y) & (y <= high), high - low
    parts = np.array_split(np.argsort(widths, kind="stable"), int(np.clip(len(rows) // 100, 2, 5)))
    coverage, mean_widths = ([values[part].mean() for part in parts] for values in (is_inside, widths))
    tips = [
        f"{pluralize(len(part), 'row')}, {format_number(width, 3)} wide\n{share:.1%} covered"
        for part, width, share in zip(parts, mean_widths, coverage, strict=True)
    ]
    noise = {
        "array": [1.96 * (LEVEL * (1 - LEVEL) / len(part)) ** 0.5 for part in parts],
        "color": GREY,
        "thickness": 1.2,
    }
    traces = [
        guide([0, 1.1 * mean_widths[-1]], [LEVEL] * 2),
        points(mean_widths, coverage, tips, size=9) | {"error_y": noise},
    ]
    layout = axes(
        axis("width of the interval"),
        axis("covered", tickformat="~%", range=[min(0.7, min(coverage) - 0.05), 1.01]),
    )
    caption = (
        f"90% intervals hold {is_inside.mean():.1%} of {len(rows):,} {'test' if is_test else 'dev'} rows, "
        f"and are {format_number(widths.mean(), 3)} wide on average. Each dot is a group of rows."
    )

    drawn = subsample(np.arange(len(rows)), DRAWN_ROWS)
    drawn, ranks = drawn[np.argsort(predictions[drawn])], np.arange(min(len(rows), DRAWN_ROWS))
    tips = [
        f"actual {format_number(y[k])}\ninterval {format_number(low[k])} to {format_number(high[k])}"
        for k in drawn
    ]
    bars = {
        "type": "bar",
        "x": plain(ranks),
        "base": plain(low[drawn]),
        "y": plain(widths[drawn]),
        "hoverinfo": "skip",
    }
    examples = [
        bars | {"marker": {"color": BLUE, "opacity": 0.3}},
        points(ranks, y[drawn], tips, np.where(is_inside[drawn], BLUE, ORANGE).tolist(), 5),
    ]
    legend = [Key("actual value, inside its interval", BLUE), Key("outside", ORANGE)]
    x = axis("rows, from low predictions to high", showticklabels=False, showgrid=False)
    return [
        Figure("Coverage", traces, layout, caption),
        Figure("Some rows' intervals", examples, axes(x, axis()), "", legend),
    ]
