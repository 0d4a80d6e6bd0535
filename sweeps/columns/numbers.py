"""Numbers as people write them: grouped, in percent, as amounts, as bounds and as durations."""

import re
from collections.abc import Sequence
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.columns.schema import Column
from sweeps.config.spec import DecimalMark
from sweeps.io.source import MISSING_NUMBERS

DAY = 86_400
SAMPLED_CELLS = 2_000
MAX_EXACT_INTEGER = 2**53
TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), 1) | dict.fromkeys(("false", "f", "no", "n", "0"), 0)

PERCENT = ("%", 0.01)
# The first suffixes mean the same in any column. The others may be metres, or the B of flat 12B.
SAFE_SUFFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "thousand": 1e3, "million": 1e6, "billion": 1e9, "bn": 1e9}
SUFFIXES = SAFE_SUFFIXES | {"m": 1e6, "mn": 1e6, "MM": 1e6, "b": 1e9, "B": 1e9, "T": 1e12, "tn": 1e12}
_SECONDS = {
    "(?i:years?|yrs?)|y": 365.25 * DAY,
    "(?i:months?|mos?)": 365.25 * DAY / 12,
    "(?i:weeks?|wks?)|w": 7 * DAY,
    "(?i:days?)|d": DAY,
    "(?i:hours?|hrs?)|h": 3600,
    "(?i:minutes?|mins?)|m": 60,
    "(?i:seconds?|secs?)|s": 1,
    "ms": 1e-3,
}
_PARTS = [rf"(?:t?(?P<u{index}>\d+(?:[.,]\d+)?) ?(?:{unit})[ ,]*)?" for index, unit in enumerate(_SECONDS)]
_CLOCK = r"(?:\+?(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
_DURATION = f"^(?P<minus>-?)p?{''.join(_PARTS)}{_CLOCK}$"
_BOUND = r"^[<>≤≥]=? ?|\+( [a-z]|$)"
_MISSING = pa.array(sorted(MISSING_NUMBERS))
_CURRENCY = "[$€£¥₹]"
_GROUPING = {".": "[, '’]", ",": "[. '’]"}
_NUMBER = {
    mark: rf"^[+-]?(((\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d+)?|(?i:inf|infinity))$"
    for mark, group in _GROUPING.items()
}
_UNIT = re.compile(r"[-+]?[\d.,]+(?: ?(°[CF]?|[a-z]{1,4})| ([^\W\d]\S{0,9}))")


def is_missing(texts: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(texts, _MISSING))


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def sample(texts: pa.Array, size: int = SAMPLED_CELLS) -> pa.Array:
    return texts[:: 1 + len(texts) // size]


def plain_numbers(texts: pa.Array, decimal: DecimalMark) -> pa.Array | None:
    """The quick way: floats if every cell is missing or a number whose spelling tells nothing more."""
    if decimal == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    if (numbers := _cast(texts)) is None:
        texts = pc.ascii_trim_whitespace(texts)
        texts = pc.if_else(pc.is_in(texts, _MISSING), None, texts)
        if (numbers := _cast(texts)) is None:
            return None
    values = np.asarray(numbers)
    is_code = loses_digits(values) or (not (np.floor(values) < values).any() and has_leading_zeros(texts))
    return None if is_code else numbers


def _cast(texts: pa.Array) -> pa.Array | None:
    try:
        texts[:20].cast(pa.float64())  # a failing cast is slow, so let it fail on few cells
        return texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def loses_digits(values: NDArray[np.float64]) -> bool:
    """Whether these may be long identifiers, which a float would merge."""
    sizes = np.abs(values)
    return bool(((sizes >= MAX_EXACT_INTEGER) & (sizes < 1e20)).any())


def has_leading_zeros(texts: pa.Array) -> bool:
    """Whether these are codes such as 00501."""
    suspects = texts.filter(pc.and_(pc.starts_with(texts, "0"), pc.greater(pc.binary_length(texts), 1)))
    return bool(len(suspects) and matches(suspects, r"^0\d+$").any())


def parse_numbers(texts: pa.Array, column: Column) -> NDArray[np.float64]:
    """The cells' values, as the column's settings read them. What cannot be read is NaN."""
    if column.decimal == "." and (numbers := _cast(texts)) is not None:
        return np.asarray(numbers, np.float64) * column.scale
    plain, values = matches(texts, rf"^-?\d+([{column.decimal}]\d+)?$"), np.empty(len(texts))
    values[plain] = np.asarray(_to_floats(texts.filter(plain))) * column.scale
    if not plain.all():
        values[~plain] = _parse_formatted(texts.filter(~plain), column)
    return values


def _parse_formatted(texts: pa.Array, column: Column) -> NDArray[np.float64]:
    others, factors = np.full(len(texts), np.nan), column.scale
    if column.bounds != "missing":
        texts = pc.replace_substring_regex(texts, _BOUND, r"\1")
    if column.seconds:
        others = parse_durations(texts)[0] / column.seconds
    elif column.boolean:
        others = _look_up(pc.utf8_lower(texts), TRUTH, np.nan)
    if unit := re.escape(column.unit) or (column.suffixes and _CURRENCY):
        texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, unit, ""))
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    if (suffixes := dict(column.suffixes)) and matches(texts, r"[%A-Za-z]\)?$").any():
        factors = _look_up(pc.utf8_trim(texts, "0123456789.,'’+-() "), suffixes, column.scale)
        texts = pc.replace_substring_regex(texts, rf" ?({'|'.join(suffixes)})(\)?)$", r"\2")
    texts = pc.replace_substring_regex(texts, r"^\((.*\d)\)$|^(.*\d)-$", r"-\1\2")  # accountants' negatives
    texts = pc.if_else(pc.match_substring_regex(texts, _NUMBER[column.decimal]), texts, None)
    values = _to_floats(pc.replace_substring_regex(texts, _GROUPING[column.decimal], "")) * factors
    return np.where(np.isnan(others), values, others)


