"""Tell text, which is read as n-grams, from levels and identifiers."""

import re
from collections.abc import Sequence

import numpy as np

from sweeps.columns.identifiers import is_named_identifier
from sweeps.io.names import words

MANY_LEVELS = 48  # with fewer, each level has an input of its own

_TEXT_WORDS = {"comment", "comments", "note", "notes", "remark", "remarks"}
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f"
_TOKEN = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s,;|{_UNSPACED}]+")
# Letters that are no part of a code, an email address or a link. The range holds India's vowel signs.
_LETTER = r"(?:[^\W\d_]|[\u0900-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]+|(?<![\w@/.=-]){_LETTER}{{2,}}(?:[-_/]{_LETTER}+)*(?![\w@=-]|[.:]\S)")


def is_text(name: str, values: list[str], filled: int) -> bool:
    """Whether these distinct values, in so many filled cells, are prose or names rather than levels."""
    sample = _sample(values)
    length = sum(len(_TOKEN.findall(value)) for value in sample) / len(sample)
    if length < 1.5 or not _are_wordlike(sample) or (is_named_identifier(name) and length < 4):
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
