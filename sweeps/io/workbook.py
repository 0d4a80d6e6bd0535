"""Excel and OpenDocument sheets, as batches of text."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from sweeps.errors import SweepsError, option, suggest
from sweeps.io import header
from sweeps.io.source import HEAD_ROWS, Batch, Request, Source


def open_workbook(path: Path, request: Request) -> Source:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False) for name in _candidates(names, request)
            ]
    except CalamineError as error:
        raise SweepsError(f"Cannot open {path} as a workbook: {error}. Save it again, or as CSV.") from error
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise SweepsError(f"{path} has no cells to read. Check the file, and {option('sheet')}.")

    scores = [header.best_match(_rows(sheet, header.HEADER_ROWS), request.names)[0] for sheet in sheets]
    sheet, *rivals = (sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores))
    rows = _rows(sheet)
    batch = Batch(header.to_columns(rows), np.arange(1, len(rows) + 1))

    def batches() -> Iterator[Batch]:
        yield batch

    source = header.find_table(rows[:HEAD_ROWS], batches, request, len(rows))
    if rivals:
        source.notes.append(
            f"Read sheet {sheet.name!r}, not {rivals[0].name!r}. To change, set {option('sheet')}."
        )
    return source


def _candidates(names: list[str], request: Request) -> list[str]:
    chosen = request.options.sheet
    if chosen is None:
        return names
    if str(chosen) in names:
        return [str(chosen)]
    if isinstance(chosen, int) and 1 <= chosen <= len(names):
        return [names[chosen - 1]]
    if request.inherited:
        return names
    raise SweepsError(f"The workbook has no sheet {chosen!r}. {suggest(str(chosen), names)}")


def _rows(sheet: CalamineSheet, limit: int | None = None) -> list[list[str]]:
    left = sheet.start[1] if sheet.start else 0  # empty rows stay, so that row numbers are the sheet's
    return [list(map(_text, row[left:])) for row in sheet.to_python(skip_empty_area=False, nrows=limit)]


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
