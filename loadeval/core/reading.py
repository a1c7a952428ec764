"""What was read from one data file, and what was left out of it."""

from msgspec import Struct

from loadeval.messages.phrase import Phrase

# These keep the account small, whatever the file: a reader needs a few places to look, not all.
_MOST_PLACES = 5
_MOST_COLUMNS = 50
_MOST_NOTES = 20


class LeftOut(Struct):
    """The rows that were left out for one kind of reason."""

    why: Phrase  # Its values are those of the first such row.
    count: int
    first: list[int]  # These are the numbers of the first few.


class Reading(Struct):
    """Readers add to it through its methods, which bound its size."""

    file: str
    format: str
    unit: str = "line"  # This is what the rows' numbers count: line, row or item.
    sheet: str | None = None
    used_for: str = ""  # This is a workload's name, or `accounts`.
    rows: int = 0  # These are the tasks, accounts or cases that the file gave.
    columns: dict[str, str] = {}  # For each column that is used, this is what it was taken for.
    unused_columns: dict[str, Phrase] = {}
    left_out: list[LeftOut] = []
    notes: list[Phrase] = []  # These tell of a guess that the user may want to check.

    def use_column(self, column: str, taken_for: str) -> None:
        self.unused_columns.pop(column, None)
        if len(self.columns) < _MOST_COLUMNS:
            self.columns[column] = taken_for

    def leave_out_column(self, column: str, why: Phrase) -> None:
        """The first reason that is given for a column stands."""
        if len(self.unused_columns) < _MOST_COLUMNS:
            self.unused_columns.setdefault(column, why)

    def leave_out_row(self, number: int, why: Phrase) -> None:
        """Reasons with one code are counted together."""
        for rows in self.left_out:
            if rows.why.code == why.code:
                rows.count += 1
                if len(rows.first) < _MOST_PLACES:
                    rows.first.append(number)
                return
        self.left_out.append(LeftOut(why, 1, [number]))

    def note(self, text: Phrase) -> None:
        if len(self.notes) < _MOST_NOTES and text not in self.notes:
            self.notes.append(text)
