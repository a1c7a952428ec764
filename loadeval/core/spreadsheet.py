"""CSV that a spreadsheet opens as it was written."""

import csv
import io
from collections.abc import Iterable

from loadeval.core.text import printable

# Without this byte-order mark, Excel reads UTF-8 as the local code page.
BOM = "\ufeff"
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def text_row(cells: Iterable[str]) -> str:
    row = io.StringIO()
    writer = csv.writer(row, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_as_text_cell(printable(cell)) for cell in cells)
    return row.getvalue()


def _as_text_cell(cell: str) -> str:
    """An apostrophe keeps a cell from being run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell
