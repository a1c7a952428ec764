"""Finds the header among a table's first rows, under any title."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

Row = tuple[int, list[str]]  # its line or row number, and its trimmed cells
SAMPLE_ROWS = 60
MAX_TITLE_ROWS = 20


class Header(NamedTuple):
    """Of two ways to read a file, the one with the greater Header is the likelier."""

    known: int  # expected names in it
    several: bool  # it has more than one column
    regular: int  # rows as long as it is
    earliness: int
    width: int

    @property
    def place(self) -> int:
        return -self.earliness


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return name.strip().casefold()


def width(cells: Sequence[str]) -> int:
    """Without the empty cells that spreadsheets add at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def find_header(sample: Sequence[Row], expect: Collection[str]) -> Header:
    """The row with the most expected names, or else the first as wide as the rows mostly are."""
    rows = [cells for _, cells in sample]
    top = rows[: MAX_TITLE_ROWS + 1]
    known = [len({name_key(cell) for cell in cells} & set(expect)) for cells in top]
    if any(known):
        place = max(range(len(top)), key=lambda place: (known[place], _filled(top[place]) > 1))
    else:
        usual = _commonest([width(cells) for cells in rows])
        least = min(2, _commonest([len(cells) for cells in rows]), max(map(_filled, rows)))
        fits = (width(c) >= usual and _filled(c) >= least and not _is_remark(c) for c in top)
        place = next((place for place, fit in enumerate(fits) if fit), 0)
        # Several cells right above are no title, but a header that the rows overflow.
        while place and sample[place - 1][0] + 1 == sample[place][0]:
            if _filled(rows[place - 1]) < 2 or _is_remark(rows[place - 1]):
                break
            place -= 1
    names = rows[place]
    regular = sum(width(cells) <= width(names) <= len(cells) for cells in rows[place:])
    return Header(known[place], width(names) > 1, regular, -place, width(names))


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _commonest(sizes: list[int]) -> int:
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size))


def _is_remark(cells: list[str]) -> bool:
    """Like `# exported in May` or `Author:,Li`."""
    return cells[0].startswith("# ") or cells[0].endswith((":", "："))
