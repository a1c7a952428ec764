"""CSV that a spreadsheet opens as it was written."""

import csv
import io
import re
from collections.abc import Iterable

from loadeval.core.text import printable

# Without this byte-order mark, Excel reads UTF-8 as the local code page.
BOM = "\ufeff"
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
# Excel holds 32,767 characters in a cell.
_MAX_CELL = 30_000
# A spreadsheet would turn 007 into 7, 1-2 into a date, and a long number into 1.38E+11.
_NOT_KEPT = re.compile(r"0\d+|\d{12,}|\d+(?:[-/:eE]\d+)+|\d+\.\d*0")


def text_row(cells: Iterable[str]) -> str:
    row = io.StringIO()
    writer = csv.writer(row, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_as_text_cell(printable(cell)) for cell in cells)
    return row.getvalue()


def _as_text_cell(cell: str) -> str:
    """An apostrophe keeps a cell from being run as a formula, or changed as a number."""
    is_at_risk = cell.lstrip().startswith(_FORMULA_STARTS) or _NOT_KEPT.fullmatch(cell.strip())
    shown = cell if len(cell) <= _MAX_CELL else f"{cell[:_MAX_CELL]}…"
    return f"'{shown}" if is_at_risk else shown
