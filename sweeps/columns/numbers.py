"""Numbers as people write them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.config.spec import DecimalMark
from sweeps.io.source import MISSING_NUMBERS

_MISSING_NUMBERS = pa.array(sorted(MISSING_NUMBERS))
_GROUPING = {".": "[, '’]", ",": "[. '’]"}
_NUMBER = {
    mark: rf"^[+-]?(((\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d+)?|(?i:inf|infinity))$"
    for mark, group in _GROUPING.items()
}
_UNIT = re.compile(r"[-+(]?([$€£¥₹]) ?[-\d.,]+\)?|[-+]?[\d.,]+(?: ?([%$€£¥₹]|°[CF]?)| ([^\W\d][^\s]{0,9}))")
_PROBED_CELLS = 2_000
_LARGEST_EXACT_INTEGER = 2**53


def is_missing(texts: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(texts, _MISSING_NUMBERS))


def plain_numbers(texts: pa.Array, decimal: DecimalMark) -> pa.Array | None:
    """The quick way: floats if every cell is missing or a number whose spelling tells nothing more."""
    if decimal == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    numbers = _cast(texts)
    if numbers is None:
        texts = pc.ascii_trim_whitespace(texts)
        texts = pc.if_else(pc.is_in(texts, _MISSING_NUMBERS), None, texts)
        numbers = _cast(texts)
    if numbers is None or loses_digits(numbers) or (_are_whole(numbers) and has_leading_zeros(texts)):
        return None
    return numbers


def _cast(texts: pa.Array) -> pa.Array | None:
    try:
        texts[:20].cast(pa.float64())  # a failing cast is slow, so let it fail on few cells
        return texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _are_whole(numbers: pa.Array) -> bool:
    values = numbers.to_numpy(zero_copy_only=False)
    return not (np.floor(values) < values).any()


def loses_digits(numbers: pa.Array) -> bool:
    """Whether these may be long identifiers, which a float would merge."""
    sizes = np.abs(numbers.to_numpy(zero_copy_only=False))
    return bool(((sizes >= _LARGEST_EXACT_INTEGER) & (sizes < 1e20)).any())


def has_leading_zeros(texts: pa.Array) -> bool:
    """Whether these are codes such as 00501."""
    suspects = texts.filter(pc.and_(pc.starts_with(texts, "0"), pc.greater(pc.binary_length(texts), 1)))
    return bool(len(suspects) and pc.any(pc.match_substring_regex(suspects, r"^0\d+$")).as_py())


def parse_numbers(texts: pa.Array, decimal: DecimalMark, unit: str = "") -> NDArray[np.float64]:
    """What cannot be read is NaN."""
    numbers = _cast(texts) if decimal == "." else None
    if numbers is not None:
        return np.asarray(numbers.to_numpy(zero_copy_only=False))
    is_plain = pc.match_substring_regex(texts, rf"^-?\d+([{decimal}]\d+)?$")
    plain, values = np.asarray(is_plain), np.empty(len(texts))
    values[plain] = pc.replace_substring(texts.filter(is_plain), ",", ".").cast(pa.float64())
    values[~plain] = _parse_formatted(texts.filter(pc.invert(is_plain)), decimal, unit)
    return values


def _parse_formatted(texts: pa.Array, decimal: DecimalMark, unit: str) -> NDArray[np.float64]:
    if not len(texts):
        return np.empty(0)
    if unit:
        texts = pc.utf8_trim_whitespace(pc.replace_substring(texts, unit, ""))
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    texts = pc.replace_substring_regex(texts, r"^\((.*\d)\)$|^(.*\d)-$", r"-\1\2")  # accountants' negatives
    texts = pc.if_else(pc.match_substring_regex(texts, _NUMBER[decimal]), texts, None)
    texts = pc.replace_substring(pc.replace_substring_regex(texts, _GROUPING[decimal], ""), ",", ".")
    return np.asarray(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))


def possible_decimals(texts: pa.Array, unit: str = "") -> list[DecimalMark]:
    """The marks under which the most cells are numbers: both for `12` or `1,234`, one for `12,5`."""
    texts = texts.filter(pc.or_(pc.match_substring(texts, "."), pc.match_substring(texts, ",")))
    texts = texts[:: 1 + len(texts) // _PROBED_CELLS]
    point, comma = (np.count_nonzero(~np.isnan(parse_numbers(texts, mark, unit))) for mark in (".", ","))
    return [".", ","] if point == comma else ["."] if point > comma else [","]


def proven_decimal(columns: Sequence[pa.Array]) -> DecimalMark | None:
    """The decimal mark that most of these cells can only be read with."""
    if not columns:
        return None
    cells = pa.concat_arrays([column.cast(pa.string()) for column in columns[:200]]).drop_null()
    marks = possible_decimals(pc.utf8_trim_whitespace(cells[:: 1 + len(cells) // (10 * _PROBED_CELLS)]))
    return marks[0] if len(marks) == 1 else None


def common_unit(texts: pa.Array) -> str:
    """The currency or unit that stands beside most of the numbers, if any."""
    cells = texts[:100].to_pylist()
    matches = filter(None, map(_UNIT.fullmatch, cells))
    units = Counter("".join(match.groups("")) for match in matches)
    return next(iter(units)) if len(units) == 1 and 2 * units.total() >= len(cells) else ""
