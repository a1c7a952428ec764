"""The layout of terminal tables."""

from hypothesis import given, settings
from hypothesis import strategies as st

from loadeval.report.terminal.table import as_columns

CELL = st.text("ab[]/:北京", max_size=6)


def width(cell):
    return len(cell.encode("gb18030"))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=4), st.sets(st.integers(0, 2)))
def test_columns_are_as_wide_as_their_widest_cell(rows, left):
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    for row, line in zip(rows, as_columns(rows, left), strict=True):
        cells = []
        for place, cell in enumerate(row):
            space = " " * (widths[place] - width(cell))
            cells.append(cell + space if place in left else space + cell)
        assert line == "  " + "  ".join(cells).rstrip()


def test_a_narrow_terminal_cuts_nothing_and_markup_is_text(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    long = " [bold]x[/bold] :smile: " + "word " * 2000 + "end"
    assert as_columns([(long, "1")], left=(0,)) == [f"  {long}  1"]


def test_a_cell_cannot_leave_its_row():
    lines = as_columns([("a\nb\x1b", "1"), ("c", "2")], left=(0,))
    assert lines == [r"  a b\x1b  1", "  c        2"]
