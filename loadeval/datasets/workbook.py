"""Rows of a spreadsheet, as text."""

import datetime
import zipfile
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from loadeval.core.errors import InputError, suggest
from loadeval.datasets.files import MAX_BYTES, check_file
from loadeval.datasets.header import SAMPLE_ROWS, NumberedCells, find_header


def workbook_rows(
    path: Path, sheet: str | None, expect: Collection[str]
) -> Iterator[NumberedCells]:
    check_file(path)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"{path}: unpacks to more than the limit of 1 GB")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield from _rows(_choose_sheet(path, book, sheet, expect))
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path}: not a workbook that can be read: {error}") from None


def _choose_sheet(
    path: Path, book: CalamineWorkbook, wanted: str | None, expect: Collection[str]
) -> CalamineSheet:
    if wanted is not None:
        for name in book.sheet_names:
            if name.casefold() == wanted.casefold():
                return _sheet(path, book, name)
        raise InputError(f"{path}: no sheet '{wanted}'; {suggest(wanted, book.sheet_names)}")
    found = []
    for about in book.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet:
            sheet = _sheet(path, book, about.name)
            if sample := list(islice(_rows(sheet), SAMPLE_ROWS)):
                header = find_header(sample, expect)
                found.append(((header.expected_names > 0, header.has_several_columns), sheet))
    if not found:
        raise InputError(f"{path}: the workbook is empty")
    # A cover or a sheet of notes is no rival to a table.
    best_rank = max(rank for rank, _ in found)
    best = [sheet for rank, sheet in found if rank == best_rank]
    if len(best) > 1:
        names = ", ".join(sheet.name for sheet in best)
        raise InputError(f"{path}: several sheets hold a table; set `sheet` to one of {names}")
    return best[0]


def _sheet(path: Path, book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")


def _rows(sheet: CalamineSheet) -> Iterator[NumberedCells]:
    if sheet.start is None:
        return
    first_row, first_column = sheet.start
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    # A label merged down several rows belongs to each of them.
    for (top, left), (bottom, _) in _merged_ranges(sheet):
        top, left = top - first_row, left - first_column
        if 0 <= top < len(rows) and 0 <= left < len(rows[top]):
            for row in rows[top + 1 : bottom - first_row + 1]:
                if any(cell != "" for cell in row):
                    row[left] = rows[top][left]
    for number, values in enumerate(rows, first_row + 1):
        cells = [_cell_text(cell) for cell in values]
        if any(cells):
            yield number, cells


def _merged_ranges(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except CalamineError:
        # The library does not read merged cells from an .ods file.
        return []


def _cell_text(cell: object) -> str:
    match cell:
        case str():
            return cell.strip()
        case bool():
            return str(cell).lower()
        case float():
            # A sheet keeps 15 digits, so any more are only binary rounding.
            return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}"
        case datetime.datetime():
            return f"{cell.date()} {_cell_text(cell.time())}"
        case datetime.time():
            return cell.isoformat("auto" if cell.second or cell.microsecond else "minutes")
        case datetime.timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
        case CellError():
            return cell.value
    return str(cell)
