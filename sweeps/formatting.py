"""Numbers, hyperparameters and names as text for people."""

import json
import re
import shlex
from collections.abc import Sequence
from datetime import date, timedelta
from math import floor, inf
from typing import Any


def round_significant(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")


def format_number(value: float | None, digits: int = 4, *, pad: bool = True) -> str:
    """A number to `digits` significant digits. `pad` keeps trailing zeros, so that columns line up."""
    if value is None or value == inf:
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:{'#' if pad else ''}.{digits}g}".replace("e-0", "e-")


def format_error(value: float) -> str:
    """An error inside a sentence."""
    return format_number(value, 3, pad=False)


def format_day(days: float) -> str:
    """The date that lies so many days after 1 January 1970."""
    return (date(1970, 1, 1) + timedelta(floor(days))).isoformat()


def format_param(value: Any, digits: int = 2) -> str:
    """A hyperparameter for a table cell. A sampled value is rounded, but a typed one like 0.999 is not."""
    if isinstance(value, list | tuple):
        return "-".join(map(str, value)) or "none"
    if isinstance(value, float):
        is_typed = round_significant(value, 6) == value
        return f"{value if is_typed else round_significant(value, digits):g}".replace("e-0", "e-")
    return str(value).lower() if isinstance(value, bool) else str(value)


def format_toml(value: Any) -> str:
    """A hyperparameter as it would be typed in a study file."""
    return format_param(round_significant(value)) if isinstance(value, float) else json.dumps(value)


def format_network(hidden: tuple[int, ...], activation: str) -> str:
    """As in `3×128 relu`, `128-64 tanh` or `linear`."""
    if len(hidden) > 1 and len(set(hidden)) == 1:
        return f"{len(hidden)}×{hidden[0]} {activation}"
    return f"{format_param(hidden)} {activation}" if hidden else "linear"


def format_command(verb: str, name: str, rest: str = "") -> str:
    """A command to copy into a shell, in which a study's name stays one argument."""
    end_of_options = "-- " if name.startswith("-") else ""
    return f"sweeps {verb} {end_of_options}{shlex.quote(name)} {rest}".rstrip()


def pluralize(count: int, noun: str) -> str:
    """As in `1 row` or `3 classes`."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def join_words(parts: Sequence[str]) -> str:
    """As in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
