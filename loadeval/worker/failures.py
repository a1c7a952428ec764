"""Tells the supervisor what went wrong in a worker, with secrets masked.

A worker shares the supervisor's terminal and may be on another host, so it neither prints a
traceback nor writes a log of its own.
"""

import asyncio
import logging
import threading
import traceback
from collections.abc import Callable

from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.worker.protocol import Failed, Logged, Refused, Report

# An exception may quote a whole reply. The log has room for that, but the terminal's line has not.
_MAX_LINE_LENGTH = 300
_MAX_ENTRY_LENGTH = 50_000


class FailureReporter:
    def __init__(self, send: Callable[[Report], None], meter: Meter) -> None:
        self._send, self._meter = send, meter
        self._first: BaseException | None = None

    def report(self, error: BaseException) -> None:
        """Only the first failure is the worker's cause of ending. Later ones are just logged."""
        if error is self._first:
            return
        is_first = self._first is None
        if is_first:
            self._first = error
        if is_first and isinstance(error, InputError):
            self._send(Refused(self._masked(str(error))))
            return
        trace = "".join(traceback.format_exception(error)).rstrip()
        self.log(logging.ERROR, f"A worker met an unexpected error.\n{trace}")
        if is_first:
            summary = f"{type(error).__name__}: {error}".removesuffix(": ")
            # It is masked before its lines are joined, since a secret may span lines.
            self._send(Failed(" ".join(self._masked(summary, _MAX_LINE_LENGTH).split())))

    def log(self, level: int, text: str) -> None:
        self._send(Logged(level, self._masked(text, _MAX_ENTRY_LENGTH)))

    def _masked(self, text: str, limit: int | None = None) -> str:
        masked = self._meter.redactor.text(text, limit)
        # Half of a surrogate pair cannot be encoded, and would lose the whole report.
        return masked.encode(errors="backslashreplace").decode()


class LogForwarder(logging.Handler):
    """Sends each record of a logger to the supervisor. Make it on the event loop's thread."""

    def __init__(self, reporter: FailureReporter) -> None:
        super().__init__()
        self._reporter = reporter
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        if threading.current_thread() is self._loop_thread:
            self._reporter.log(record.levelno, text)
        else:
            # The pipe to the supervisor may only be written from the loop's thread.
            self._loop.call_soon_threadsafe(self._reporter.log, record.levelno, text)
