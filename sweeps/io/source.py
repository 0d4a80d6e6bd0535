"""What every kind of input becomes: named Arrow columns that arrive in batches, within size limits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.config.spec import ReadingSpec
from sweeps.errors import SweepsError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
BYTES_PER_CELL = 20  # reading holds each cell twice as a float64, and training needs room beside the table
HEAD_ROWS = 1_000
STRINGS = (pa.string(), pa.large_string())

# These two sets are part of the stored format: a change would alter what stored models predict.
# Among words, only the first means that a value is missing: "None" and "-" are often real values.
MISSING_WORDS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
MISSING_NUMBERS = MISSING_WORDS | {
    change_case(word)
    for word in ("na", "n/a", "n.a.", "nan", "null", "none", "missing", "-", "--", "–", "—", ".", "..")
    for change_case in (str.lower, str.upper, str.title)
}

RowNumbers = NDArray[np.intp]  # as the user would find them: from 1, and counting a file's header


class Batch(NamedTuple):
    columns: list[pa.Array]
    row_numbers: RowNumbers

    def filter(self, wanted: NDArray[np.bool_]) -> Batch:
        if wanted.all():
            return self
        mask = pa.array(wanted)
        return Batch([column.filter(mask) for column in self.columns], self.row_numbers[wanted])


@dataclass(frozen=True)
class Request:
    """What the caller knows about a table before it is opened."""

    names: Sequence[str]  # columns that should be there; they point out the sheet and the header
    options: ReadingSpec  # stated for this file
    stored: ReadingSpec  # how the training file was read, which holds where it suits this one
    every_row: bool = False  # for prediction: no row is left out as units, totals or empty


@dataclass(frozen=True)
class Source:
    """An opened table."""

    names: list[str]
    batches: Callable[[], Iterator[Batch]]  # each call starts again from the top
    estimated_rows: int
    head: list[pa.Array]  # the first rows of the columns that hold strings
    has_header: bool = True
    types: dict[str, pa.DataType] = field(default_factory=dict)  # empty for formats without types
    index_names: Sequence[str] = ()  # columns that pandas stored as its index
    settings: dict[str, Any] = field(default_factory=dict)  # the fields of ReadingSpec that were decided
    notes: dict[str, str] = field(default_factory=dict)  # by topic; complete once the batches are read

    def rename(self, names: list[str]) -> Source:
        return replace(self, names=names, types=dict(zip(names, self.types.values(), strict=False)))

    def select(self, names: list[str]) -> Source:
        """These columns, in this order."""
        positions = list(map({name: index for index, name in enumerate(self.names)}.__getitem__, names))

        def batches() -> Iterator[Batch]:
            for columns, row_numbers in self.batches():
                yield Batch([columns[index] for index in positions], row_numbers)

        types = {name: self.types[name] for name in names if name in self.types}
        return replace(self, names=names, batches=batches, types=types)

    def has_type(self, name: str, test: Callable[[pa.DataType], bool]) -> bool:
        return name in self.types and test(self.types[name])


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise SweepsError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Select or combine columns first."
        )
    if rows > MAX_ROWS:
        raise SweepsError(f"The table has more than {MAX_ROWS:,} rows, the limit. Use a sample of them.")


def check_memory(rows: int, columns: int, available: int, held: int = 0) -> None:
    needed = max(rows * columns * BYTES_PER_CELL, 3 * held)  # long text takes more than its cells' share
    if needed > available:
        raise SweepsError(
            f"About {rows:,} rows of {columns:,} columns need {needed / 1e9:.1f} GB of memory, and "
            f"{available / 1e9:.1f} GB is free. Use a sample of the rows, fewer columns or a larger machine."
        )
