"""Lays out the tables that commands print."""

import re
import sys
from collections.abc import Container, Sequence

from loadeval.core.text import printable

_INDENT = "  "


def as_columns(rows: Sequence[Sequence[str]], left: Container[int]) -> list[str]:
    """One indented line for each row, however long. No cell is read as markup.

    Columns are set to the right, except those whose place is in `left`.
    """
    # Importing rich takes time that a command which prints no table should not spend.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if not rows:
        return []
    table = Table.grid(padding=(0, 2))
    for place in range(len(rows[0])):
        table.add_column(justify="left" if place in left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(_on_one_line(cell)) for cell in row))
    # The lines also go to files and pipes, so the terminal's width must not limit them.
    console = Console()
    lines = console.render_lines(table, console.options.update_width(sys.maxsize), pad=False)
    return [_INDENT + "".join(segment.text for segment in line).rstrip() for line in lines]


def _on_one_line(cell: str) -> str:
    """Escapes are written out first, because they change the cell's width."""
    return re.sub(r"[\n\t]", " ", printable(cell))
