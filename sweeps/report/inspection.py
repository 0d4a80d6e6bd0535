"""How a table was read, in the terminal."""

from collections import Counter
from typing import Any

from sweeps.formatting import format_number, pluralize, printable
from sweeps.report.console import console, grid

LISTED = 4


def brief(profile: dict[str, Any]) -> list[str]:
    kinds = Counter(column["kind"] for column in profile["columns"] if column["name"] != profile["target"])
    used = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if kind != "ignored")
    task = (
        f"{profile['task']} ({pluralize(len(profile['classes']), 'class')})"
        if profile.get("classes")
        else profile["task"]
    )
    lines = [f"{pluralize(profile['rows'], 'row')}. Target {profile['target']!r}: {task}. Columns: {used}."]
    if left_out := [
        f"{each['name']!r} ({each['why']})" for each in profile["columns"] if each["kind"] == "ignored"
    ]:
        lines.append(f"Left out: {_some(left_out)}.")
    if profile["rows_without_target"]:
        lines.append(f"Left out: {pluralize(profile['rows_without_target'], 'row')} without a target.")
    if profile["duplicate_rows"]:
        lines.append(f"{pluralize(profile['duplicate_rows'], 'duplicate row')}.")
    return lines


def print_profile(profile: dict[str, Any]) -> None:
    out, table = console(), grid("column", "kind", "missing", "holds", right=(2,))
    for column in profile["columns"]:
        missing = f"{column['missing']:,}" if column.get("missing") else ""
        style = "dim" if column["kind"] == "ignored" else ""
        table.add_row(
            printable(column["name"]), column["kind"], missing, printable(_holds(column)), style=style
        )
    out.print(table, "")
    for line in brief(profile):
        out.print(printable(line))
    if profile.get("classes"):
        out.print(printable(f"Classes: {_counts(profile['classes'])}."))
    for warning in profile["warnings"]:
        out.print(printable(f"Warning: {warning}"), style="yellow")


def _holds(column: dict[str, Any]) -> str:
    if column["kind"] == "category":
        return _counts(column["levels"], column.get("distinct"))
    if column["kind"] == "text":
        return f"such as {column['example']!r}"
    if column["kind"] == "number":
        return f"mean {format_number(column['mean'])}"
    return str(column.get("why") or f"{column.get('first')} to {column.get('last')}")


def _counts(counts: dict[str, int], total: int | None = None) -> str:
    return _some([f"{label} ({count:,})" for label, count in Counter(counts).most_common()], total)


def _some(items: list[str], total: int | None = None) -> str:
    more = (total or len(items)) - LISTED
    return ", ".join(items[:LISTED]) + (f" and {more:,} more" if more > 0 else "")
