"""The sheets of an XLS file, whose cells the library gives without their number formats."""

from collections.abc import Iterator, Sequence
from functools import partial

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from loadeval.datasets.tables.workbooks.number_formats import plain_text
from loadeval.datasets.tables.workbooks.sheet import Merge, Sheet, SheetEntry


def xls_entries(book: CalamineWorkbook) -> list[SheetEntry]:
    return [
        SheetEntry(it.name, it.visible == SheetVisibleEnum.Visible, partial(_read, book, it.name))
        for it in book.sheets_metadata
    ]


def _read(book: CalamineWorkbook, name: str) -> Sheet:
    stored, sheet = book.get_sheet_by_name(name, load_merged_cells=True), Sheet()
    if stored.start is None:
        return sheet
    # The library starts at the sheet's first row, but at the first column that is in use.
    rows: Iterator[Sequence[object]] = stored.iter_rows(preserve_errors=True)
    for number, values in enumerate(rows, 1):
        if values.count("") < len(values):
            sheet.lacks_formats |= not {int, float}.isdisjoint(map(type, values))
            texts = (it.value if isinstance(it, CellError) else plain_text(it) for it in values)
            if cells := {at: text for at, text in enumerate(texts, stored.start[1] + 1) if text}:
                sheet.rows[number] = cells
    for first, last in stored.merged_cell_ranges:
        sheet.merges.append(Merge(*(place + 1 for place in (*first, *last))))
    return sheet
