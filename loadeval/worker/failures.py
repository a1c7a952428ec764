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
        self.log(logging.ERROR, "A worker met an unexpected error.", error)
        if is_first:
            summary = self._summary(error)
            # It is masked before its lines are joined, since a secret may span lines.
            self._send(Failed(" ".join(self._masked(summary, _MAX_LINE_LENGTH).split())))

    def log(self, level: int, text: str, error: BaseException | None = None) -> None:
        if error and self._meter.redactor.hides_texts:
            text += f"\n{''.join(traceback.format_tb(error.__traceback__))}{self._summary(error)}"
        elif error:
            text += f"\n{''.join(traceback.format_exception(error)).rstrip()}"
        self._send(Logged(level, self._masked(text, _MAX_ENTRY_LENGTH)))

    def _summary(self, error: BaseException) -> str:
        """An exception may quote what a user said."""
        text = "" if self._meter.redactor.hides_texts else error
        return f"{type(error).__name__}: {text}".removesuffix(": ")

    def _masked(self, text: str, limit: int | None = None) -> str:
        masked = self._meter.redactor.without_secrets(text, limit)
        # Half of a surrogate pair cannot be encoded, and would lose the whole report.
        return masked.encode(errors="backslashreplace").decode()


class LogForwarder(logging.Handler):
    """Sends each record of a logger to the supervisor. Make it on the event loop's thread."""

    def __init__(self, reporter: FailureReporter) -> None:
        super().__init__()
        self._reporter = reporter
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()

    def emit(self, record: logging.LogRecord) -> None:
        entry = record.levelno, record.getMessage(), record.exc_info[1] if record.exc_info else None
        if threading.current_thread() is self._loop_thread:
            self._reporter.log(*entry)
        else:
            # The pipe to the supervisor may only be written from the loop's thread.
            self._loop.call_soon_threadsafe(self._reporter.log, *entry)
