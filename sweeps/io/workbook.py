"""Excel and OpenDocument sheets, as batches of strings."""

import re
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import reduce
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sweeps.errors import SweepsError, option, suggest
from sweeps.io import header
from sweeps.io.source import HEAD_ROWS, Batch, Request, Source

MAX_SPARSE_CELLS = 5_000_000  # in the rectangle around a sheet's values, if nearly all of it is empty

_FILLED_CELL = rb' r="([A-Z]+)\d+"[^>/]*>'  # in a sheet's XML, where an empty cell ends with />


def open_workbook(path: Path, request: Request) -> Source:
    fill_merged = False not in (request.options.fill_merged, request.stored.fill_merged)
    fill = fill_merged and path.suffix.lower() != ".ods"  # calamine finds no merged cells in these
    try:
        _check_far_cells(path)
        with CalamineWorkbook.from_path(path) as book:
            names = _candidates(book, request)
            sheets = [book.get_sheet_by_name(name, load_merged_cells=fill) for name in names]
    except (CalamineError, BadZipFile) as error:
        raise SweepsError(f"Cannot open {path} as a workbook: {error}. Save it again, or as CSV.") from error
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise SweepsError(f"{path} has no visible cells to read. Check the file, and {option('sheet')}.")

    scores = [header.best_match(_rows(sheet, header.HEADER_ROWS), request.names)[0] for sheet in sheets]
    sheet, *rivals = (sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores))
    rows, left = _rows(sheet), sheet.start[1] if sheet.start else 0
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if fill else ():
        for row in rows[top + 1 : bottom + 1] if 0 <= column - left < sheet.width else ():
            row[column - left] = rows[top][column - left]
    batch = Batch(header.to_columns(rows), np.arange(1, len(rows) + 1))
    source = header.find_table(rows[:HEAD_ROWS], lambda: iter([batch]), request, len(rows))
    if rivals:
        remedy = f"To change, set {option('sheet')}."
        source.notes["sheet"] = f"Read sheet {sheet.name!r}, not {rivals[0].name!r}. {remedy}"
    return replace(source, settings={"sheet": sheet.name, "fill_merged": fill_merged})


def _check_far_cells(path: Path) -> None:
    """calamine fills the whole rectangle around a sheet's values, so one far cell can take gigabytes."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            columns: Counter[bytes] = Counter()
            height = 0
            with archive.open(name) as xml:
                while block := xml.read(2**22):
                    columns.update(re.findall(_FILLED_CELL, block))
                    if last := re.match(b"(?s).*" + _FILLED_CELL.replace(rb"\d+", rb"(\d+)"), block):
                        height = int(last[2])
            numbers = (reduce(lambda number, code: 26 * number + code - 64, each, 0) for each in columns)
            filled, width = columns.total(), max(numbers, default=0)
            if height * width > max(MAX_SPARSE_CELLS, 50 * filled):
                raise SweepsError(
                    f"A sheet of {path} has only {filled:,} values, but they reach row {height:,} and column "
                    f"{width:,}. Delete the cells far from the table, or save the table as CSV."
                )


def _candidates(book: CalamineWorkbook, request: Request) -> list[str]:
    """The sheet that is asked for, or else the one that was trained on and the visible ones."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names: dict[object, str] = dict(enumerate((sheet.name for sheet in sheets), start=1))
    names |= {name: name for name in names.values()}
    stated = request.options.sheet
    chosen = request.stored.sheet if stated is None else stated
    found = [names[key] for key in (str(chosen), chosen) if key in names][:1]
    if stated is None:
        found += [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    elif not found:
        raise SweepsError(f"The workbook has no sheet {stated!r}. {suggest(str(stated), book.sheet_names)}")
    return list(dict.fromkeys(found))


def _rows(sheet: CalamineSheet, limit: int | None = None) -> list[list[str]]:
    left = sheet.start[1] if sheet.start else 0  # empty rows stay, so that row numbers are the sheet's
    return [list(map(_string, row[left:])) for row in sheet.to_python(skip_empty_area=False, nrows=limit)]


def _string(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(pd.Timedelta(cell) if isinstance(cell, timedelta) else cell)
