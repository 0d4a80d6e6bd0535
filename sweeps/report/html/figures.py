"""Figures in plotly.js's JSON. page.js draws them, and page.css colours their text and grid."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from rich.console import Console
from rich.text import Text

Json = dict[str, Any]

BLUE, ORANGE, GREEN, GREY = "#2a86c7", "#e2711d", "#1aa37a", "#8a94a3"
HEIGHT = 250  # pixels
LABEL_CELLS, LINE_HEIGHT, BAR_HEIGHT = 36, 16, 12  # a line of this many letters fits on a phone
NUMBERS = ",~r"  # d3's format for ticks: 0.001 and 20,000


class Key(NamedTuple):
    """An entry of a legend, which is HTML so that it can wrap."""

    text: str
    color: str
    shape: str = "dot"


class Figure(NamedTuple):
    title: str
    traces: list[Json]
    layout: Json
    caption: str = ""
    legend: Sequence[Key] = ()


def axes(x: Json, y: Json, height: int = HEIGHT, **layout: Any) -> Json:
    return {"xaxis": x, "yaxis": y, "height": height, **layout}


def axis(title: str = "", *, log: bool = False, **settings: Any) -> Json:
    """`title` is a few words of ours. Users' names go in a figure's title, where they can wrap."""
    kind = {"type": "log", "nticks": 6} if log else {"type": "linear", "nticks": 7}
    return kind | {"title": {"text": title, "standoff": 8}, "tickformat": NUMBERS} | settings


def points(
    x: ArrayLike, y: ArrayLike, tips: Sequence[str], color: Any = BLUE, size: Any = 6, **marker: Any
) -> Json:
    marker |= {"color": color, "size": size, "opacity": 0.8}
    return {"type": "scatter", "mode": "markers", "x": plain(x), "y": plain(y), "marker": marker} | hover(
        tips
    )


def line(x: ArrayLike, y: ArrayLike, color: str = BLUE, tips: Sequence[str] = (), **style: Any) -> Json:
    trace = {"type": "scatter", "mode": "lines", "x": plain(x), "y": plain(y)}
    return (
        trace
        | {"line": {"color": color, "width": 2} | style}
        | (hover(tips) if tips else {"hoverinfo": "skip"})
    )


def guide(x: ArrayLike, y: ArrayLike, color: str = GREY) -> Json:
    return line(x, y, color, dash="dash", width=1.2)


def labelled_bars(
    title: str,
    labels: Sequence[str],
    values: Sequence[float],
    tips: Sequence[str],
    x: Json,
    margins: Sequence[float] = (),
) -> Figure:
    """Each label stands above its bar, on as many lines as it needs."""
    wrapped = [wrap(label) for label in labels]
    bottoms = np.cumsum([LINE_HEIGHT * (1 + each.count("<br>")) + BAR_HEIGHT + 8 for each in wrapped])
    bars: Json = {"type": "bar", "orientation": "h", "width": BAR_HEIGHT, "marker": {"color": BLUE}}
    bars |= {"x": plain(values), "y": plain(bottoms - BAR_HEIGHT / 2 - 4)} | hover(tips)
    if margins:
        bars["error_x"] = {"array": plain(margins), "color": GREY, "thickness": 1.5, "width": 3}
    place = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "bottom", "align": "left", "borderpad": 0}
    notes = [
        place | {"text": text, "y": int(bottom) - BAR_HEIGHT - 4, "showarrow": False}
        for text, bottom in zip(wrapped, bottoms, strict=True)
    ]
    y, total = {"visible": False, "range": [int(bottoms[-1]), -4]}, int(bottoms[-1]) + 4
    margin = {"l": 14, "r": 24, "t": 0, "b": 46, "autoexpand": False}
    return Figure(title, [bars], axes(x, y, total + 46, annotations=notes, margin=margin, hovermode="y"))


def hover(tips: Sequence[str]) -> Json:
    return {"hoverinfo": "text", "hovertext": [wrap(tip) for tip in tips]}


def wrap(text: str) -> str:
    """Text for plotly, which would read tags and formulas in it, in lines that fit."""
    lines = text.split("\n")
    if not text.isascii() or max(map(len, lines)) > LABEL_CELLS:
        lines = [line.plain.rstrip() for line in Text(text).wrap(_CONSOLE, LABEL_CELLS, overflow="fold")]
    return "<br>".join(escape(line, quote=False).replace("$", "&#36;") for line in lines)


def plain(values: ArrayLike) -> list[Any]:
    """For JSON: numbers to seven digits, and None where there is none."""
    items = np.asarray(values).tolist()
    return [
        (float(f"{each:.7g}") if np.isfinite(each) else None) if isinstance(each, float) else each
        for each in items
    ]


_CONSOLE = Console()
