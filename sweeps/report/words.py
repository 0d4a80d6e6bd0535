"""Numbers, settings and names as people read them."""

import re
import shlex
from typing import Any


def number(value: float | None, digits: int = 4) -> str:
    """A few significant digits, without an exponent where that reads better."""
    if value is None or value == float("inf"):
        return "–"
    return (
        f"{value:,.0f}"
        if 10 ** (digits - 1) <= abs(value) < 1e9
        else f"{value:#.{digits}g}".replace("e-0", "e-")
    )


def setting(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return "-".join(map(str, value)) or "none"
    if not isinstance(value, float):
        return str(value)
    is_chosen = float(f"{value:g}") == value  # a sampled value is rounded, but not one such as 0.999
    return f"{value if is_chosen else float(f'{value:.2g}'):g}".replace("e-0", "e-")


def network(hidden: tuple[int, ...], activation: str) -> str:
    """As in `3×128 relu`, `128-64 tanh` or `linear`."""
    if len(hidden) > 1 and len(set(hidden)) == 1:
        return f"{len(hidden)}×{hidden[0]} {activation}"
    return f"{setting(hidden)} {activation}" if hidden else "linear"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def command(verb: str, name: str, rest: str = "") -> str:
    """A command to copy, in which a study's name stays one argument."""
    if name.startswith("-"):
        return " ".join(filter(None, ["sweeps", verb, "--", shlex.quote(name), rest]))
    return f"sweeps {verb} {shlex.quote(name)} {rest}".rstrip()
