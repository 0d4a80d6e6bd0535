"""Figures of a table with two numeric features: the model over the plane that they span."""

import numpy as np

from nncore.arrays import Array
from sweeps.data.dataset import Dataset
from sweeps.evaluate.metrics import probabilities
from sweeps.formatting import format_number
from sweeps.model.model import Model
from sweeps.report.html.figures import BLUE, GREEN, ORANGE, Figure, Json, Key, axes, axis, plain, points
from sweeps.report.html.predictions import HeldOut

CLASS_COLORS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e6b800", "#56b4e9", "#7a52b3", "#8c564b")
SECONDS, MIN_SIDE, MAX_SIDE = 0.05, 20, 70  # for predicting the grid, so a larger model gets a coarser one
HEIGHT = 340


def plane_figures(held: HeldOut, model: Model, data: Dataset) -> list[Figure]:
    table, held = model.metadata.table, held.sample()
    if [each.number_names for each in table.used_columns] != [(name,) for name in model.columns.names]:
        return []
    xy = data.features.numbers[held.rows]
    known = ~np.isnan(xy).any(axis=1)
    if xy.shape[1] != 2 or len(table.classes) > len(CLASS_COLORS) or not known.any():
        return []
    xy, y, (x_name, y_name) = xy[known], held.y[known], table.number_names
    xs, ys, outputs = outputs_over(model, xy.min(axis=0), xy.max(axis=0))
    grid = {"type": "contour", "x": plain(xs), "y": plain(ys), "showscale": False, "hoverinfo": "skip"}
    layout = axes(
        axis(range=plain(xs[[0, -1]]), showgrid=False), axis(range=plain(ys[[0, -1]]), showgrid=False), HEIGHT
    )
    where = (
        f"Across is “{x_name}”, and upwards “{y_name}”. Dots are rows, and the background is the prediction."
    )
    if table.classes:
        scores = probabilities(outputs + model.ensemble.head.decision_offsets)
        regions = [grid | _region(scores, label) for label in range(len(table.classes))]
        tips = [
            f"{table.classes[a]}\npredicted as {table.classes[p]}"
            for a, p in zip(y, held.decisions[known], strict=True)
        ]
        dots = points(xy[:, 0], xy[:, 1], tips, [CLASS_COLORS[label] for label in y], 5)
        return [
            Figure(
                "Decision boundary",
                [*regions, dots],
                layout,
                where,
                list(map(Key, table.classes, CLASS_COLORS, strict=False)),
            )
        ]
    low, high = np.quantile(y, [0.02, 0.98]).tolist()
    surface = {"z": list(map(plain, outputs[..., 0])), "zmin": low, "zmax": high, "colorscale": "Viridis"}
    surface |= {"showscale": True, "colorbar": {"thickness": 10, "outlinewidth": 0}, "line": {"width": 0}}
    tips = [
        f"actual {format_number(a)}\npredicted {format_number(p)}"
        for a, p in zip(y, held.outputs[known, 0], strict=True)
    ]
    marker = {"cmin": low, "cmax": high, "colorscale": "Viridis", "line": {"color": "#fff", "width": 0.5}}
    dots = points(xy[:, 0], xy[:, 1], tips, plain(y), 5, **marker)
    return [Figure("Fitted surface", [grid | surface, dots], layout, where)]


def outputs_over(model: Model, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """A grid's xs and ys, and the outputs there: (ys, xs, outputs)."""
    side = int(np.clip((SECONDS / model.ensemble.row_seconds()) ** 0.5, MIN_SIDE, MAX_SIDE))
    margin = 0.03 * np.where(high > low, high - low, 1)
    xs, ys = np.linspace(low - margin, high + margin, side).T
    grid = model.columns.features(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2))
    return xs, ys, model.ensemble.outputs(grid).reshape(side, side, -1)


def _region(scores: Array, label: int) -> Json:
    """Where this class leads. A constraint's contour shades the side on which it does not hold."""
    lead = scores[..., label] - np.delete(scores, label, axis=-1).max(axis=-1)
    color = CLASS_COLORS[label]
    contours = {"type": "constraint", "operation": "<", "value": 0}
    return {
        "z": lead.round(3).tolist(),
        "contours": contours,
        "fillcolor": f"rgba({', '.join(map(str, bytes.fromhex(color[1:])))}, 0.2)",
        "line": {"width": 0},
    }
