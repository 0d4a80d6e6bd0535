"""Tell the columns that name or describe a row from those that measure it."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sweeps.io.names import UNNAMED, words

IDENTIFIER = "a row identifier"
ROW_INDEX = "a row index"
MANY_LEVELS = 30

_ID_WORDS = {"id", "uuid", "guid"}
_INDEX_NAMES = {"index", "idx", "row", "rowid", "rownames", "no", "nr", "key", "level 0", "instant", "sno"}
_INDEX_SIGNS = ("#", "...1")
_NUMBER_WORDS = {"number", "no", "nr", "num"}
_NUMBERED_THINGS = {
    *("sample", "row", "record", "serial", "case", "code", "sl", "sr", "s", "observation", "patient"),
    *("customer", "account", "order", "invoice", "ticket", "policy", "phone", "reference"),
}
_TEXT_WORDS = {"comment", "comments", "note", "notes", "remark", "remarks"}
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f"
_TOKEN = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s,;|{_UNSPACED}]+")
# Letters that are no part of a code, an email address or a link. The range holds India's vowel signs.
_LETTER = r"(?:[^\W\d_]|[\u0900-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]+|(?<![\w@/.=-]){_LETTER}{{2,}}(?:[-_/]{_LETTER}+)*(?![\w@=-]|[.:]\S)")


def among_numbers(name: str, values: NDArray[np.float64], is_unnamed_first: bool) -> str | None:
    """Why these numbers are no feature. Being sorted or all distinct is never reason enough."""
    named_index = (name in _INDEX_SIGNS or name.startswith(UNNAMED)) or " ".join(words(name)) in _INDEX_NAMES
    if is_unnamed_first or named_index or _named_identifier(name):
        known = values[~np.isnan(values)]
        if not _are_whole(known):
            return None
        distinct = len(np.unique(known)) / len(known)
        counts_up = len(known) > 1 and np.mean(np.diff(known) == 1) > 0.9
        if (named_index and distinct == 1) or ((named_index or is_unnamed_first) and counts_up):
            return ROW_INDEX
        if _named_identifier(name) and distinct > (0.25 if counts_up else 0.8):
            return IDENTIFIER
        if is_unnamed_first and distinct > 0.9 and known.min() >= 10_000:
            return IDENTIFIER
    return None


def is_code(name: str, values: NDArray[np.float64]) -> bool:
    """Whether these numbers, like a repeated `store_id`, name things and have no order."""
    return _named_identifier(name) and _are_whole(values[~np.isnan(values)])


def is_text(name: str, values: list[str], filled: int) -> bool:
    """Whether these distinct values, in so many filled cells, are prose or names rather than levels."""
    sample = _sample(values)
    length = sum(len(_TOKEN.findall(value)) for value in sample) / len(sample)
    if length < 1.5 or not _are_wordlike(sample) or (_named_identifier(name) and length < 4):
        return False
    if length >= 4 and (_TEXT_WORDS.intersection(words(name)) or (length >= 8 and len(values) > MANY_LEVELS)):
        return True
    return len(values) > max(10, filled / 2) and (length >= 4 or _count_patterns(sample) > 5)


def gains_from_ngrams(levels: Sequence[str]) -> bool:
    """Whether a category has many levels that are made of words, so that similar ones share n-grams."""
    sample = _sample(levels)
    if len(levels) <= MANY_LEVELS or np.median([len(level) for level in sample]) <= 2:  # such as states
        return False
    has_spaces = 2 * sum(" " in level for level in sample) > len(sample)
    return _count_patterns(sample) > 10 and (has_spaces or _are_wordlike(sample))


def _sample(values: Sequence[str]) -> list[str]:
    return [value[:500] for value in values[:: 1 + len(values) // 200]]


def _are_wordlike(values: list[str]) -> bool:
    return 2 * sum(1 for value in values if _WORD.search(value)) > len(values)


def _count_patterns(values: list[str]) -> int:
    """`Customer 17` and `Customer 18` are one pattern: their words tell nothing."""
    return len({re.sub(r"\d+", "0", value) for value in values})


def among_text(name: str, values: list[str], filled: int) -> str | None:
    """Why a column with these distinct values, in so many filled cells, is no category."""
    distinct = len(values) / filled
    if len(values) < 10:  # too few to tell, unless the name does
        return IDENTIFIER if distinct == 1 and _named_identifier(name) else None
    if distinct > 0.95:
        return IDENTIFIER
    # In a large table, even a few repeats of each value teach something.
    return IDENTIFIER if _named_identifier(name) and distinct > 0.5 and filled - len(values) < 1_000 else None


def _named_identifier(name: str) -> bool:
    parts = words(name)
    if not parts:
        return False
    is_numbered = len(parts) > 1 and parts[-1] in _NUMBER_WORDS and parts[-2] in _NUMBERED_THINGS
    is_joined = parts[-1].endswith("id") and parts[-1][:-2] in _NUMBERED_THINGS | {"user", "passenger"}
    return parts[0] in _ID_WORDS or parts[-1] in _ID_WORDS or is_numbered or is_joined


def _are_whole(values: NDArray[np.float64]) -> bool:
    return bool((np.floor(values) == values).all())
