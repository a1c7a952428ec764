"""Makes the page in a child process, where it takes neither the tester's GIL nor its memory."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from threading import Lock

from loadeval.core.log import carrying_on

# A page is kept this many times as long as it took to make, which bounds the cost at a fifth of
# a core.
_KEPT_TIMES, _LEAST_KEPT_S = 4, 5.0
_MOST_S = 120


class PageMaker:
    """Any number of threads may ask at once. They share one page, and one process that makes it."""

    def __init__(self, folder: Path, now_s: Callable[[], float] = time.monotonic) -> None:
        self._command = [sys.executable, "-P", "-m", __package__, str(folder.absolute())]
        self._now_s = now_s
        self._making, self._starting = Lock(), Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        self._page: bytes | None = None
        self._stale_s = float("-inf")

    def page(self) -> bytes | None:
        """None if it could not be made. A failure is kept too, since it may cost as much."""
        with self._making:
            if (began_s := self._now_s()) >= self._stale_s:
                self._page = None
                with carrying_on("make the live page", OSError, subprocess.SubprocessError):
                    self._page = self._make()
                ended_s = self._now_s()
                self._stale_s = ended_s + max(_KEPT_TIMES * (ended_s - began_s), _LEAST_KEPT_S)
            return self._page

    def close(self) -> None:
        """A child that still had the record open would keep its writer from leaving one file."""
        with self._starting:
            self._is_closed = True
            if self._child:
                self._child.kill()
                self._child.wait()

    def _make(self) -> bytes | None:
        with self._starting:
            if self._is_closed:
                return None
            self._child = child = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        with child:
            try:
                page, errors = child.communicate(timeout=_MOST_S)
            finally:
                child.kill()
        if child.returncode and not self._is_closed:
            cause = errors.decode(errors="replace")
            raise ChildProcessError(f"exit status {child.returncode}: {cause}")
        return None if child.returncode else page
