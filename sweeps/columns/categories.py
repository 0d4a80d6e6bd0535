"""The levels of a category, and the code of each cell."""

import re
import unicodedata
from collections.abc import Callable, Collection, Hashable
from decimal import Decimal
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from sweeps.columns import MISSING_LEVEL, UNSEEN_LEVEL
from sweeps.columns.cells import Strings
from sweeps.columns.numbers import TRUTH
from sweeps.io.source import MISSING_WORDS

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_WHOLE_WITH_POINT = re.compile(r"^(-?\d+)\.0+$")
_CODE_LIKE_NA = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")


def count_values(strings: Strings) -> dict[str, int]:
    """The rows of each distinct cell that is not missing. Beside `EU` or `FR`, `NA` is a region."""
    counts = dict(zip(strings.distinct.to_pylist(), strings.counts.tolist(), strict=True))
    present = {value: count for value, count in counts.items() if value not in MISSING_WORDS}
    if "NA" in counts and not is_boolean(present) and any(map(_CODE_LIKE_NA.fullmatch, present)):
        present["NA"] = counts["NA"]
    return present


def is_boolean(values: Collection[str]) -> bool:
    spellings = {value.casefold() for value in values} if len(values) <= 12 else set()
    letters = spellings & set("tfyn")  # "t" beside "n" more likely abbreviates something else
    return (
        {TRUTH.get(spelling) for spelling in spellings} == {0, 1}
        and (letters <= set("tf") or letters <= set("yn"))
        and not spellings <= {"0", "1"}
    )


def fold(value: str) -> str:
    """The value without its case, its spacing, full-width letters or a final full stop."""
    return "".join(unicodedata.normalize("NFKC", value).split()).casefold().removesuffix(".")


def case_matters(values: Collection[str]) -> bool:
    """Whether case is what tells these apart, as in an alphabet or in the genotypes AA, Aa and aa."""
    if len(values) > 30:
        return all(len(value) == 1 for value in values)
    return len(values) > 1 and len(set(map(fold, values))) == 1


def find_levels(counts: dict[str, int], case_sensitive: bool) -> tuple[str, ...]:
    """The sorted levels. Of those that differ only in case or spacing, the commonest stands for all."""
    if is_boolean(counts):
        return ("false", "true")
    values = counts if case_sensitive else {fold(value): value for value in sort_by_count(counts)}.values()
    # One missing value makes pandas write every 7 as 7.0.
    return tuple(sorted({_WHOLE_WITH_POINT.sub(r"\1", value) if "." in value else value for value in values}))


def sort_by_count(counts: dict[str, int]) -> list[str]:
    return sorted(sorted(counts), key=counts.__getitem__)


def level_key(value: str, boolean: bool, case_sensitive: bool) -> Hashable:
    """What two spellings of one level have in common."""
    if _NUMBER.fullmatch(value):
        return Decimal(value)
    if boolean and value.casefold() in TRUTH:
        return TRUTH[value.casefold()]
    if case_sensitive:  # a spelling that is no level itself still finds one in another case
        return value.casefold() if len(value) > 1 else value
    return fold(value)


def level_codes(strings: Strings, levels: tuple[str, ...], case_sensitive: bool) -> NDArray[np.int32]:
    codes = list(map(level_finder(levels, case_sensitive), strings.distinct.to_pylist()))
    return np.array(codes, dtype=np.int32)[strings.codes]


@lru_cache(maxsize=64)  # every batch of new rows asks again
def level_finder(levels: tuple[str, ...], case_sensitive: bool) -> Callable[[str], int]:
    """A function from a cell to its code."""
    boolean = is_boolean(levels) or levels in (("0", "1"), ("0.0", "1.0"))
    key = partial(level_key, boolean=boolean, case_sensitive=case_sensitive)
    codes = {level: code for code, level in enumerate(levels)}
    by_key = {key(level): code for level, code in codes.items()}
    exact = dict.fromkeys(MISSING_WORDS, MISSING_LEVEL) | codes
    return lambda cell: exact[cell] if cell in exact else by_key.get(key(cell), UNSEEN_LEVEL)