def _to_floats(texts: pa.Array) -> NDArray[np.float64]:
    return np.asarray(pc.replace_substring(texts, ",", ".").cast(pa.float64()))


def _look_up(texts: pa.Array, table: dict[str, Any], default: float) -> Any:
    return np.array([*table.values(), default])[pc.index_in(texts, pa.array(list(table))).fill_null(-1)]


def parse_durations(texts: pa.Array) -> tuple[NDArray[np.float64], list[float]]:
    """The seconds in `1:23:45`, `3 days`, `2h 5m` or `PT5M`, and in each of the units that occur."""
    texts = pc.if_else(pc.match_substring_regex(texts, "^-?P"), pc.ascii_lower(texts), texts)
    minus, *groups = pc.extract_regex(texts, _DURATION).flatten()
    parts = np.array([_to_floats(pc.if_else(pc.equal(group, ""), None, group)) for group in groups])
    units, is_given = np.array([*_SECONDS.values(), 3600, 60, 1]), ~np.isnan(parts)
    words, clock = (units[some] @ np.nan_to_num(parts[some]) for some in (slice(-3), slice(-3, None)))
    negative = np.where(words, clock - words, -clock)  # in "-1 days +23:00:00", only the days are negative
    seconds = np.where(pc.equal(minus, "-").fill_null(False), negative, words + clock)
    return np.where(is_given.any(axis=0), seconds, np.nan), units[is_given.any(axis=1)].tolist()


def bound_signs(texts: pa.Array) -> NDArray[np.float64]:
    """-1 for `<5`, 1 for `>90` or `90+`, and otherwise 0."""
    return matches(texts, r"^[>≥].*\d|\d\+( [a-z]|$)").astype(np.float64) - matches(texts, r"^[<≤].*\d")


def infer_notation(name: str, texts: pa.Array | None) -> Column:
    """A column that reads what stands beside these numbers: a currency, a suffix or a unit."""
    column = Column(name=name, kind="number", bounds="value", suffixes=(PERCENT, *SAFE_SUFFIXES.items()))
    if texts is None:
        return column
    texts = pc.replace_substring_regex(sample(texts, 200), _BOUND, r"\1")
    cells = [cell[:100] for cell in texts.to_pylist()]
    currencies = re.findall(_CURRENCY, " ".join(cells))
    if currencies or matches(texts, r"\d([kKM]|\.\d+B| ?(thousand|[mb]illion|bn))\)?$").any():
        return column.replace(unit=mode(currencies or [""]), suffixes=(PERCENT, *SUFFIXES.items()))
    seconds, units = parse_durations(texts)
    if units and 2 * np.isfinite(seconds).sum() >= len(cells) and not matches(texts, r"^[\d.,]+ ?m$").all():
        return column.replace(seconds=units[0] if len(units) == 1 else 1, suffixes=())
    found = ["".join(match.groups("")) if match else "" for match in map(_UNIT.fullmatch, cells)]
    return column.replace(unit=unit, suffixes=()) if (unit := mode(found or [""])) else column


def possible_decimals(texts: pa.Array, column: Column) -> list[DecimalMark]:
    """The marks under which the most cells are numbers: both for `12` or `1,234`, one for `12,5`."""
    texts = sample(texts.filter(pc.or_(pc.match_substring(texts, "."), pc.match_substring(texts, ","))))
    point, comma = (np.sum(~np.isnan(parse_numbers(texts, column.replace(decimal=mark)))) for mark in ".,")
    return [".", ","] if point == comma else ["."] if point > comma else [","]


def proven_decimal(columns: Sequence[pa.Array]) -> DecimalMark | None:
    """The decimal mark that most of these cells can only be read with."""
    cells = pa.chunked_array([column.cast(pa.string()) for column in columns[:200]], pa.string())
    texts = pc.utf8_trim_whitespace(sample(cells.combine_chunks().drop_null(), 10 * SAMPLED_CELLS))
    marks = possible_decimals(texts, Column(name="", kind="number"))
    return marks[0] if len(marks) == 1 else None
