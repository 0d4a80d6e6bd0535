"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class SweepsError(ValueError):
    """Something the user can mend. The message names the cause and the remedy."""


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
