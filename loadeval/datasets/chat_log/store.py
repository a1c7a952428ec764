"""Reads a sorted log, a few messages at a time. Times are seconds on the log's own clock."""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from loadeval.core.case import Case

# A session under way holds only this many of its rows, however long it is.
_PAGE_ROWS = 16


class SortedLog(Struct):
    """A worker gets this in its job, in place of the messages."""

    path: str
    sessions: int
    first_s: float
    pass_s: float  # One pass starts this long after the one before.


class LogStore:
    """Sessions are numbered from 0, in the order of their first messages."""

    def __init__(self, log: SortedLog) -> None:
        self._sessions = log.sessions
        self._database = sqlite3.connect(f"{Path(log.path).as_uri()}?immutable=1", uri=True)

    def start_s(self, session: int) -> float:
        query = "SELECT start FROM sessions WHERE rowid = ?"
        return float(self._database.execute(query, (session + 1,)).fetchone()[0])

    def started_before(self, at_s: float) -> int:
        return bisect_left(range(self._sessions), at_s, key=self.start_s)

    def under_way(self, at_s: float) -> list[int]:
        """The sessions that had begun by then, and had more to say."""
        query = "SELECT rowid - 1 FROM sessions WHERE rowid <= ? AND end >= ?"
        rows = self._database.execute(query, (self.started_before(at_s), at_s))
        return [session for (session,) in rows]

    def turns(self, session: int, since_s: float) -> Iterator[tuple[float, Case]]:
        """Each message of the user's with its time, and with all that the bot said next."""
        held: tuple[float, Case] | None = None
        for at_s, text, answer in self._rows(session, since_s):
            if text is not None:
                if held:
                    yield held
                held = at_s, Case(text, answer=answer)
            elif held:
                said = held[1].answer
                held[1].answer = f"{said}\n{answer}" if said else answer
        if held:
            yield held

    def _rows(self, session: int, since_s: float) -> Iterator[tuple[float, str | None, str | None]]:
        query = "SELECT first, last FROM sessions WHERE rowid = ?"
        first, last = self._database.execute(query, (session + 1,)).fetchone()
        query = (
            "SELECT rowid, at, text, answer FROM messages "
            f"WHERE rowid BETWEEN ? AND ? AND at >= ? LIMIT {_PAGE_ROWS}"
        )
        while first <= last:
            if not (page := self._database.execute(query, (first, last, since_s)).fetchall()):
                return
            first = page[-1][0] + 1
            yield from (row[1:] for row in page)
