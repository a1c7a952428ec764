"""Sorts a log into a SQLite file, which does so in little memory however long the log is."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.chat_log.messages import LoggedMessage, MessageReader
from loadeval.datasets.chat_log.store import SortedLog
from loadeval.datasets.tables.amounts import BadCell
from loadeval.datasets.tables.table import TableRow
from loadeval.datasets.timeseries.times import read_times
from loadeval.messages.phrase import phrase
from loadeval.scenario.replay import Replay
from loadeval.scenario.root import MAX_USERS, Scenario

# This many messages are in memory at once.
_BATCH = 20_000
# Late columns, and then late dates, may each call for one more reading.
_MOST_READINGS = 4
# As milliseconds since 1970, a time like 20250314150926 would be centuries ahead.
_DIGITS_OF_DATE = re.compile(r"(20\d{6})(\d{6})")
_EPOCH_TIME = re.compile(r"[1-9]\d{8,18}(\.\d+)?", re.ASCII)
_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TEMP TABLE unsorted (session, at REAL, turn INTEGER, text TEXT, answer TEXT);
"""
# A session's messages lie side by side, and sessions are in the order of their first messages.
_SORT = """
    CREATE TABLE messages AS
        SELECT session, at, text, answer, unsorted.rowid AS place FROM unsorted
        ORDER BY session, at, turn, unsorted.rowid {ties};
    DROP TABLE unsorted;
    CREATE TABLE sessions AS
        SELECT min(at) FILTER (WHERE text NOT NULL) AS start,
            max(at) FILTER (WHERE text NOT NULL) AS end,
            min(rowid) AS first, max(rowid) AS last
        FROM messages GROUP BY session HAVING count(text) ORDER BY start, min(place);
"""


@dataclass
class ReadLog:
    sorted: SortedLog
    reading: Reading
    time_column: str | None  # It is None where the log has no timing to follow.
    most_at_once: int  # This many sessions were under way at the busiest moment.


class _Reread(Exception):
    """Later rows have shown that the earlier ones were misread."""


def sort_log(scenario: Scenario, replay: Replay, into: Path) -> ReadLog:
    later_rows: list[TableRow] = []
    known_times: dict[str, int] = {}
    for _ in range(_MOST_READINGS):
        reader = MessageReader(scenario, replay, later_rows)
        try:
            with closing(sqlite3.connect(into)) as database:
                return _Sorter(replay, reader, database, known_times).sort(into)
        except _Reread:
            later_rows = reader.later_rows
        except sqlite3.OperationalError as error:
            cause = f"cannot be sorted in {into.parent}: {error}; set TMPDIR to a folder with room"
            raise InputError(f"{reader.scan.path}: {cause}") from None
    raise InputError(f"{scenario.path(replay.data)}: its times are not all spelt alike")


