"""Tell the columns that name a row or a thing from those that measure it."""

import re

import numpy as np
from numpy.typing import NDArray

from sweeps.columns.cells import Cells, Strings
from sweeps.io.names import UNNAMED, words

IDENTIFIER = "a row identifier"
ROW_INDEX = "a row index"

_ID_WORDS = {"id", "uuid", "guid"}
_INDEX_NAMES = {"index", "idx", "row", "rowid", "rownames", "no", "nr", "key", "level 0", "instant", "sno"}
_INDEX_SIGNS = ("#", "...1")
_NUMBER_WORDS = {"number", "no", "nr", "num"}
_NUMBERED_THINGS = {
    *("sample", "row", "record", "serial", "case", "code", "sl", "sr", "s", "observation", "patient"),
    *("customer", "account", "order", "invoice", "ticket", "policy", "phone", "reference", "user"),
    *("subject", "participant", "student", "employee", "person"),
}
# New rows come from new ones of these. A customer may be new too, unless each has many rows.
_SUBJECTS = {
    *("patient", "subject", "participant", "person", "individual", "respondent", "student", "employee"),
    *("household", "family", "speaker", "donor", "child", "animal", "mouse", "specimen", "case", "session"),
}
_CUSTOMERS = {"customer", "client", "user", "account", "member", "policy", "order"}
MAX_ROWS_PER_CUSTOMER, MIN_GROUPS, MIN_REPEATED_SHARE, MAX_GROUP_SHARE = 20, 8, 0.02, 0.3
_POSTAL_CODE = re.compile(
    r"(?<!by )(?<!per )(?<!in )"  # `income_by_zip` is an income
    r"(\b(zip|postal|plz|cep|zcta)( ?(code|cd|5))?|(zip|post|postal|pin) ?code|郵便番号)s?( \d)?$"
)


def among_numbers(name: str, values: NDArray[np.float64], is_unnamed_first: bool) -> str | None:
    """Why these numbers are no feature. Being sorted or all distinct is never reason enough."""
    named_index = (name in _INDEX_SIGNS or name.startswith(UNNAMED)) or " ".join(words(name)) in _INDEX_NAMES
    if is_unnamed_first or named_index or is_named_identifier(name):
        known = values[~np.isnan(values)]
        if not _are_whole(known):
            return None
        distinct = len(np.unique(known)) / len(known)
        counts_up = len(known) > 1 and np.mean(np.diff(known) == 1) > 0.9
        if (named_index and distinct == 1) or ((named_index or is_unnamed_first) and counts_up):
            return ROW_INDEX
        if is_named_identifier(name) and distinct > (0.25 if counts_up else 0.8):
            return IDENTIFIER
        if is_unnamed_first and distinct > 0.9 and known.min() >= 10_000:
            return IDENTIFIER
    return None


def is_code(name: str, values: NDArray[np.float64]) -> bool:
    """Whether these numbers, like a repeated `store_id`, name things and have no order."""
    return is_named_identifier(name) and _are_whole(values)


def is_postal_code(name: str, cells: Cells) -> bool:
    is_named = bool(_POSTAL_CODE.search(" ".join(words(name))))
    return is_named and (isinstance(cells, Strings) or _are_whole(np.asarray(cells)))


def among_strings(name: str, distinct: int, filled: int) -> str | None:
    """Why a column with so many distinct values, in so many filled cells, is no category."""
    if distinct < 10:  # too few to tell, unless the name does
        return IDENTIFIER if distinct == filled and is_named_identifier(name) else None
    # In a large table, even a few repeats of each value teach something.
    has_few_repeats = is_named_identifier(name) and distinct > filled / 2 and filled - distinct < 1_000
    return IDENTIFIER if distinct > 0.95 * filled or has_few_repeats else None


def may_name_groups(name: str) -> bool:
    return is_named_identifier(name) or " ".join(words(name)) in ("patient", "participant", "subject")


def names_groups(name: str, counts: dict[str, int], is_identifier: bool) -> bool:
    """Whether a column that `may_name_groups` marks rows that belong together, as a patient's visits do.

    `counts` are the rows of each value. A column like `store_id` does not: new rows share its values.
    """
    rows, things = sum(counts.values()), {re.sub("(?<=.)id$", "", word) for word in words(name)}
    if not MIN_GROUPS <= len(counts) <= (1 - MIN_REPEATED_SHARE) * rows:
        return False
    if max(counts.values()) > MAX_GROUP_SHARE * rows:
        return False
    if not is_named_identifier(name):  # a `subject` may be physics
        return all(re.fullmatch(r"\S*\d\S*", value) for value in counts)
    has_few_rows = rows <= MAX_ROWS_PER_CUSTOMER * len(counts)
    is_thing_rare = has_few_rows and bool(things & _CUSTOMERS or things <= _ID_WORDS)
    return is_identifier or is_thing_rare or bool(things & _SUBJECTS)


def is_named_identifier(name: str) -> bool:
    parts = words(name)
    if not parts:
        return False
    is_numbered = len(parts) > 1 and parts[-1] in _NUMBER_WORDS and parts[-2] in _NUMBERED_THINGS
    is_joined = parts[-1].endswith("id") and parts[-1][:-2] in _NUMBERED_THINGS | {"passenger"}
    return parts[0] in _ID_WORDS or parts[-1] in _ID_WORDS or is_numbered or is_joined


def _are_whole(values: NDArray[np.float64]) -> bool:
    return not (np.floor(values) < values).any()
