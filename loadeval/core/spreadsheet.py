"""CSV that a spreadsheet opens as it was written."""

import csv
import io
from collections.abc import Iterable

from loadeval.core.text import printable

BOM = "\ufeff"  # without it, Excel reads UTF-8 as the local code page


def text_row(cells: Iterable[str]) -> str:
    """An apostrophe keeps a cell from being run as a formula."""
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(
        f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell
        for cell in map(printable, cells)
    )
    return row.getvalue()
