"""Charts as inline SVG. A plotting library would take longer to import than the page takes to make."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import pairwise
from math import ceil
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nncore.arrays import Array
from sweeps.report.html.axes import Axis

INK, GREY, BLUE, ORANGE = "#1c2430", "#8792a2", "#0072b2", "#d55e00"
LARGE, SMALL = (460, 310), (310, 220)
LETTER, LINE = 6.8, 13  # the room that text needs, in pixels
LONGEST_TICK = 20  # letters

Shape = Literal["dot", "ring", "cross", "line", "dashes", "square"]


class Point(NamedTuple):
    x: float
    y: float
    color: str
    tip: str = ""
    shape: Shape = "dot"


class Key(NamedTuple):
    """An entry of a legend."""

    text: str
    color: str
    shape: Shape = "dot"


class Chart:
    """Marks are given in the axes' units, and drawn in the order given. All text is escaped here."""

    def __init__(self, x: Axis, y: Axis, size: tuple[int, int] = LARGE) -> None:
        self.x, self.y, self.size = x, y, size
        self._left = round(min(_longest(y), LONGEST_TICK) * LETTER) + (28 if y.title else 12)
        self.width = size[0] - self._left - 14
        room = np.diff(x.share(list(x.ticks))).min(initial=1) * self.width
        self._slanted = _longest(x) * LETTER > room
        self._below = round(min(_longest(x), LONGEST_TICK // 2) * LETTER * 0.7) if self._slanted else 0
        self.height = size[1] - 50 - self._below
        self._marks: list[str] = []

    def points(self, points: Sequence[Point], radius: float = 3.6) -> None:
        """A point that is off the chart becomes an arrowhead at the edge."""
        xs, ys = self._pixels([point.x for point in points], [point.y for point in points])
        for point, far_x, far_y in zip(points, xs.tolist(), ys.tolist(), strict=True):
            x, y = min(max(far_x, 0), self.width), min(max(far_y, 0), self.height)
            if point.shape == "cross":
                tag, form = "path", f'd="M{x - 3:.1f} {y - 3:.1f}l6 6m0-6l-6 6"'
            elif (x, y) != (far_x, far_y):
                turn = 0 if far_y < 0 else 180 if far_y > y else 90 if far_x > x else 270
                tag, form = "path", f'd="M0-4l4 7h-8z" transform="translate({x:.1f} {y:.1f})rotate({turn})"'
            else:
                tag, form = "circle", f'cx="{x:.1f}" cy="{y:.1f}" r="{radius:g}"'
            self._marks.append(
                f'<{tag} class="{point.shape}" color="{point.color}" {form}>{_tip(point.tip)}</{tag}>'
            )

    def line(self, xs: ArrayLike, ys: ArrayLike, color: str, shape: Shape = "line") -> None:
        corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(*self._pixels(xs, ys), strict=True))
        self._marks.append(  # an inner <svg> clips what leaves the frame
            f'<svg width="{self.width}" height="{self.height}">'
            f'<polyline class="{shape}" color="{color}" points="{corners}"/></svg>'
        )

    def level(self, y: float, color: str = GREY) -> None:
        self.line([self.x.low, self.x.high], [y, y], color, "dashes")

    def diagonal(self) -> None:
        """Where y = x, which is a curve if one axis alone is logarithmic."""
        values = self.x.spaced(2 if self.x.is_log == self.y.is_log else 40)
        self.line(values, values, GREY, "dashes")

    def bars(self, lengths: Sequence[float], color: str) -> None:
        """One bar from zero for each category of the y axis."""
        ends, middles = self._pixels(lengths, range(len(lengths)))
        start, half = float(self.x.share(0)) * self.width, min(9, 0.35 * self.height / len(lengths))
        self._marks += [
            f'<path fill="{color}" d="M{start:.1f} {y - half:.1f}H{end:.1f}v{2 * half:.1f}H{start:.1f}z"/>'
            for end, y in zip(ends, middles, strict=True)
        ]

    def heat(self, cells: Array, palette: Sequence[str]) -> None:
        """Fills the frame. `cells` is (rows from the top, columns), and holds places in the palette."""
        runs: dict[int, list[str]] = {}
        for y, row in enumerate(cells):
            for start, end in pairwise([0, *(np.flatnonzero(np.diff(row)) + 1).tolist(), len(row)]):
                runs.setdefault(row[start], []).append(f"M{start} {y}H{end}v1H{start}z")
        paths = "".join(
            f'<path fill="{palette[place]}" d="{"".join(each)}"/>' for place, each in runs.items()
        )
        stretch = f"scale({self.width / cells.shape[1]:.4f} {self.height / cells.shape[0]:.4f})"
        self._marks.append(f'<g shape-rendering="crispEdges" transform="{stretch}">{paths}</g>')

    def label(self, x: float, y: float, text: str, color: str = INK, tip: str = "") -> None:
        left, top = self._pixels(x, y)
        self._marks.append(_text(float(left), float(top), text, f'fill="{color}"', tip=tip))

    def svg(self, description: str) -> str:
        width, height = self.size
        return (
            f'<svg class="chart" viewBox="{-self._left} -8 {width} {height}" role="img" '
            f'aria-label="{escape(description)}">{"".join([*self._frame(), *self._marks])}</svg>'
        )

    def _pixels(self, xs: ArrayLike, ys: ArrayLike) -> tuple[Array, Array]:
        across, up = self.x.share(xs).clip(-99, 99), self.y.share(ys).clip(-99, 99)
        return across * self.width, (1 - up) * self.height

    def _frame(self) -> Iterable[str]:
        xs, ys = self._pixels(list(self.x.ticks), list(self.y.ticks))
        for x, text in _thinned(xs, self.x, self.width):
            yield f'<path class="grid" d="M{x:.1f} 0v{self.height}"/>'
            if self._slanted:
                slant = f'class="end" transform="rotate(-45 {x:.1f} {self.height + 8})"'
                yield _text(x, self.height + 8, text, slant, most=LONGEST_TICK // 2 + 1)
            else:
                yield _text(x, self.height + 13, text)
        for y, text in _thinned(ys, self.y, self.height):
            yield f'<path class="grid" d="M0 {y:.1f}h{self.width}"/>'
            yield _text(-7, y, text, 'class="end"', most=LONGEST_TICK)
        yield f'<path class="frame" d="M0 0v{self.height}h{self.width}"/>'
        yield _text(
            self.width / 2, self.height + self._below + 32, self.x.title, most=int(self.width / LETTER)
        )
        upright = 'transform="rotate(-90)"'
        yield _text(-self.height / 2, 8 - self._left, self.y.title, upright, most=int(self.height / LETTER))


class Figure(NamedTuple):
    title: str
    chart: Chart
    caption: str = ""
    legend: Sequence[Key] = ()


def blend(first: str, second: str, share: float) -> str:
    """The color that lies a share of the way from the first to the second."""
    channels = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(start + share * (end - start)) for start, end in channels).hex()


def _longest(axis: Axis) -> int:
    return max(map(len, axis.ticks.values()), default=0)


def _thinned(pixels: Array, axis: Axis, length: int) -> list[tuple[float, str]]:
    """As many of the ticks as there is room for."""
    return list(zip(pixels, axis.ticks.values(), strict=True))[:: ceil(len(pixels) * LINE / length) or 1]


def _text(x: float, y: float, text: str, attributes: str = "", *, most: int = 80, tip: str = "") -> str:
    if len(text) > most:  # long names often differ only at the end
        text, tip = f"{text[: most // 2]}…{text[1 - ceil(most / 2) :]}", text
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}{_tip(tip)}</text>'


def _tip(text: str) -> str:
    return f"<title>{escape(text)}</title>" if text else ""
