"""Column names: made unique, and found as the user typed them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from sweeps.errors import SweepsError, option, suggest

UNNAMED = "Unnamed: "  # as pandas has it, so that a file and its DataFrame agree


def tidy(name: object) -> str:
    """A name without stray spaces or a byte-order mark."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("\ufeff", "").split())


def normalize_name(name: str) -> str:
    """A key for matching names: `Body Mass`, `body_mass` and `bodyMass` all give `bodymass`."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", tidy(name))).casefold()


def words(name: str) -> list[str]:
    """The lower-case words of `passenger_id`, `PassengerId` or `Passenger ID`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def positions(count: int) -> list[str]:
    """Names for columns that have none."""
    return [str(position) for position in range(count)]


def unique_names(header: Iterable[object]) -> list[str]:
    """Tidy names, in which a second `a` is `a.1`."""
    written = [tidy(cell) or f"{UNNAMED}{position}" for position, cell in enumerate(header)]
    reserved = set(written)
    names: dict[str, None] = {}
    for name in written:
        candidate, repeat = name, 0
        while candidate in names or (repeat and candidate in reserved):
            repeat += 1
            candidate = f"{name}.{repeat}"
        names[candidate] = None
    return list(names)


class NameFinder:
    """Finds a name as it is written or, where that leaves no doubt, in another case or spacing."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._spellings: dict[str, list[str]] = {}
        for name in names:
            self._spellings.setdefault(normalize_name(name), []).append(name)

    def get(self, typed: str) -> str | None:
        spellings = self._spellings.get(normalize_name(typed), [])
        if len(spellings) == 1:
            return spellings[0]
        return tidy(typed) if tidy(typed) in spellings else None

    def require(self, typed: str, purpose: str) -> str:
        if (name := self.get(typed)) is not None:
            return name
        if list(self._names) == positions(len(self._names)):
            remedy = (
                f"No header was found, so columns go by position, from 0 to {len(self._names) - 1}. "
                f"If there is one, set {option('header')} or {option('separator')}."
            )
        elif len(self._names) == 1:
            remedy = (
                f"The only column is {self._names[0][:80]!r}. If that is several, set {option('separator')}."
            )
        else:
            remedy = suggest(typed, self._names)
        raise SweepsError(f"The table has no column {typed!r} {purpose}. {remedy}")
