"""CSV and its relatives, as batches of strings."""

import codecs
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import StringIO
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sweeps import system
from sweeps.errors import SweepsError, option
from sweeps.io import header
from sweeps.io.names import positions
from sweeps.io.source import HEAD_ROWS, Batch, Request, Source, check_size

SAMPLE_BYTES = 2**21
BLOCK_BYTES = 2**22  # parsed at a time, and so the limit for one row
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
SEPARATORS = "\t;,|"  # on a tie the earlier wins, since commas may be decimal marks

# What other code pages look like as Windows-1252: runs of accents, and signs or rare letters inside words.
_GARBLED = re.compile(
    r"[À-ÿ]{3}|[¡-ÿ]{5}|\b[À-ÖØ-öø-ÿ]{2}\b|[ýþðÞÐ]|ì[a-z]|ø[áí]|[ƒ†‡ˆ‹]\S"
    r"|[a-z][£¥¹³¿±¶¼¾Ÿ][^\W\d]|[£¥¯][a-zó]{3}"
)


def read_sample(path: Path) -> tuple[bytes, int]:
    """The first lines of a text file, and an estimate of how many it has."""
    with pa.OSFile(str(path)) as raw, pa.input_stream(raw, COMPRESSIONS.get(path.suffix.lower())) as stream:
        sample = stream.read(SAMPLE_BYTES)
        lines = sample.count(b"\n") + 1
        if len(sample) < SAMPLE_BYTES:
            return sample, lines
        if 10 * raw.tell() > SAMPLE_BYTES:
            lines = lines * raw.size() // raw.tell()
        else:  # packed so tightly that its size says little
            while block := stream.read(BLOCK_BYTES):
                check_size(lines := lines + block.count(b"\n"), 0)
    return sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"))], lines  # so that no character is cut


def open_delimited(path: Path, request: Request) -> Source:
    sample, estimated_rows = read_sample(path)
    text, encoding = _decode(sample, path, request)
    if not text.strip():
        raise SweepsError(f"{path} is empty. Export the table again.")
    lines = list(islice(StringIO(text, newline=""), HEAD_ROWS))
    file = _choose_dialect(_File(path, encoding), lines, request)
    head = file.split("".join(lines))
    file = replace(file, width=_usual_width(head)[0])
    has_line_breaks = file.quotes is None and len(head) < len(lines)  # inside cells
    if has_line_breaks and any(file.holds_rows(*cell) for row in head for cell in enumerate(row)):
        unquoted = replace(file, quotes=False).split("".join(lines))
        if _usual_width(unquoted)[1] >= _usual_width(head)[1] and "".join(lines).count('"') < len(lines):
            file, head = replace(file, quotes=False), unquoted  # they are inches or ditto marks
    if request.every_row and file.width > 1:
        file, head = replace(file, skip_blank_lines=True), [row for row in head if row != [""]]
    source = header.find_table(head, file.batches, request, estimated_rows)
    settings = {"encoding": encoding, "separator": file.separator, "quotes": file.quotes}
    return replace(source, settings=settings)


def _decode(sample: bytes, path: Path, request: Request) -> tuple[str, str]:
    """The text and its encoding. Code pages cannot be told apart, so only one is considered."""
    encoding, stored = request.options.encoding, request.stored.encoding
    stored = None if stored in ("utf_8", "utf_16") else stored
    try:
        if not encoding:
            candidates = ["utf_8", "utf_16", codecs.lookup(stored or "cp1252").name.replace("-", "_")]
            matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=np.inf)
            fitting = {name for match in matches for name in match.could_be_from_charset}
            encoding = next((name for name in candidates if name in fitting), stored or "utf_8")
        text = sample.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise _undecodable(path) from error
    except LookupError as error:
        raise SweepsError(f"{option('encoding')} is unknown: {error}. Use a name like 'cp1251'.") from error
    if encoding == "cp1252" and not (request.options.encoding or stored) and _GARBLED.search(text):
        raise _undecodable(path)
    return text, encoding


