"""A table whose columns the suite names by their positions."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from statistics import mode

from loadeval.datasets.tables.header import SAMPLE_ROWS, NumberedRow, name_key
from loadeval.datasets.tables.table import Scan
from loadeval.messages.phrase import phrase


def scan_by_position(
    scan: Scan, positions: set[str], expect: Collection[str], misfits: list[tuple[int, str]]
) -> Scan | None:
    """`scan` is the table read as if it had no header, and `expect` are names that one might hold.

    None means that the table does have a header, whose names are these numbers.
    """
    sample = list(islice(scan.rows, SAMPLE_ROWS))
    if sample:
        number, first_row = sample[0]
        cells = {name_key(str(cell)) for cell in first_row.values()}
        if len(cells) > 1 and cells >= positions and all(map(str.isdigit, cells)):
            return None
        if len(cells.intersection(expect) - positions) >= min(len(cells), 2):
            scan.reading.leave_out_row(number, phrase("case_file.header"))
            del sample[0]
    usual_width = mode([max(map(int, row), default=0) for _, row in sample] or [0])
    width = max(usual_width, *map(int, positions))
    scan.rows = _no_wider_than(width, chain(sample, scan.rows), misfits)
    return scan


def _no_wider_than(
    width: int, rows: Iterator[NumberedRow], misfits: list[tuple[int, str]]
) -> Iterator[NumberedRow]:
    """A separator inside a text would move a part of it into the label's position."""
    for number, row in rows:
        if (cells := int(next(reversed(row), 0))) > width:
            misfits.append((number, f"{cells} cells, but most rows have {width}"))
        else:
            yield number, row
