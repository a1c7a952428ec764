"""Finds the header among a table's first rows, under any title."""

from collections.abc import Collection, Sequence
from statistics import multimode
from typing import Any, NamedTuple

# This is a row's line or row number, and its trimmed cells.
NumberedCells = tuple[int, list[str]]
# This is a row by column name, without its empty cells. Values are text, except those from JSON.
TableRow = dict[str, Any]
NumberedRow = tuple[int, TableRow]
_MAX_TITLE_ROWS = 20
# With this many rows in the sample, the table's own outnumber those of the longest title.
SAMPLE_ROWS = 60


class Header(NamedTuple):
    """Of two ways to read a file, the one with the greater Header is the likelier."""

    expected_names: int
    has_several_columns: bool
    fitting_rows: int  # These are the sampled rows that are as long as it is.
    earliness: int  # This is its place in the sample, negated so that an earlier row is greater.
    width: int

    @property
    def place(self) -> int:
        return -self.earliness


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return name.strip().casefold()


def width(cells: Sequence[str]) -> int:
    """Without the empty cells that spreadsheets add at the end."""
    count = len(cells)
    while count and not cells[count - 1]:
        count -= 1
    return count


def find_header(sample: Sequence[NumberedCells], expect: Collection[str]) -> Header:
    """The row with the most expected names, or else the first as wide as the rows mostly are."""
    rows = [cells for _, cells in sample]
    top = rows[: _MAX_TITLE_ROWS + 1]
    names_found = [len({name_key(cell) for cell in cells} & set(expect)) for cells in top]
    if any(names_found):
        # A title may be one expected word, so of two equals the row with more cells wins.
        place = max(range(len(top)), key=lambda at: (names_found[at], _filled(top[at]) > 1))
    else:
        place = _place_by_shape(sample)
    if rows[place + 1 :] and _completes(rows[place + 1], rows[place]):
        place += 1
    size = width(rows[place])
    fitting_rows = sum(width(cells) <= size <= len(cells) for cells in rows[place:])
    return Header(max(names_found), size > 1, fitting_rows, -place, size)


def _completes(lower: list[str], upper: list[str]) -> bool:
    """In a header of two rows, some names span both, and the others stand under a group's name."""
    pairs = list(zip(upper, lower, strict=False))
    spans_both = any(above and above == below for above, below in pairs)
    return spans_both and any(below and not above for above, below in pairs[1:])


def _place_by_shape(sample: Sequence[NumberedCells]) -> int:
    rows = [cells for _, cells in sample]
    usual_width = max(multimode(map(width, rows)))
    # A title fills one cell, so a header must fill two, unless the table has only one column.
    least_filled = min(2, max(multimode(map(len, rows))), max(map(_filled, rows)))

    def may_be_header(cells: list[str], below: list[str]) -> bool:
        # The index that pandas writes has no name, and counts as a cell of the header.
        has_index = not cells[0] and below[0].isdigit()
        wide_enough = width(cells) >= usual_width and _filled(cells) + has_index >= least_filled
        return wide_enough and not _is_remark(cells)

    top = zip(rows[: _MAX_TITLE_ROWS + 1], [*rows[1:], [""]], strict=False)
    place = next((place for place, pair in enumerate(top) if may_be_header(*pair)), 0)
    # Several cells right above that row are no title, but a header that the rows overflow.
    while place:
        (number_above, above), (number, _) = sample[place - 1], sample[place]
        if number_above + 1 != number or _filled(above) < 2 or _is_remark(above):
            break
        place -= 1
    return place


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _is_remark(cells: list[str]) -> bool:
    """Like `# exported in May` or `Author:,Li`."""
    return cells[0].startswith("# ") or cells[0].endswith((":", "："))
