"""What Ctrl-C and SIGTERM do at each stage of a run."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from loadeval.run.ending import INTERRUPTED
from loadeval.run.supervisor import Supervisor

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopSignals:
    """Before the load, a signal cancels the task that made this.

    Once `supervisor` is set, the first signal stops the load cleanly, and the second at once.
    """

    def __init__(self, on_signal: Callable[[], None], say: Callable[[str], None]) -> None:
        self.supervisor: Supervisor | None = None
        self._on_signal, self._say = on_signal, say
        self._received = 0
        task = asyncio.current_task()
        assert task
        self._task = task
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A lost terminal must not end a soak.
        for number in _STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, self._receive)

    def _receive(self) -> None:
        self._received += 1
        self._on_signal()
        if not self.supervisor:
            self._task.cancel()
        elif self._received == 1:
            self._say("Stopping: waiting for the turns in flight. Again to stop at once.")
            self.supervisor.stop(INTERRUPTED)
        else:
            self.supervisor.kill_workers()


@contextmanager
def signals_deferred(on_signal: Callable[[], None]) -> Iterator[None]:
    """Keeps a signal from cutting the block short. `on_signal` still hears of it."""
    earlier = {number: signal.signal(number, lambda *_: on_signal()) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
