"""Cases from a table of any kind: which of its rows are read, and how they make cases."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from jmespath.exceptions import JMESPathError

from loadeval.core.case import LABELS, Case, takes_turns
from loadeval.core.errors import InputError, suggest
from loadeval.core.matching import fold
from loadeval.datasets.cases.builder import CaseBuilder, FileContext
from loadeval.datasets.cases.cells import FROM_JSON, FROM_TEXT, keeping_words, names
from loadeval.datasets.cases.columns import DIALOGUE_FUNCTIONS, SENT_FIELDS, ColumnMatcher
from loadeval.datasets.cases.markup import MARK, are_labels
from loadeval.datasets.cases.odd_rows import OddRow, PlacedRow
from loadeval.datasets.cases.row_paths import column_path, hint_for_no_text
from loadeval.datasets.cases.turns import Layout, TurnRow, dialogues_in, is_the_user, is_turn_number
from loadeval.datasets.tables.header import NumberedRow, name_key
from loadeval.datasets.tables.not_data import is_none_mark
from loadeval.datasets.tables.table import Scan, TableRow, find_column
from loadeval.messages.phrase import phrase
from loadeval.scenario.source import FILE_NAME
from loadeval.scenario.suite import Suite

# JSON shows its columns only by using them, so this many rows are read before they are matched.
_LOOK_AHEAD_ROWS = 1000
_DITTO_MARKS = frozenset(("同上", "〃"))
# Prodigy keeps each suggested label, with one of these under `answer`.
_DECISIONS = ("accept", "reject", "ignore")
Rows = Iterable[NumberedRow]


class TableReader:
    """Reads one table of one suite."""

    def __init__(
        self, scan: Scan, suite: Suite, columns: ColumnMatcher, keep: Collection[str]
    ) -> None:
        """`keep` names columns to carry along under their own name even when they fill a field."""
        self._scan, self._suite, self._reading = scan, suite, scan.reading
        self.context = FileContext(columns, scan.reading, keep)
        self.has_joined_rows = False
        self._added: list[str] = []  # These are the columns that paths and the file's name give.
        self._found: set[str] = set()  # These are the ones among them that some row has.

    def read(self, splits: Collection[str], file_name: str) -> Iterator[PlacedRow]:
        """`file_name` is what the column `$file` holds."""
        scan = self._scan
        ahead = list(islice(scan.rows, _LOOK_AHEAD_ROWS))
        if not ahead and scan.typed:
            return
        rows: Rows = chain(ahead, scan.rows)
        mapped = self._suite.named_columns.values()
        absent = [name for name in mapped if name_key(name) not in map(name_key, scan.columns)]
        self._added = [name for name in absent if name == FILE_NAME or column_path(name)]
        if self._added:
            ahead = list(self._with_added_columns(ahead, file_name))
            rows = chain(ahead, self._with_added_columns(scan.rows, file_name))
        self._builder = self._new_builder(str(scan.path))
        self._check_text(ahead[0][1] if ahead else {})
        self._look_for_marks(ahead)
        cells_ahead = (str(cell) for _, row in ahead for cell in row.values())
        if not scan.typed and not _DITTO_MARKS.isdisjoint(cells_ahead):
            rows = self._without_dittos(rows)
        is_unused = "answer" in scan.columns and "answer" not in self._builder.column_of.values()
        if is_unused and all(row.get("answer") in _DECISIONS for _, row in ahead):
            rows = self._accepted(rows)
        if splits:
            rows = self._in_splits(rows, splits)
        layout = self._layout(ahead)
        yield from self._dialogues(rows, layout) if layout else self._cases(rows)
        self._check_mapped_columns()
        scan.refuse_errors(self._builder.column_of.values())
        self._note_unused_columns()

    def _note_unused_columns(self) -> None:
        for column in self._scan.columns:
            is_read = column in self._reading.columns or name_key(column) in self.context.keep
            if not is_read and not any(column in path for path in self._added):
                self._reading.leave_out_column(column, phrase("data_file.unused"))
        for field, other in self.context.columns.passed_over(self._reading.unused_columns):
            if used := self._builder.column_of.get(field):
                self._reading.note(
                    phrase("case_file.passed_over", field=field, column=used, other=other)
                )

    def _without_dittos(self, rows: Rows) -> Iterator[NumberedRow]:
        """A user may well say "the same as above", so the text is left as it is."""
        above: TableRow = {}
        text = self._builder.column_of.get("text")
        for number, row in rows:
            for name, cell in row.items():
                if str(cell) in _DITTO_MARKS and name != text and name in above:
                    row[name] = above[name]
                    self._reading.note(phrase("case_file.ditto", column=name))
            above = row
            yield number, row

    def _accepted(self, rows: Rows) -> Iterator[NumberedRow]:
        self._reading.use_column("answer", "answer")
        for number, row in rows:
            if row.get("answer") in _DECISIONS[1:]:
                self._reading.leave_out_row(number, phrase("case_file.not_accepted"))
            else:
                yield number, row

    def _cases(self, rows: Rows) -> Iterator[PlacedRow]:
        unit, columns = self._scan.unit, self._scan.columns
        has_examples = "examples" in self._builder.column_of
        for number, row in rows:
            if len(columns) != self._column_count:
                self._take_new_columns(number)
            try:
                if has_examples:
                    yield from ((unit, number, case) for case in self._builder.examples(row))
                else:
                    yield unit, number, self._builder.build(row)
            except OddRow as odd:
                yield unit, number, odd

    def _new_builder(self, place: str) -> CaseBuilder:
        self._column_count = len(self._scan.columns)
        parsers = FROM_JSON if self._scan.typed else FROM_TEXT
        if not self._scan.typed and any(map(is_none_mark, self._suite.reject_intents)):
            # The suite has said that such a mark is the name of an intent.
            parsers = parsers | {"intent": names}
        columns = [*self._scan.columns, *self._added]
        try:
            fields = set(self.context.columns.match(columns).values())
            labels = fields & {*LABELS[self._suite.function], "reject", "turn"}
            rows_stand_alone = self._suite.function not in DIALOGUE_FUNCTIONS
            if not self._scan.typed and rows_stand_alone and labels in ({"intent"}, {"answer"}):
                # Where a row has nothing else to be judged by, 无 is the label itself.
                [only] = labels
                parsers = parsers | {only: keeping_words(parsers[only])}
            return CaseBuilder(columns, parsers, self.context)
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None

    def _take_new_columns(self, number: int) -> None:
        """A JSON row has brought a new column, which must not take a field from another."""
        before, place = self._builder.column_of, self._scan.place(number)
        self._builder = self._new_builder(place)
        for field, name in before.items() - self._builder.column_of.items():
            raise InputError(f"{place}: earlier rows have their {field} in '{name}'; set `columns`")

    def _with_added_columns(self, rows: Rows, file_name: str) -> Iterator[NumberedRow]:
        paths = {name: column_path(name) for name in self._added}
        for number, row in rows:
            for name, path in paths.items():
                try:
                    found = path.search(row) if path else file_name
                except JMESPathError as error:
                    # The library's own text would quote the row, which may hold a secret.
                    cause = f"`{name}` fails on this row ({type(error).__name__})"
                    raise InputError(f"{self._scan.place(number)}: {cause}") from None
                if found not in (None, ""):
                    row[name] = found
                    self._found.add(name)
            yield number, row

    def _check_mapped_columns(self) -> None:
        for field, name in self._suite.named_columns.items():
            if name in self._added and name not in self._found:
                raise InputError(f"{self._scan.path}: `columns.{field}` finds nothing at '{name}'")
            if name not in self._added:
                find_column(self._scan, name, f"columns.{field}")

    def _check_text(self, first_row: TableRow) -> None:
        scan = self._scan
        sent = {name for field, name in self._builder.column_of.items() if field in SENT_FIELDS}
        has_text = sent - (set(self._added) - self._found)
        # In JSON a mapped column may still turn up, but there is no reading on without the text.
        if not (scan.typed and has_text):
            self._check_mapped_columns()
        if has_text:
            return
        hint = (
            "Give the table a header, name the column, like `columns: {text: wording}`, "
            "or if there is no header give its position, like `columns: {text: 1}`"
        )
        if scan.typed:
            above = f"{self._suite.rows or ''}[]." if scan.unit == "item" else ""
            hint = hint_for_no_text(first_row, self.context.columns, above)
        raise InputError(f"{scan.path}: no column is called text, query or the like. {hint}")

    def _look_for_marks(self, ahead: Rows) -> None:
        column_of = self._builder.column_of
        has_own_column = "entities" in column_of or "entities" in self._suite.columns
        if has_own_column or self._suite.function not in ("intent", "entities"):
            return
        texts = [row.get(column_of.get("text", "")) for _, row in ahead]
        marked = [text for text in texts if isinstance(text, str) and MARK.search(text)]
        may_be_plain = self._suite.function == "intent" and "intent" in column_of
        if are_labels(marked, len(texts), may_be_plain):
            self.context.has_marked_texts = True
            self._reading.note(phrase("case_file.marked_texts"))
        elif marked:
            self._reading.note(phrase("case_file.few_marks"))

    def _in_splits(self, rows: Rows, splits: Collection[str]) -> Iterator[NumberedRow]:
        if not (column := self._builder.column_of.get("split")):
            raise InputError(
                f"{self._scan.path}: `split` is set, but this has no splits; "
                "if a column holds them, name it, like `columns: {split: part}`"
            )
        self._reading.use_column(column, "split")
        wanted, seen, why = set(map(fold, splits)), set(), phrase("case_file.other_split")
        for number, row in rows:
            seen.add(split := fold(row.get(column, "")))
            if split in wanted:
                yield number, row
            else:
                self._reading.leave_out_row(number, why)
        # Where `data` names several files, each may well hold one split.
        is_only_file = self._scan.path.name == Path(self._suite.data).name
        if is_only_file and wanted - seen:
            split = min(wanted - seen)
            nearest = suggest(split, sorted(filter(None, seen)))
            raise InputError(f"{self._scan.path}: no split '{split}'; {nearest}")

    def _layout(self, ahead: Rows) -> Layout | None:
        """None unless the table may hold dialogues, a turn to a row."""
        column_of, suite = self._builder.column_of, self._suite
        if "text" not in column_of or "turns" in column_of:
            return None
        dialogue, turn, row_id = (column_of.get(field, "") for field in ("dialogue", "turn", "id"))
        if suite.function in DIALOGUE_FUNCTIONS:
            is_joined = bool(turn or dialogue or (row_id and "dialogue" not in suite.columns))
        else:
            # Here rows usually stand alone, so a name that they share is not enough.
            is_numbered = turn and any(is_turn_number(row.get(turn)) for _, row in ahead)
            is_joined = bool(is_numbered or suite.columns.get("dialogue"))
        return Layout(dialogue, turn, row_id, not self._scan.typed) if is_joined else None

    def _dialogues(self, rows: Rows, layout: Layout) -> Iterator[PlacedRow]:
        for number, group in dialogues_in(self._of_the_user(rows), layout):
            if len(self._scan.columns) != self._column_count:
                self._take_new_columns(number)
            try:
                case = group if isinstance(group, OddRow) else self._dialogue(group, layout)
            except OddRow as odd:
                case = odd
            yield self._scan.unit, number, case

    def _of_the_user(self, rows: Rows) -> Iterator[NumberedRow]:
        speaker = self._builder.column_of.get("speaker", "")
        if speaker:
            self._reading.use_column(speaker, "speaker")
        for number, row in rows:
            try:
                if is_the_user(row.get(speaker)):
                    yield number, row
                else:
                    self._reading.leave_out_row(number, phrase("case_file.not_the_users"))
            except OddRow as odd:
                raise InputError(f"{self._scan.place(number)}: column '{speaker}': {odd}") from None

    def _dialogue(self, group: list[TurnRow], layout: Layout) -> Case:
        turns = []
        for number, row, _ in group:
            try:
                turns.append(self._builder.build(row))
            except OddRow as odd:
                odd.place = self._scan.place(number)
                raise
        first = turns[0]
        if len(turns) == 1:
            return first
        joined_by = layout.dialogue or layout.turn or layout.id
        if not takes_turns(self._suite.function):
            raise InputError(
                f"{self._scan.place(group[1].number)}: column '{joined_by}' makes this a later "
                f"turn of a dialogue, but function {self._suite.function} takes one text per case. "
                "Use function multi_turn, or to send each row alone say `columns: {turn: null}`"
            )
        for field, column in (("dialogue", layout.dialogue), ("turn", layout.turn)):
            if column:
                self._reading.use_column(column, field)
        self.has_joined_rows = True
        self._reading.note(phrase("case_file.grouped", column=joined_by))
        name = group[0].row.get(layout.dialogue)
        return Case(
            id=first.id if name is None else str(name),
            turns=turns,
            class_=first.class_,
            business=first.business,
            source=first.source,
            columns=first.columns,
        )
