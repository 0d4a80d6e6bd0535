"""CSV and its relatives, as batches of text."""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import charset_normalizer
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

from sweeps.errors import SweepsError, option
from sweeps.io import header
from sweeps.io.source import HEAD_ROWS, Batch, Request, Source, check_size

SAMPLE_BYTES = 2**21
SNIFFED_CHARACTERS = 2**16
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_DECIMAL_COMMA_CELL = re.compile(r"(?<![^;\t|\n])[^,;\t|\n\"]*\d,\d[^,;\t|\n\"]*(?![^;\t|\n])")


def open_delimited(path: Path, request: Request) -> Source:
    with _open_bytes(path) as stream:
        sample = stream.read(SAMPLE_BYTES)
    if len(sample) == SAMPLE_BYTES:
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"))]  # so that no character is cut
    try:
        encoding = _encoding(sample, request)
        text = sample.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise _undecodable(path) from error
    except LookupError as error:
        raise SweepsError(
            f"{request.options.encoding!r} is no known {option('encoding')}. Use a name like 'cp1251'."
        ) from error
    if not text.strip():
        raise SweepsError(f"{path} is empty. Export the table again.")

    separator, escape = _dialect(text)
    chosen = request.options.separator
    if chosen and (chosen in text.partition("\n")[0] or not request.inherited):
        separator = chosen
    if not separator.isascii() or separator in '"\r\n':
        raise SweepsError(
            f"{separator!r} cannot be the {option('separator')}. Use a character such as ';' or '|'."
        )

    file = _File(path, encoding, separator, escape)
    head = file.split(text, HEAD_ROWS)
    width = Counter(len(row) for row in head if row).most_common(1)[0][0]
    check_size(0, width)
    estimated_rows = (text.count("\n") + 1) * max(1, path.stat().st_size // len(sample))
    source = header.find_table(head, lambda: file.batches(width), request, estimated_rows)
    return replace(source, comma_separated=separator == ",")


def _open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression=COMPRESSIONS.get(path.suffix.lower()))


def _encoding(sample: bytes, request: Request) -> str:
    chosen = request.options.encoding
    if chosen and not request.inherited:
        return chosen
    # Among many code pages the detector errs, and differently from one file to the next.
    legacy = charset_normalizer.utils.iana_name(codecs.lookup(chosen or "cp1252").name, strict=False)
    candidates = ["utf_8", "utf_16", legacy]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=np.inf)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in candidates if name in fitting), "utf_8")


def _undecodable(path: Path) -> SweepsError:
    return SweepsError(
        f"{path} is not text in a known encoding. Save it as a UTF-8 CSV, or set {option('encoding')}."
    )


def _dialect(text: str) -> tuple[str, str | None]:
    """The separator, and the character that escapes a quote if quotes are not doubled."""
    sample = _DECIMAL_COMMA_CELL.sub("0", _first_rows(text))  # they would pass for two cells
    with TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as connection:
        file = Path(folder, "sample.csv")
        file.write_text(sample + "\n", encoding="utf-8")
        try:
            [(separator, escape)] = connection.execute(
                "SELECT Delimiter, Escape FROM sniff_csv(?, all_varchar = true, null_padding = true, "
                "ignore_errors = true, comment = '')",
                [str(file)],
            ).fetchall()
        except duckdb.Error as error:
            raise SweepsError("The file does not look like a table. Save it as CSV with a header.") from error
    return separator, escape if escape == "\\" else None


def _first_rows(text: str) -> str:
    """A few whole lines that do not end inside quotes."""
    lines = text[: SNIFFED_CHARACTERS + text[SNIFFED_CHARACTERS:].find("\n") + 1].splitlines()[:200]
    quotes = np.cumsum([line.count('"') - line.count('\\"') for line in lines])
    return "\n".join(lines[: max(np.flatnonzero(quotes % 2 == 0), default=0) + 1])


@dataclass(frozen=True)
class _File:
    path: Path
    encoding: str
    separator: str
    escape: str | None

    def split(self, text: str, limit: int) -> list[list[str]]:
        """Rows of any length. This is slow, so it serves only the first rows and the uneven ones."""
        rows = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.separator,
            escapechar=self.escape,
            skipinitialspace=self.separator != " ",
        )
        usual_limit = csv.field_size_limit(len(text))  # a global, so it is put back
        try:
            return list(islice(rows, limit))
        finally:
            csv.field_size_limit(usual_limit)

    def batches(self, width: int) -> Iterator[Batch]:
        """Every row of the file, titles and header included."""
        last = None
        try:
            for last in self._in_order(width):
                yield last
        except (pa.ArrowInvalid, UnicodeError, OSError) as error:
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise _undecodable(self.path) from error
            raise SweepsError(
                f"Cannot read {self.path}: {error}. Check that the file is whole and that its quotes close."
            ) from error
        if last and any(self._holds_rows(column[-1].as_py(), width) for column in last.columns):
            raise SweepsError(
                f"In {self.path}, row {last.row_numbers[-1]} opens a quote that never closes. "
                "Close or remove it."
            )

    def _holds_rows(self, cell: str, width: int) -> bool:
        """A quote that never closes swallows the rest of the file into one cell."""
        lines = cell.strip().splitlines()[1:]
        return (
            cell.endswith(("\n", "\r")) and bool(lines) and lines[-1].count(self.separator) == width - 1 > 0
        )

    def _in_order(self, width: int) -> Iterator[Batch]:
        """Arrow parses the rows of the usual width and hands over the others, which are put back here."""
        uneven: deque[tuple[int, list[str]]] = deque()

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            uneven.append((row.number, self.split(row.text + "\n", 1)[0]))
            return "skip"

        start = 1
        with _open_bytes(self.path) as stream:
            for parsed in self._reader(stream, width, set_aside):
                stop, others = start + parsed.num_rows, {}
                while uneven and uneven[0][0] <= stop:
                    number, cells = uneven.popleft()
                    others[number - start] = cells
                    stop += 1
                if stop > start:
                    yield Batch(_merged(parsed.columns, others), np.arange(start, stop))
                start = stop
        if uneven:
            rows = [cells for _, cells in uneven]
            yield Batch(header.to_columns(rows), np.arange(start, start + len(rows)))

    def _reader(self, stream: pa.NativeFile, width: int, on_uneven: object) -> pa.RecordBatchReader:
        names = [str(position) for position in range(width)]
        return pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=names,
                encoding=self.encoding,
                use_threads=False,  # with threads, uneven rows come without their numbers
                block_size=max(2**22, width * 2**13),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                escape_char=self.escape or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )


def _merged(columns: list[pa.Array], others: dict[int, list[str]]) -> list[pa.Array]:
    """The columns with other rows inserted at the given codes, and all padded to one width."""
    if not others:
        return columns
    rows = len(columns[0])
    inserted = header.to_columns(list(others.values()), len(columns))
    columns = columns + [pa.repeat("", rows)] * (len(inserted) - len(columns))
    is_inserted = np.isin(np.arange(rows + len(others)), list(others))
    order = np.argsort(np.argsort(is_inserted, kind="stable"))
    return [pa.concat_arrays(pair).take(order) for pair in zip(columns, inserted, strict=True)]
