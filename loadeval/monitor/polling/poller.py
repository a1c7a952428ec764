"""A thread that repeats a slow reading, so that a stuck one holds up no other source."""

import threading
from collections.abc import Callable

from loadeval.core.clock import Clock
from loadeval.core.log import carrying_on, log

# A stuck reading must not delay the end of a run. Its own time limit ends it soon afterwards.
CLOSE_WAIT_S = 0.5
# A reading that spanned a suspension of the host seems to have taken hours, and earns no such rest.
MAX_REST_S = 20.0


class Poller:
    """Calls `read` every `every_s`, from one interval after it is made until it is closed.

    `doing` says what `read` does, for the log. A failure is logged, and the next call goes ahead.
    """

    def __init__(self, doing: str, read: Callable[[], None], every_s: float, clock: Clock) -> None:
        self._doing, self._read, self._every_s, self._clock = doing, read, every_s, clock
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_reading, name="watch", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(CLOSE_WAIT_S)
        if self._thread.is_alive():
            log.info("Stopped waiting for the last attempt to %s.", self._doing)

    def _keep_reading(self) -> None:
        took_s = 0.0
        # It rests for at least as long as the reading took, so as not to load a slow target.
        while not self._closed.wait(max(self._every_s - took_s, took_s)):
            began_s = self._clock.elapsed_s()
            with carrying_on(self._doing, Exception):
                self._read()
            took_s = min(self._clock.elapsed_s() - began_s, MAX_REST_S)
