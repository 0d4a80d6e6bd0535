"""How a table was read, in the terminal."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from sweeps.errors import option
from sweeps.formatting import format_number, join_words, pluralize, printable
from sweeps.report.console import console, grid

LISTED = 4
ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
TIME_UNITS = {
    0.001: "milliseconds",
    1: "seconds",
    60: "minutes",
    3600: "hours",
    86_400: "days",
    604_800: "weeks",
}


def brief(profile: dict[str, Any]) -> list[str]:
    kinds = Counter(column["kind"] for column in profile["columns"] if column["name"] != profile["target"])
    used = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if kind != "ignored")
    task = profile["task"] + (f" ({len(profile['classes'])} classes)" if profile["classes"] else "")
    lines = [f"{pluralize(profile['rows'], 'row')}. Target {profile['target']!r}: {task}. Columns: {used}."]
    if left_out := [
        f"{each['name']!r} ({each['why']})" for each in profile["columns"] if each["kind"] == "ignored"
    ]:
        lines.append(f"Left out: {_some(left_out)}.")
    if profile["rows_without_target"]:
        lines.append(f"Left out: {pluralize(profile['rows_without_target'], 'row')} without a target.")
    together = [f"the rows of each {profile['found_group']!r}"] if profile["found_group"] else []
    together += [f"copies of a row ({profile['copies']:,})"] if profile["copies"] else []
    if together:
        lines.append(
            f"Every split keeps together {join_words(together)}. To undo, set {option('group', False)}."
        )
    elif profile["duplicate_rows"]:
        lines.append(f"{pluralize(profile['duplicate_rows'], 'duplicate row')}, split like any others.")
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
    for line in _describe_reading(profile):
        out.print(printable(line))
    for line in brief(profile):
        out.print(printable(line))
    if profile.get("classes"):
        out.print(printable(f"Classes: {_counts(profile['classes'])}."))
    for warning in profile["warnings"]:
        out.print(printable(f"Warning: {warning}"), style="yellow")


def _describe_reading(profile: dict[str, Any]) -> Iterator[str]:
    """A line for the file, and one for each decision about cells, with the columns that it applies to."""
    file, columns = profile["reading"]["file"], profile["reading"]["columns"]
    facts: list[Any] = [
        "sheet" in file and f"sheet {file['sheet']!r}",
        "encoding" in file and f"{ENCODINGS.get(file['encoding'], file['encoding'])} text",
        "separator" in file and f"separated by {file['separator']!r}",
        file.get("quotes") is False and "with quotes as ordinary characters",
        not file["header"] and "without a header",
    ]
    if any(facts):
        yield f"Read as {', '.join(filter(None, facts))}."
    names: dict[str, list[str]] = {}
    for name, settings in columns.items():
        for decision in filter(None, _decisions(settings)):
            names.setdefault(str(decision), []).append(repr(name))
    for decision, listed in names.items():
        yield f"{_some(listed)}: {decision}."


def _decisions(settings: dict[str, Any]) -> Iterator[object]:
    """Phrases for a column's settings, and false values for those that are not set."""
    get = settings.get
    yield get("decimal") == "," and "the comma marks decimals"
    yield get("unit") and f"numbers in {get('unit')}"
    yield "B" in dict(get("suffixes", ())) and "any k, M or B means thousands, millions or billions"
    yield get("max_percent") and "percentages, so 12% is 0.12" + (", and so is 12" if get("scale") else "")
    if seconds := get("seconds"):
        yield f"durations, in {TIME_UNITS.get(seconds, 'months' if seconds < 3e6 else 'years')}"
    yield get("bounds") == "flag" and "a bound like <5 or >90 is that number, marked as a bound"
    yield get("missing") and f"{join_words(settings.get('missing') or [''])} read as missing"
    yield get("case_sensitive") and "levels that differ in case stay apart"
    yield get("ngrams") and "the levels are also read as text"
    if get("kind") == "date":
        date_format, first = get("date_format", "ISO 8601"), get("first_year", 1969)
        yield f"dates in the format {date_format}"
        yield "%y" in date_format and f"two-digit years lie from {first} to {first + 99}"
        yield get("has_time") and ("times are in UTC" if get("utc") else "times keep their local hour")


def _holds(column: dict[str, Any]) -> str:
    if column["kind"] == "category":
        return _counts(column["levels"], column.get("distinct"))
    if column["kind"] == "text":
        return f"such as {column['example']!r}"
    if column["kind"] == "number":
        return f"mean {format_number(column['mean'])}"
    return str(column.get("why") or f"{column.get('first')} to {column.get('last')}")


def _counts(counts: dict[str, int], total: int | None = None) -> str:
    return _some([f"{label[:60]} ({count:,})" for label, count in Counter(counts).most_common()], total)


def _some(items: list[str], total: int | None = None) -> str:
    more = (total or len(items)) - LISTED
    return ", ".join(items[:LISTED]) + (f" and {more:,} more" if more > 0 else "")
