"""Rows of a spreadsheet, as text."""

import zlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook

from loadeval.core.errors import InputError, suggest
from loadeval.core.reading import Reading
from loadeval.datasets.files import MAX_BYTES
from loadeval.datasets.signatures import binary_kind
from loadeval.datasets.tables.header import SAMPLE_ROWS, NumberedCells, find_header
from loadeval.datasets.tables.workbooks.ods import CONTENT_PART, ods_entries
from loadeval.datasets.tables.workbooks.sheet import Sheet, SheetEntry, cell_name
from loadeval.datasets.tables.workbooks.xls import xls_entries
from loadeval.datasets.tables.workbooks.xlsx import WORKBOOK_PART, XlsxBook
from loadeval.messages.phrase import phrase

# No table has this many empty columns inside it, so cells beyond them are no part of it.
_FAR_COLUMNS = 50
# The library could read XLSB, but one stray cell in it would exhaust the memory.
_OTHER_ARCHIVES = {
    "xl/workbook.bin": "a binary workbook (XLSB); save it as XLSX",
    "word/document.xml": "a Word document; copy its table into a spreadsheet",
}
# A damaged file may fail in any of these ways, as it is unpacked or parsed.
_DAMAGE = (
    *(CalamineError, BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ParseError, LookupError, ValueError, ArithmeticError),
)


def workbook_rows(
    path: Path, wanted: str | None, expect: Collection[str], as_shown: bool, reading: Reading
) -> Iterator[NumberedCells]:
    try:
        with ExitStack() as stack:
            reading.format, entries = _open(path, as_shown, stack)
            reading.sheet, sheet = _choose_sheet(path, entries, wanted, expect)
    except _DAMAGE as error:
        kind = binary_kind(path)
        cause = f"{kind.name}, but " if kind else ""
        raise InputError(
            f"{path}: {cause}not a workbook that can be read ({error}); "
            "open it in a spreadsheet, and save it as XLSX with no password"
        ) from None
    if wanted is None and len(entries) > 1:
        others = [entry.name for entry in entries if entry.name != reading.sheet]
        reading.note(phrase("data_file.other_sheets", count=len(others), first=others[0]))
    if sheet.has_hidden_cells:
        reading.note(phrase("data_file.hidden_cells"))
    if sheet.lacks_formats and as_shown:
        reading.note(phrase("data_file.no_formats"))
    return _rows(sheet, reading)


def _open(path: Path, as_shown: bool, stack: ExitStack) -> tuple[str, list[SheetEntry]]:
    """The format's name, which the content decides, and the sheets."""
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK" and is_zipfile(file)
    if is_archive:
        archive = stack.enter_context(ZipFile(path))
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path}: unpacks to more than the limit of 1 GB")
        parts = {name.replace("\\", "/").lower() for name in archive.namelist()}
        if WORKBOOK_PART in parts:
            return "XLSX", XlsxBook(archive, as_shown).entries()
        if CONTENT_PART in parts:
            return "ODS", ods_entries(archive, as_shown)
        cause = next((its for part, its in _OTHER_ARCHIVES.items() if part in parts), None)
        raise InputError(f"{path}: {cause or 'a zip archive; unpack it, and name the file inside'}")
    with path.open("rb") as file:
        book = stack.enter_context(CalamineWorkbook.from_filelike(file))
    return "XLS", xls_entries(book)


def _choose_sheet(
    path: Path, entries: list[SheetEntry], wanted: str | None, expect: Collection[str]
) -> tuple[str, Sheet]:
    if wanted is not None:
        for entry in entries:
            if entry.name.casefold() == wanted.casefold():
                return entry.name, entry.read()
        names = [entry.name for entry in entries]
        raise InputError(f"{path}: no sheet '{wanted}'; {suggest(wanted, names)}")
    found = []
    for entry in entries:
        sheet = entry.read() if entry.is_visible else Sheet()
        if sample := list(islice(_rows(sheet, Reading("", "")), SAMPLE_ROWS)):
            header = find_header(sample, expect)
            found.append(((header.expected_names > 0, header.has_several_columns), entry, sheet))
    if not found:
        hidden = ", ".join(entry.name for entry in entries if not entry.is_visible)
        hint = f", but for hidden sheets; show one, or set `sheet`: {hidden}" if hidden else ""
        raise InputError(f"{path}: the workbook is empty{hint}")
    # A cover or a sheet of notes is no rival to a table.
    best_rank = max(rank for rank, _, _ in found)
    best = {entry.name: sheet for rank, entry, sheet in found if rank == best_rank}
    if len(best) > 1:
        choices = ", ".join(best)
        raise InputError(f"{path}: several sheets hold a table; set `sheet` to one of {choices}")
    return best.popitem()


def _rows(sheet: Sheet, reading: Reading) -> Iterator[NumberedCells]:
    numbers, last_column = sorted(sheet.rows), _last_column(sheet)
    most_filled = max(map(len, sheet.rows.values()), default=0)
    headings = set()
    for top, left, bottom, right in sheet.merges:
        if text := sheet.rows.get(top, {}).get(left):
            if len(sheet.rows[top]) == 1 and 1 < most_filled <= right - left + 1:
                headings.add(top)
            # A label merged down several rows belongs to each of them.
            for number in numbers[bisect_right(numbers, top) : bisect_right(numbers, bottom)]:
                sheet.rows[number][left] = text
    for number in numbers:
        filled = sheet.rows[number]
        if (column := max(filled)) > last_column:
            reading.note(phrase("data_file.stray_cell", cell=cell_name(number, column)))
        cells = [filled.get(column, "") for column in range(1, last_column + 1)]
        if number in headings:
            reading.leave_out_row(number, phrase("data_file.heading"))
        elif any(cells):
            yield number, cells


def _last_column(sheet: Sheet) -> int:
    """Where the table ends: at a wide gap that has most of the cells to its left."""
    counts = Counter(column for cells in sheet.rows.values() for column in cells)
    last, seen, total = 0, 0, counts.total()
    for column in sorted(counts):
        if column - last > _FAR_COLUMNS and seen > total - seen:
            break
        last, seen = column, seen + counts[column]
    return last
