"""Where a worker's parts put their measurements, until the open window is closed."""

from collections.abc import Callable

import numpy as np

from loadeval.core.clock import Clock
from loadeval.core.counts import Array
from loadeval.core.histogram import Histogram
from loadeval.core.redaction import Redactor
from loadeval.core.window import ProcessEvent, Window
from loadeval.messages.phrase import Text


class Meter:
    def __init__(
        self, run_time: Callable[[], float] = lambda: 0.0, clock: Clock | None = None
    ) -> None:
        self.run_time = run_time
        self.clock = clock or Clock()  # Targets read it to tell when cookies and tokens expire.
        self.redactor = Redactor()  # Targets tell it of each cookie and token that they meet.
        self.window = Window()  # It is replaced at each close, so keep no reference to it.
        self.sent_bytes = 0
        self.received_bytes = 0
        # The processes that the target has started are listed here by owner, to be watched.
        self.pids: dict[str, list[int]] = {}
        self._durations: dict[str, list[int]] = {}

    def durations(self, name: str) -> list[int]:
        """A list to keep and append nanoseconds to, which is far cheaper than recording each."""
        return self._durations.setdefault(name, [])

    def record(self, name: str, workload: str, nanos: Array) -> None:
        """Adds durations to one of the open window's histograms."""
        self.window.histograms.setdefault((name, workload), Histogram()).record(nanos)

    def mark(self, kind: str, owner: str, detail: Text) -> None:
        """Notes a `ProcessEvent` that has just happened."""
        self.window.marks.append(ProcessEvent(self.run_time(), kind, owner, detail))

    def drain(self) -> None:
        """Moves the listed durations and the counts of bytes into the open window."""
        for name, nanos in self._durations.items():
            if nanos:
                self.record(name, "", np.array(nanos, np.int64))
                nanos.clear()
        self.window.count("wire_bytes", ("sent",), self.sent_bytes)
        self.window.count("wire_bytes", ("received",), self.received_bytes)
        self.sent_bytes = self.received_bytes = 0
