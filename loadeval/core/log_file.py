"""Keeps the log's entries in a run's folder, with secrets masked.

A run has no folder until its trial has passed, and a disk may be full for a while. So entries wait
in memory until they can be written, and a failure to write them is never raised or printed.
"""

import logging
import os
import tempfile
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from loadeval.core.redaction import Redactor
from loadeval.core.text import printable

FILE = "loadeval.log"
# A log of this size replaces `loadeval.log.1`, so the two never take much over twice this.
MAX_FILE_BYTES = 1024 * 1024
MAX_ENTRY_CHARS = 20_000  # This holds a long chain of tracebacks, but not a huge reply.
MAX_WAITING_ENTRIES = 200  # The oldest are dropped, since the latest tell how a run ended.


class LogFile(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._path: Path | None = None
        self._secrets: set[str] = set()
        self.redactor = Redactor()
        # Entries are masked as they are written, since more secrets may be known by then.
        self._waiting: deque[str] = deque(maxlen=MAX_WAITING_ENTRIES)

    def mask(self, secrets: Iterable[str]) -> None:
        """Adds to the secrets that no entry may show."""
        self._secrets.update(secrets)
        self.redactor = Redactor(self._secrets)

    def keep_in(self, folder: Path | None) -> None:
        """Appends to this folder's log from now on. With None, entries wait for a folder."""
        self._path = folder / FILE if folder else None
        self.flush()

    def save(self) -> Path | None:
        """Where the latest entries can be read: the run's log, or failing that a temporary file."""
        self.flush()
        if self._waiting:
            with suppress(OSError):
                handle, name = tempfile.mkstemp(prefix="loadeval-", suffix=".log")
                os.close(handle)
                self._path = Path(name)
                self.flush()
        return None if self._waiting else self._path

    def emit(self, record: logging.LogRecord) -> None:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        try:
            text = self.format(record)
        except Exception:  # A mistake in a call to the log must not end a run.
            text = f"{record.msg} (its values could not be written)"
        self._waiting.append(f"{at} {record.levelname} {text}")
        self.flush()

    def flush(self) -> None:
        assert self.lock
        with self.lock, suppress(OSError):  # The next entry tries again.
            while self._path and self._waiting:
                self._append(self._path, self._waiting[0])
                self._waiting.popleft()

    def _append(self, path: Path, entry: str) -> None:
        if path.exists() and path.stat().st_size >= MAX_FILE_BYTES:
            path.replace(path.with_name(f"{path.name}.1"))
        text = printable(self.redactor.text(entry, MAX_ENTRY_CHARS))
        # Only an entry's first line starts at the margin, so a target's words cannot pass for one.
        text = text.rstrip().replace("\n", "\n    ")
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text + "\n")
