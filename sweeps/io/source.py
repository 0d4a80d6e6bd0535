"""What every kind of input becomes: named columns that arrive in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from sweeps.columns.schema import DecimalMark
from sweeps.config.spec import ReadingSpec
from sweeps.data.dataset import Rows


class Batch(NamedTuple):
    columns: list[pa.Array]
    row_numbers: Rows  # as the user would find them: from 1, and counting a file's header


@dataclass(frozen=True)
class Request:
    """What the caller knows about a table before it is opened."""

    options: ReadingSpec
    names: Sequence[str]  # columns that should be there; they point out the sheet and the header
    inherited: bool = False  # the options were written for the training file, and may not suit this one


@dataclass(frozen=True)
class Source:
    names: list[str]
    batches: Callable[[], Iterator[Batch]]  # each call starts again from the top
    estimated_rows: int
    has_header: bool = True
    decimal: DecimalMark | None = None  # where the first rows prove it
    comma_separated: bool = False
    categorical: frozenset[str] = frozenset()  # columns whose own type says that they are categories
    types: dict[str, pa.DataType] = field(default_factory=dict)  # empty for formats without types
    notes: list[str] = field(default_factory=list)  # grows while the batches are read
