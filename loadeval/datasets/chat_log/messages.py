"""A log's messages in the order of the file, whether a row holds one or a whole conversation."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from loadeval.core.errors import InputError, suggest
from loadeval.core.reading import Reading
from loadeval.datasets.cases.turns import turn_number
from loadeval.datasets.chat_log.columns import LogColumns, UnclearLog, Writer
from loadeval.datasets.tables.table import TableRow, as_text, scan_table
from loadeval.messages.phrase import phrase
from loadeval.scenario.replay import REPLAY, Replay
from loadeval.scenario.root import Scenario

# The columns are told from this many rows, and the messages inside rows from this many of theirs.
_SAMPLE_ROWS = 1000
_SAMPLE_CONVERSATIONS = 100
# These help to find a table's header.
_USUAL_COLUMNS = ("text", "message", "session", "session_id", "conversation_id", "time", "role")
# Databases write these for a missing value, and such rows must not become one endless session.
_NO_SESSION = frozenset(("", "-", "null", "NULL", "None", "nan", "NaN", "N/A", "\\N"))
# A number with fewer digits than a time since 1970 can only count from some start.
_OFFSET = re.compile(r"\d{1,8}(\.\d+)?")
_NO_TEXT, _NOT_A_USERS = phrase("replay.no_text"), phrase("replay.not_a_users")


class LoggedMessage(msgspec.Struct, gc=False):
    row: int
    session: str | int  # A row that names no session is one of its own, under a number.
    time: str  # This is as the log writes it, or empty.
    turn: int | None
    text: str | None  # It is None for the bot's message.
    answer: str | None


class MessageReader:
    def __init__(self, scenario: Scenario, replay: Replay, later_rows: Sequence[TableRow]) -> None:
        """`later_rows` hold columns that an earlier reading met only after its sample."""
        self._replay, self._misfits = replay, list[tuple[int, str]]()
        self.scan = scan = scan_table(
            scenario.path(replay.data),
            encoding=replay.encoding or scenario.encoding,
            sheet=replay.sheet,
            expect=[*filter(None, replay.columns.values()), *_USUAL_COLUMNS],
            rows=replay.rows,
            as_shown=False,
            misfits=self._misfits,
            streamed=True,
        )
        self.reading: Reading = scan.reading
        self.reading.used_for = REPLAY
        self._first_rows = list(islice(scan.rows, _SAMPLE_ROWS))
        self._sample = [*(row for _, row in self._first_rows), *later_rows]
        self.later_rows = list(later_rows)
        self._columns_seen = len(scan.columns)
        self._inner: LogColumns | None = None
        try:
            self._outer = self._match(self._sample)
            if "turns" in self._outer.of:
                rows = self._sample[:_SAMPLE_CONVERSATIONS]
                inside = [one for row in rows for one in self._inside(row) if type(one) is dict]
                self._inner = self._match(inside)
                self._refuse_offsets(self._inner, inside)
        except UnclearLog as error:
            raise InputError(f"{scan.path}: {error}") from None
        self.columns = self._outer.of | (self._inner.of if self._inner else {})
        self.holds_conversations = self._inner is not None

    def __iter__(self) -> Iterator[LoggedMessage]:
        outer, scan, number = self._outer, self.scan, 0
        try:
            for count, (number, row) in enumerate(chain(self._first_rows, scan.rows)):
                if self._misfits or len(scan.columns) > self._columns_seen:
                    self._note_changes(row)
                name = as_text(outer.cell(row, "session"))
                session = count if name in _NO_SESSION else name
                if not self._inner:
                    if message := self._message(number, session, row, outer):
                        yield message
                    continue
                started = self._time(row, outer)
                for item in self._inside(row):
                    if message := self._message(number, session, item, self._inner):
                        # A message with no time of its own follows the one before it.
                        started = message.time = message.time or started
                        yield message
        except UnclearLog as error:
            raise InputError(f"{scan.place(number)}: {error}") from None
        self._note_changes({})

    def missed_columns(self) -> bool:
        """Once all is read: whether a column that the sample lacked would have been used."""
        try:
            return self._match([*self._sample, *self.later_rows]).of != self._outer.of
        except UnclearLog as error:
            raise InputError(f"{self.scan.path}: {error}") from None

    def check_columns(self) -> None:
        """Refuses a log that lacks one, and notes what each was taken for."""
        scan, reading = self.scan, self.reading
        for field, name in self._replay.columns.items():
            if name is not None and field not in self.columns:
                cause = f"no column '{name}', which `columns.{field}` names"
                raise InputError(f"{scan.path}: {cause}; {suggest(name, scan.columns)}")
        if self.columns.keys().isdisjoint(("text", "turns")):
            cause = "no column holds the users' text; name it, like `columns: {text: body}`"
            raise InputError(f"{scan.path}: {cause}")
        for column in scan.columns:
            reading.leave_out_column(column, phrase("data_file.unused"))
        for field, column in (*self._outer.of.items(), *self.columns.items()):
            reading.use_column(column, field)
        if self._outer.date:
            reading.use_column(self._outer.date, "time")

    def _match(self, sample: Sequence[TableRow]) -> LogColumns:
        # A table's header may name a column that is empty in all of the sample.
        header = () if self.scan.typed or sample is not self._sample else self.scan.columns
        names = dict.fromkeys(chain(header, *sample))
        return LogColumns(self._replay, sample, list(names))

    def _refuse_offsets(self, inner: LogColumns, inside: Sequence[TableRow]) -> None:
        """Times that count from each conversation's start would start them all together."""
        if "time" in self._outer.of and "time" in inner.of:
            started = self._time(self._sample[0], self._outer)
            first = next(filter(None, (self._time(one, inner) for one in inside)), "")
            if _OFFSET.fullmatch(first) and not _OFFSET.fullmatch(started):
                outer = self._outer.of["time"]
                raise UnclearLog(
                    f"the messages' '{inner.of['time']}' is on another clock than the rows' "
                    f"'{outer}'; to time only each first message, say `columns: {{time: {outer}}}`"
                )

    def _note_changes(self, row: TableRow) -> None:
        for number, _ in self._misfits:
            self.reading.leave_out_row(number, phrase("replay.misfit"))
        self._misfits.clear()
        if len(self.scan.columns) > self._columns_seen and len(self.later_rows) < _SAMPLE_ROWS:
            self.later_rows.append(row)
        self._columns_seen = len(self.scan.columns)

    def _inside(self, row: TableRow) -> list[Any]:
        held = self._outer.cell(row, "turns") or []
        try:
            return (
                msgspec.json.decode(held, type=list[Any])
                if isinstance(held, str)
                else msgspec.convert(held, list[Any])
            )
        except (msgspec.DecodeError, RecursionError):
            column = self._outer.of["turns"]
            raise UnclearLog(f"column '{column}' must hold a JSON list of messages") from None

    def _message(
        self, number: int, session: str | int, item: Any, columns: LogColumns
    ) -> LoggedMessage | None:
        if type(item) is not dict:
            text = _text_of(item)
            return LoggedMessage(number, session, "", None, text, None) if text else None
        cell, of = columns.cell, columns.of
        if not (text := _text_of(cell(item, "text"))):
            self.reading.leave_out_row(number, _NO_TEXT)
            return None
        writer = columns.writer(as_text(cell(item, "role"))) if "role" in of else Writer.USER
        is_users = writer is Writer.USER
        if not is_users and not (writer is Writer.BOT and self._replay.answers):
            self.reading.leave_out_row(number, _NOT_A_USERS)
            return None
        answer = _text_of(cell(item, "answer")) if "answer" in of else None
        time = self._time(item, columns)
        turn = turn_number(cell(item, "turn")) if "turn" in of else None
        if is_users:
            return LoggedMessage(number, session, time, turn, text, answer or None)
        return LoggedMessage(number, session, time, turn, None, text)

    def _time(self, row: TableRow, columns: LogColumns) -> str:
        time = as_text(columns.cell(row, "time"))
        # A column called `time` may hold the whole date too.
        if columns.date and re.match(r"\d\d?:", time):
            return f"{as_text(row.get(columns.date))} {time}"
        return time


def _text_of(cell: Any) -> str:
    """Chat APIs log a message as a list of parts, of which only the texts can be sent."""
    if type(cell) is str:
        return cell.strip()
    if isinstance(cell, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in cell)
        return "\n".join(filter(None, map(as_text, parts)))
    if isinstance(cell, dict):
        raise UnclearLog(
            "the text is an object; give its path, like `columns: {text: message.body}`"
        )
    return as_text(cell)
