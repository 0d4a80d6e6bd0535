"""The levels of a category, and the code of each cell."""

import re
from collections.abc import Collection
from decimal import Decimal
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sweeps.columns import MISSING_LEVEL, UNSEEN_LEVEL
from sweeps.columns.cells import Text
from sweeps.io.source import MISSING_WORDS

BOOLEAN_LEVELS = ("false", "true")

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), 1) | dict.fromkeys(("false", "f", "no", "n", "0"), 0)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_WHOLE_WITH_POINT = re.compile(r"^(-?\d+)\.0+$")
_CODE_LIKE_NA = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")


def present_values(text: Text) -> list[str]:
    """The distinct cells that are not missing. Beside `EU` or `FR`, `NA` is a place."""
    values: list[str] = text.distinct.to_pylist()
    present = [value for value in values if value not in MISSING_WORDS]
    if "NA" in values and not is_boolean(present) and any(map(_CODE_LIKE_NA.fullmatch, present)):
        present.append("NA")
    return present


def is_boolean(values: Collection[str]) -> bool:
    if len(values) > 12:
        return False
    spellings = {value.casefold() for value in values}
    letters = spellings & set("tfyn")  # "t" beside "n" more likely abbreviates something else
    return (
        {_TRUTH.get(spelling) for spelling in spellings} == {0, 1}
        and (letters <= set("tf") or letters <= set("yn"))
        and not spellings <= {"0", "1"}
    )


def levels_of(text: Text) -> tuple[str, ...]:
    values = present_values(text)
    if is_boolean(values):
        return BOOLEAN_LEVELS
    # One missing value makes pandas write every 7 as 7.0.
    return tuple(sorted({_WHOLE_WITH_POINT.sub(r"\1", value) if "." in value else value for value in values}))


def level_key(value: str, boolean: bool) -> str | int | Decimal:
    """What two spellings of one level have in common."""
    if _NUMBER.fullmatch(value):
        return Decimal(value)
    if boolean and value.casefold() in _TRUTH:
        return _TRUTH[value.casefold()]
    return value.casefold() if len(value) > 1 else value  # the letters a and A are different things


def level_codes(text: Text, levels: tuple[str, ...]) -> NDArray[np.int32]:
    by_spelling, by_key, boolean = _dictionaries(levels)

    def code(value: str) -> int:
        if value in by_spelling:
            return by_spelling[value]
        if value in MISSING_WORDS:
            return MISSING_LEVEL
        return by_key.get(level_key(value, boolean), UNSEEN_LEVEL)

    return np.array([code(value) for value in text.distinct.to_pylist()], dtype=np.int32)[text.codes]


@lru_cache(maxsize=64)  # every chunk of new rows asks again
def _dictionaries(levels: tuple[str, ...]) -> tuple[dict[str, int], dict[str | int | Decimal, int], bool]:
    boolean = is_boolean(levels) or levels == ("0", "1")
    by_spelling = {level: code for code, level in enumerate(levels)}
    return by_spelling, {level_key(level, boolean): code for level, code in by_spelling.items()}, boolean