def _undecodable(path: Path) -> SweepsError:
    return SweepsError(
        f"{path} is not text in UTF-8, and its encoding cannot be told. "
        f"Save it as a UTF-8 CSV, or name the encoding, as in {option('encoding', 'cp1251')}."
    )


def _choose_dialect(file: _File, lines: list[str], request: Request) -> _File:
    """The separator and escapes that show the most expected names, and then give the most even rows."""
    text = "".join(lines[: np.clip(2**16 * len(lines) // sum(map(len, lines)), 5, 200)])
    stated, stored = request.options.separator, request.stored.separator or ""
    if stated and (not stated.isascii() or stated in '"\r\n'):
        raise SweepsError(f"{option('separator', stated)} cannot work. Use a character such as ';' or '|'.")
    separators = stated or [each for each in dict.fromkeys(stored + SEPARATORS) if each in text]
    if len(request.names) == 2 and request.every_row:  # a single feature, so perhaps no separator
        separators = [*separators, "\t"]
    dialects = [replace(file, separator=separator) for separator in separators] or [file]
    if '\\"' in "".join(lines):
        text, escaped = "".join(lines), [replace(dialect, backslashes=True) for dialect in dialects]
        dialects = escaped + dialects if re.search(r'\\"[^",;|\t\r\n]', text) else dialects + escaped

    def score(dialect: _File) -> tuple[int, float]:
        rows = dialect.split(text)
        found, (width, share) = header.best_match(rows, request.names)[0], _usual_width(rows)
        return found, share if found or width > 1 else 0

    file = max(dialects, key=score) if len(dialects) > 1 else dialects[0]
    inherited = request.stored.quotes if file.separator == stored else None
    return replace(file, quotes=inherited if request.options.quotes is None else request.options.quotes)


def _usual_width(rows: header.Grid) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if row != [""]) or Counter([1])
    [(width, count)] = widths.most_common(1)
    return width, count / widths.total()


@dataclass(frozen=True)
class _File:
    path: Path
    encoding: str
    separator: str = ","
    quotes: bool | None = None  # None honours them, and refuses one that swallows rows
    backslashes: bool = False  # they escape quotes, as MySQL writes them
    width: int = 1
    skip_blank_lines: bool = False

    def split(self, text: str) -> list[list[str]]:
        """The rows of a short text, each with its own number of cells."""
        uneven: deque[csv.InvalidRow] = deque()
        text = re.sub(rf'(?<={re.escape(self.separator)}) +"(?!")', '"', text)  # Arrow skips no spaces
        rows = [[cell] for cell in self._parse(self._bytes(text), 1, uneven).read_all()[0].to_pylist()]
        cells: dict[int, tuple[str, ...]] = {}
        for width in {row.actual_columns for row in uneven}:  # Arrow parses one width at a time
            alike = {row.number: row.text + "\n" for row in uneven if row.actual_columns == width}
            table = self._parse(pa.BufferReader("".join(alike.values()).encode()), width, deque()).read_all()
            cells.update(zip(alike, zip(*table.to_pydict().values(), strict=True), strict=False))
        for number in sorted(cells):
            rows.insert(number - 1, list(cells[number]))
        return rows

    def batches(self) -> Iterator[Batch]:
        """Every row of the file, titles and header included."""
        try:
            with pa.input_stream(self.path, COMPRESSIONS.get(self.path.suffix.lower())) as stream:
                for batch in self._read(stream):
                    self._check_quotes(batch)
                    yield batch
        except (pa.ArrowInvalid, UnicodeError, OSError) as error:
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise _undecodable(self.path) from error
            too_long = f"a row is longer than {BLOCK_BYTES >> 20} MB, the limit"
            raise SweepsError(
                f"Cannot read {self.path}: {too_long if 'straddl' in str(error) else error}. "
                "Check that the file is whole and that its quotes close."
            ) from error

    def holds_rows(self, index: int, cell: str) -> bool:
        """Whether a cell in this column is really several rows, which a stray quote has swallowed."""
        if self.width == 1 or ("\n" not in cell and "\r" not in cell):
            return False
        # Commas in prose stand before a space or, often enough to matter with two columns, end a line.
        after = "" if self.separator == "\t" else "(?! )" if self.width > 2 else r"\S"
        pattern = re.escape(self.separator) + after
        first, *middle, last = (len(re.findall(pattern, line)) for line in re.split(r"\r\n?|\n", cell))
        if not middle:
            return first + last == self.width - 1 and (self.separator == "\t" or cell[0] == self.separator)
        return first == self.width - 1 - index and 2 * middle.count(self.width - 1) > len(middle)

    def _check_quotes(self, batch: Batch) -> None:
        for index, column in enumerate(batch.columns if self.quotes is None else ()):
            if b"\n" in bytes(column.buffers()[2] or b""):  # far quicker than a search in each cell
                for row in pc.indices_nonzero(pc.match_substring(column, "\n")).to_pylist():
                    if self.holds_rows(index, column[row].as_py()):
                        raise SweepsError(
                            f"In {self.path}, row {batch.row_numbers[row]} opens a quote that swallows "
                            f"rows. Close it or, if it is ordinary text, set {option('quotes', False)}."
                        )

    def _read(self, stream: pa.NativeFile) -> Iterator[Batch]:
        """Arrow parses the rows of the usual width and hands over the others, which are put back here."""
        uneven: deque[csv.InvalidRow] = deque()
        start, encoding = 1, self.encoding
        if self.backslashes:
            text = stream.read(system.available_memory() // 8).decode(encoding)
            if stream.read(1):
                raise OSError("its backslash escapes need more memory than is free")
            stream, encoding = self._bytes(text), "utf8"
        reader = self._parse(stream, self.width, uneven, encoding)
        for columns in chain((parsed.columns for parsed in reader), [header.to_columns([], self.width)]):
            stop, rows = start + len(columns[0]), []
            while uneven and uneven[0].number <= stop:
                rows.append(uneven.popleft())
                stop += 1
            numbers = np.arange(start, stop)
            if rows:
                inserted = header.to_columns(self.split("".join(row.text + "\n" for row in rows)), self.width)
                columns += [pa.repeat("", len(columns[0]))] * (len(inserted) - self.width)
                order = np.argsort(np.argsort(np.isin(numbers, [row.number for row in rows]), kind="stable"))
                columns = [pa.concat_arrays(pair).take(order) for pair in zip(columns, inserted, strict=True)]
            blank = [row.number for row in rows if self.skip_blank_lines and not row.text.strip(" \x1a")]
            yield Batch(columns, numbers).filter(~np.isin(numbers, blank))
            start = stop

    def _bytes(self, text: str) -> pa.NativeFile:
        """Text for Arrow to parse. It would take MySQL's missing value, \\N, for an escaped N."""
        return pa.BufferReader((re.sub(r"(?<!\\)\\N", r"\\\\N", text) if self.backslashes else text).encode())

    def _parse(
        self, stream: pa.NativeFile, width: int, uneven: deque[csv.InvalidRow], encoding: str = "utf8"
    ) -> pa.RecordBatchReader:
        def set_aside(row: csv.InvalidRow) -> str:
            uneven.append(row)
            return "skip"

        check_size(0, width)
        names, size = positions(width), max(BLOCK_BYTES, width * 2**13)
        return csv.open_csv(
            stream,
            # With threads, uneven rows would come without their numbers.
            csv.ReadOptions(column_names=names, encoding=encoding, use_threads=False, block_size=size),
            csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quotes is not False and '"',
                escape_char=self.backslashes and "\\",
                newlines_in_values=True,
                ignore_empty_lines=self.skip_blank_lines,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
