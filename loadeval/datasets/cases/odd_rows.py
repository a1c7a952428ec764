"""Rows that give no case. A few are left out and named, and many mean that the file was misread."""

from pathlib import Path

from loadeval.core.case import Case
from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.messages.phrase import Phrase, phrase

# Leaving out one row in a hundred moves no share by more than a point. A file too short for that
# may still lose one row, unless it is so short that its author would rather mend it.
_ROWS_FOR_EACH_ODD_ONE = 100
_LEAST_ROWS_TO_LOSE_ONE = 10
# Past this many, nobody would look at them all, and reading on would only delay the refusal.
_MOST_ODD_ROWS = 1000


class OddRow(ValueError):
    """Its text is the cause, for a refusal. `why` is for the report, and quotes no cell."""

    def __init__(self, cause: str, why: Phrase | None = None, place: str | None = None) -> None:
        super().__init__(cause)
        self.why = why or phrase("case_file.bad_row")
        self.place = place  # This is set where the cause lies elsewhere than the case's start.


# This is what a row gave, after its place in a file, like ("line", 7, case).
PlacedRow = tuple[str, int, Case | OddRow]


class OddRows:
    """The odd rows of one file."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, self._reading = path, reading
        self._count = 0
        self._first = ""

    def add(self, unit: str, number: int, row: OddRow) -> None:
        self._count += 1
        self._first = self._first or f"{row.place or f'{self._path}, {unit} {number}'}: {row}"
        self._reading.leave_out_row(number, row.why)
        if self._count > _MOST_ODD_ROWS:
            raise InputError(
                f"{self._first}. More than the limit of {_MOST_ODD_ROWS:,} rows give no case"
            )

    def refuse_too_many(self) -> None:
        """To be called once the reading has the number of cases that the file gave."""
        rows = self._reading.rows + self._count
        allowed = max(rows // _ROWS_FOR_EACH_ODD_ONE, int(rows >= _LEAST_ROWS_TO_LOSE_ONE))
        if self._count > max(allowed, 1):
            raise InputError(
                f"{self._first}. In all, {self._count:,} of {rows:,} rows give no case, "
                f"and the limit is one in {_ROWS_FOR_EACH_ODD_ONE}"
            )
        if self._count > allowed:
            raise InputError(self._first)
