"""The terminal, set up so that users' text is never read as markup."""

from collections.abc import Iterable, Sequence

from rich.box import SIMPLE_HEAD
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from sweeps.formatting import printable

BLOCKS = "▁▂▃▄▅▆▇█"


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_title(out: Console, name: str, rest: str) -> None:
    out.print(Text.assemble("\n", (printable(name), "bold"), f": {rest}\n"))


def print_warnings(out: Console, warnings: Iterable[str]) -> None:
    for warning in warnings:
        out.print(printable(f"\nWarning: {warning}"), style="yellow")


def sparkline(values: Sequence[float]) -> str:
    low, span = min(values), max(values) - min(values) or 1
    return "".join(BLOCKS[round((value - low) / span * (len(BLOCKS) - 1))] for value in values)


def grid(*headers: str, right: tuple[int, ...] = ()) -> Table:
    """An empty table. `right` holds the indices of the right-aligned columns."""
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), header_style="dim")
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index in right else "left", overflow="fold")
    return table


def labelled(rows: Iterable[tuple[str, RenderableType]]) -> Table:
    """Labels on the left, and text that wraps beside them."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(label, text)
    return table
