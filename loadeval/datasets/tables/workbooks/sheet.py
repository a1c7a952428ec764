"""One sheet of a workbook, whatever the file's format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

# This stands in a cell whose formula was written by a program and never calculated.
UNCALCULATED = "#UNCALCULATED!"


class Merge(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


@dataclass
class Sheet:
    """Only filled cells are held, so that one far from the rest costs no more than any other.

    Rows and columns count from 1.
    """

    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    merges: list[Merge] = field(default_factory=list)
    has_hidden_cells: bool = False
    lacks_formats: bool = False  # It has numbers, and how they are shown is not known.


class SheetEntry(NamedTuple):
    name: str
    is_visible: bool
    read: Callable[[], Sheet]


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row}"
