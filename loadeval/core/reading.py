"""What was read from one data file, and what was left out of it."""

from collections.abc import Callable

from msgspec import Struct

from loadeval.messages.phrase import Phrase, Text, map_texts, phrase

# These keep the account small, whatever the file: a reader needs a few places to look, not all.
_MOST_PLACES = 5
_MOST_COLUMNS = 50
_MOST_NOTES_OF_A_KIND = 5
_LONGEST_NAME = 80


# A pattern may name hundreds of files, of which a person is shown this many.
MOST_FILES_SHOWN = 20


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
    used_for: str = ""  # This is a workload's name, or `accounts.data`.
    rows: int = 0  # These are the tasks, accounts or cases that the file gave.
    columns: dict[str, Text] = {}  # For each column that is used, this is what it was taken for.
    unused_columns: dict[str, Phrase] = {}
    left_out: list[LeftOut] = []
    notes: list[Phrase] = []  # These tell of a guess that the user may want to check.

    def use_column(self, column: str, taken_for: Text) -> None:
        self.unused_columns.pop(column[:_LONGEST_NAME], None)
        if len(self.columns) < _MOST_COLUMNS:
            self.columns[column[:_LONGEST_NAME]] = taken_for

    def leave_out_column(self, column: str, why: Phrase) -> None:
        """The first reason that is given for a column stands."""
        if len(self.unused_columns) < _MOST_COLUMNS:
            self.unused_columns.setdefault(column[:_LONGEST_NAME], why)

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
        alike = [note for note in self.notes if note.code == text.code]
        if len(alike) < _MOST_NOTES_OF_A_KIND and text not in alike:
            self.notes.append(text)

    def mask(self, masked: Callable[[str], str]) -> None:
        """A reason may quote a cell, and a cell may hold a secret."""
        for text in (*(rows.why for rows in self.left_out), *self.notes):
            hidden = map_texts(text, masked)
            assert isinstance(hidden, Phrase)
            text.values.update(hidden.values)

    def place(self, *numbers: int) -> Phrase:
        unit = self.unit if len(numbers) == 1 else f"{self.unit}s"
        return phrase("data_file.place", unit=unit, numbers=[str(n) for n in numbers])

    def headline(self) -> Phrase:
        kind: Text = self.format
        if self.sheet:
            kind = phrase("data_file.with_sheet", format=kind, sheet=self.sheet)
        return phrase("data_file.read", count=self.rows, file=self.file, format=kind)

    def details(self) -> list[Phrase]:
        """Sentences that say all the rest."""
        used: list[Text] = [
            name if use == name else phrase("data_file.taken_for", column=name, use=use)
            for name, use in self.columns.items()
        ]
        sentences = [phrase("data_file.columns", columns=used)] if used else []
        for why in {why.code: why for why in self.unused_columns.values()}.values():
            names: list[Text] = [
                n for n, its in self.unused_columns.items() if its.code == why.code
            ]
            sentences.append(phrase("data_file.columns_left_out", columns=names, why=why))
        return sentences + self.remarks()

    def remarks(self) -> list[Phrase]:
        """Sentences on the rows that were left out, and the notes."""
        sentences = []
        for rows in self.left_out:
            place = self.place(*rows.first)
            if more := rows.count - len(rows.first):
                place = phrase("data_file.some_places", place=place, more=more)
            sentences.append(phrase("data_file.rows_left_out", place=place, why=rows.why))
        return sentences + self.notes