class _Sorter:
    def __init__(
        self,
        replay: Replay,
        reader: MessageReader,
        database: sqlite3.Connection,
        known_times: dict[str, int],
    ) -> None:
        """`known_times` has times from all over the log with their rows, and gains more.

        They are read with every batch, so that all batches take day and month in one order.
        """
        self._replay, self._reader, self._database = replay, reader, database
        self._reading, self._known_times = reader.reading, known_times
        self._known_s = np.empty(0)
        self._last = LoggedMessage(0, "", "", None, None, None)
        self._rises = self._falls = self._has_answers = False

    def sort(self, path: Path) -> ReadLog:
        reader, database, reading = self._reader, self._database, self._reading
        database.executescript(_TABLES)
        messages = iter(reader)
        while batch := list(islice(messages, _BATCH)):
            self._add(batch)
        if reader.missed_columns():
            raise _Reread
        reader.check_columns()
        if not reading.rows:
            details = " ".join(map(str, reading.details()))
            raise InputError(f"{reader.scan.path}: it holds no user's message to send. {details}")
        if self._replay.is_judged and not self._has_answers:
            raise InputError(
                f"{reader.scan.path}: it holds no answers of the bot's to judge by; "
                "name their column, like `columns: {answer: reply}`, or remove `answers`"
            )
        # Where the newest row comes first, so does the later of two with one time.
        is_reversed = self._falls and not self._rises and not reader.holds_conversations
        database.executescript(_SORT.format(ties="DESC" if is_reversed else "ASC"))
        query = "SELECT count(*), min(start), max(end) FROM sessions"
        sessions, first_s, last_s = database.execute(query).fetchone()
        span_s = last_s - first_s
        # The next pass starts one usual gap after the last message.
        log = SortedLog(str(path), sessions, first_s, span_s + span_s / max(reading.rows - 1, 1))
        if reader.columns.keys().isdisjoint(("session", "turns")):
            reading.note(phrase("replay.no_sessions"))
        if not span_s:
            reading.note(phrase("replay.no_times", sessions=sessions))
            return ReadLog(log, reading, None, 1)
        most, pass_s = self._most_at_once(), log.pass_s / self._replay.speed
        reading.note(phrase("replay.timing", sessions=sessions, most=most, time=pass_s))
        return ReadLog(log, reading, reader.columns["time"], most)

    def _add(self, batch: list[LoggedMessage]) -> None:
        is_timed = "time" in self._reader.columns and any(
            [*self._known_times, *(message.time for message in batch)]
        )
        times_s = [0.0] * len(batch)
        if is_timed:
            if not self._known_times and self._reading.rows:
                # Those before had no time, and were taken for a log without any.
                first = next(message for message in batch if message.time)
                self._known_times[first.time] = first.row
                raise _Reread
            previous, batch = self._last, [one for one in batch if self._has_time(one)]
            # The last message of the batch before shows whether the times go on rising or falling.
            overlap = [previous] if previous.time else []
            times_s = self._seconds(overlap + batch)[len(overlap) :]
        self._database.executemany(
            "INSERT INTO unsorted VALUES (?, ?, ?, ?, ?)",
            (
                (one.session, at_s, one.turn, one.text, one.answer)
                for one, at_s in zip(batch, times_s, strict=True)
            ),
        )
        self._reading.rows += sum(1 for one in batch if one.text)
        self._has_answers = self._has_answers or any(one.answer for one in batch)

    def _has_time(self, message: LoggedMessage) -> bool:
        """A message with none follows the row above it, if that is of its session."""
        if not message.time and message.session == self._last.session:
            message.time = self._last.time
        if message.time:
            self._last = message
        else:
            self._reading.leave_out_row(message.row, phrase("replay.no_time"))
        return bool(message.time)

    def _seconds(self, batch: Sequence[LoggedMessage]) -> list[float]:
        if not batch:
            return []
        known, column = self._known_times, self._reader.columns["time"]
        written = [*known, *(message.time for message in batch)]
        try:
            seconds = _read_times(column, written)
        except BadCell as error:
            place = self._reader.scan.place([*known.values(), *(m.row for m in batch)][error.index])
            cause = f"'{written[error.index][:40]}' in column '{column}' {error}"
            raise InputError(f"{place}: {cause}") from None
        known_s, own_s = seconds[: len(known)], seconds[len(known) :]
        is_misread = not np.array_equal(known_s[: len(self._known_s)], self._known_s)
        for message in (batch[int(own_s.argmin())], batch[int(own_s.argmax())]):
            known.setdefault(message.time, message.row)
        self._known_s = seconds[[written.index(text) for text in known]]
        if is_misread:
            raise _Reread
        steps_s = np.diff(own_s)
        self._rises |= bool((steps_s > 0).any())
        self._falls |= bool((steps_s < 0).any())
        return list(own_s.tolist())

    def _most_at_once(self) -> int:
        ends_s: list[float] = []
        most = 0
        for start_s, end_s in self._database.execute("SELECT start, end FROM sessions"):
            while ends_s and ends_s[0] < start_s:
                heappop(ends_s)
            heappush(ends_s, end_s)
            most = max(most, len(ends_s))
            if most > MAX_USERS:  # Each session needs a connection, as a user does.
                cause = f"over {MAX_USERS:,} sessions are under way at once"
                raise InputError(f"{self._reader.scan.path}: {cause}")
        return most


def _read_times(column: str, texts: list[str]) -> NDArray[np.float64]:
    if _DIGITS_OF_DATE.fullmatch(texts[0]):
        texts = [_DIGITS_OF_DATE.sub(r"\1 \2", text) for text in texts]
    elif all(map(_EPOCH_TIME.fullmatch, texts)):
        # Only their unit is to be found, and to read each in full would take most of the time.
        numbers = np.array(texts, float)
        ends = [numbers.argmin(), numbers.argmax()]
        with suppress(BadCell):  # The full reading names the row at fault.
            latest_s = read_times(column, [texts[end] for end in ends], None, ".")[1]
            return np.asarray(numbers / round(numbers.max() / latest_s))
    return read_times(column, texts, None, ".")
