"""The one exception that users are meant to see, and the parts that its messages are made of."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from difflib import get_close_matches


class SweepsError(ValueError):
    """A problem that the user can fix. The message names the cause and the remedy."""


def _as_parameter(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"{name}={value!r}"


option_style: ContextVar[Callable[[str, object], str]] = ContextVar("option_style", default=_as_parameter)


def option(name: str, value: object = None) -> str:
    """An option as its caller writes it: `task='regression'` in Python, `--task regression` in a shell."""
    return option_style.get()(name, value)


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = list(known)
    if nearest := get_close_matches(typed, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    more = ", …" if len(names) > 20 else "."
    return f"Choose from {', '.join(map(repr, names[:20]))}{more}"


def newer_format(source: object, found: int, known: int) -> SweepsError:
    return SweepsError(
        f"{source} has format {found}, and this version reads up to {known}. Upgrade nn-sweeps."
    )
