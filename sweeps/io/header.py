"""Find the table in a grid of strings: its header, and the rows that are not data."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.errors import SweepsError, option
from sweeps.formatting import pluralize
from sweeps.io.names import normalize_name, positions, unique_names
from sweeps.io.source import MISSING_NUMBERS, Batch, Request, Source

HEADER_ROWS = 100  # the header is among these

Grid = Sequence[Sequence[str]]

_NUMERIC = re.compile(r"[-+.]?\d[-+\d.,:/ eE]*")
_TOTAL = r"(?i)^\s*(grand )?(totals?|sum):?\s*$"


def find_table(
    head: Grid, grid: Callable[[], Iterator[Batch]], request: Request, estimated_rows: int
) -> Source:
    if not any(map(_filled, head)):
        raise SweepsError("The table has no cells. Export it again.")
    top, has_header = _find_top(head, request)
    first_data = top + has_header
    body = head[first_data:]
    header = _aligned(head[top], body) if has_header else positions(max(map(len, body[:HEADER_ROWS])))
    notes: dict[str, str] = {}
    if has_header and body and not request.every_row and _looks_like_units(body[0], body[1:]):
        first_data += 1
        notes["units"] = f"Row {first_data} holds units or a second header, and is left out."

    def rows() -> Iterator[Batch]:
        below = (batch.filter(batch.row_numbers > first_data) for batch in grid())
        return (_fit(batch, len(header)) for batch in below if len(batch.row_numbers))

    def data_rows() -> Iterator[Batch]:
        left_out, first = 0, None
        for batch, following in pairwise(chain(rows(), [None])):
            assert batch is not None
            is_filler = _is_filler(batch, header if has_header else None)
            if is_filler.any():
                left_out, first = left_out + int(is_filler.sum()), first or batch.row_numbers[is_filler][0]
                what = "that held nothing, a comment or the header again"
                notes["filler"] = f"Left out {pluralize(left_out, 'row')} {what}, from row {first} on."
            batch = batch.filter(~is_filler)
            if not following and _ends_with_total(batch, rows):
                notes["total"] = f"Row {batch.row_numbers[-1]} holds totals, and is left out."
                batch = batch.filter(batch.row_numbers < batch.row_numbers[-1])
            if len(batch.row_numbers):
                yield batch

    batches = rows if request.every_row else data_rows
    return Source(unique_names(header), batches, estimated_rows, to_columns(body), has_header, notes=notes)


def to_columns(rows: Grid, width: int = 1) -> list[pa.Array]:
    columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
    return columns + [pa.repeat("", len(rows))] * (width - len(columns))


def best_match(rows: Grid, names: Sequence[str]) -> tuple[int, int]:
    """How many of the names the likeliest header holds, and which row that is."""
    wanted = {normalize_name(name) for name in names if not name.isdigit()}  # digits may be data
    fullest = max(map(_filled, rows), default=0)
    best = (0, 0)
    for index, row in enumerate(rows):
        found = len(wanted.intersection(map(normalize_name, row)))
        if found > best[0] and 2 * _filled(row) > fullest:
            best = (found, index)
        if best[0] == len(wanted):
            break
    return best


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _find_top(head: Grid, request: Request) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    rows, stated = head[:HEADER_ROWS], request.options.header
    found, index = best_match(rows, request.names)
    if found and stated is not False:
        return index, True
    counts = [_filled(row) for row in rows]
    index = next((index for index, count in enumerate(counts) if 2 * count > max(counts)), 0)
    if stated is None and request.stored.header:  # names that are all numbers may stand in any order
        cells = Counter(cell.strip() for cell in head[index])
        stated = sum(cells[name] == 1 for name in request.names) >= len(request.names) - 1 or None
    elif stated is None:
        stated = request.stored.header
    if _looks_like_header(head[index], head[index + 1 :]) if stated is None else stated:
        return index, True
    needed = 0 if request.every_row else min(2, max(counts))  # a lone cell is a title
    return next(index for index, count in enumerate(counts) if count >= needed), False


def _looks_like_header(row: Sequence[str], body: Grid) -> bool:
    cells = [cell.strip() for cell in row]
    if len(cells) > 2 and cells[:-1] == positions(len(cells) - 1) and body:  # as pandas saves an array
        return True
    above_numbers, above_text = _differs_from_below(cells, body)
    return any(above_numbers) if above_numbers else all(above_text)


def _looks_like_units(row: Sequence[str], body: Grid) -> bool:
    if len(body) < 4 or any(_NUMERIC.fullmatch(cell.strip()) for cell in row):
        return False
    above_numbers, above_text = _differs_from_below(row, body)
    return len(row) > 1 and bool(above_numbers) and all(above_numbers + above_text)


def _differs_from_below(row: Sequence[str], body: Grid) -> tuple[list[bool], list[bool]]:
    """Whether each filled cell is unlike those below it: first for columns of numbers, then for the rest."""
    above_numbers, above_text = [], []
    for cell, *below in zip_longest(map(str.strip, row), *body[:HEADER_ROWS], fillvalue=""):
        if cell in MISSING_NUMBERS:
            continue
        values = [value for value in map(str.strip, below) if value not in MISSING_NUMBERS]
        is_new_word = cell not in values and not _NUMERIC.fullmatch(cell)
        if 2 * sum(1 for value in values if _NUMERIC.fullmatch(value)) > len(values):
            above_numbers.append(is_new_word)
        else:
            above_text.append(is_new_word)
    return above_numbers, above_text


def _aligned(header: Sequence[str], body: Grid) -> list[str]:
    """The header's names. R writes row names first and gives them no cell in the header."""
    rows = [row for row in body if any(row)]
    is_one_short = all(len(row) == len(header) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    has_row_names = is_one_short and len({row[0] for row in rows}) == len(rows)
    return ["", *header] if has_row_names else list(header)


def _fit(batch: Batch, width: int) -> Batch:
    """Pad short rows. A long one has shifted its cells, and cannot be trusted."""
    rows = len(batch.row_numbers)
    fits = _rows_equal(batch.columns[width:], [""] * (len(batch.columns) - width), rows)
    if not fits.all():
        raise SweepsError(
            f"Row {batch.row_numbers[fits.argmin()]} has more cells than the table's {width} columns. "
            f"Put quotes around text that holds the separator, or set {option('separator')}."
        )
    padding = [pa.repeat("", rows)] * (width - len(batch.columns))
    return Batch(batch.columns[:width] + padding, batch.row_numbers)


def _rows_equal(columns: Sequence[pa.Array], cells: Sequence[str], rows: int) -> NDArray[np.bool_]:
    equal = np.ones(rows, dtype=bool)
    for column, cell in zip(columns, cells, strict=True):
        if not equal.any():
            break
        equal &= np.asarray(pc.equal(pc.utf8_trim_whitespace(column), cell.strip()))
    return equal


def _is_filler(batch: Batch, header: Sequence[str] | None) -> NDArray[np.bool_]:
    """Empty rows, comments, and a repeated header with its title."""
    (first, *rest), rows = batch.columns, len(batch.row_numbers)
    if not rest:  # in a table of one column, an empty row is a missing value
        return np.zeros(rows, dtype=bool)
    lone = _rows_equal(rest, [""] * len(rest), rows)
    is_filler: NDArray[np.bool_] = lone & np.asarray(pc.match_substring_regex(first, r"^\s*($|# |```|\x1a)"))
    if header is not None:
        repeated = _rows_equal(batch.columns, header, rows)
        is_filler |= repeated
        is_filler[:-1] |= lone[:-1] & repeated[1:]
    return is_filler


def _ends_with_total(last: Batch, rows: Callable[[], Iterator[Batch]]) -> bool:
    """Whether the last row is labelled like `Total`, as no other row of the table is."""
    cells = [column[-1].as_py() for column in last.columns] if len(last.row_numbers) else [""]
    index = next((index for index, cell in enumerate(cells) if cell.strip()), 0)
    totals = (pc.match_substring_regex(batch.columns[index], _TOTAL).true_count for batch in rows())
    return bool(re.match(_TOTAL, cells[index])) and sum(totals) == 1
