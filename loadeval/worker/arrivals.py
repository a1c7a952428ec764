"""When conversations are due at a fixed rate, and which user takes each."""

import asyncio
from collections import deque
from math import sqrt
from random import Random

from loadeval.core.clock import Clock
from loadeval.scenario.root import Load

# Timers count whole milliseconds. An arrival may start that much early, and is then timed from its
# start: were it late instead, the timer's coarseness would be charged to the target.
EARLY_NS = 1_000_000


class Arrivals:
    """One worker's share. Arithmetic alone, so a backlog takes no memory."""

    def __init__(self, load: Load, index: int, workers: int, start_ns: int, seed: int) -> None:
        assert load.rate
        self._start_ns, self._ramp_s = start_ns, float(load.ramp)
        self._gap_s = workers / load.rate
        self._random = Random(f"{seed}:{index}") if load.arrivals == "poisson" else None
        self._at_s = index / load.rate - (0 if self._random else self._gap_s)  # at the full rate
        self.due_ns = 0  # of the first arrival that no user has taken
        self.take()

    def take(self) -> int:
        taken = self.due_ns
        self._at_s += self._gap_s * (self._random.expovariate(1) if self._random else 1)
        at_s, ramp_s = self._at_s, self._ramp_s
        # Along the ramp the rate rises in a straight line.
        at_s = sqrt(2 * ramp_s * max(at_s, 0)) if at_s < ramp_s / 2 else at_s + ramp_s / 2
        self.due_ns = self._start_ns + round(at_s * 1e9)
        return taken


class Pacer:
    """Hands arrivals to free users, with one timer for them all."""

    def __init__(self, arrivals: Arrivals, end_ns: int, clock: Clock) -> None:
        self._stamp_ns = clock.stamp_ns
        self.end_ns = end_ns
        self._arrivals = arrivals
        self._loop = asyncio.get_running_loop()
        self._free: deque[asyncio.Future[int | None]] = deque()
        self._timer_set = False

    def next_due(self) -> asyncio.Future[int | None]:
        """Gives the arrival's due time, or None when there are no more."""
        self._free.append(future := self._loop.create_future())
        if not self._timer_set:
            self._release()
        return future

    def close(self) -> None:
        """Arrivals that are already due are still handed out."""
        self.end_ns = min(self.end_ns, self._stamp_ns())
        self._release()

    def _release(self) -> None:
        arrivals, free, soon_ns = self._arrivals, self._free, self._stamp_ns() + EARLY_NS
        while free and (arrivals.due_ns <= soon_ns or arrivals.due_ns >= self.end_ns):
            if not (future := free.popleft()).done():
                future.set_result(arrivals.take() if arrivals.due_ns < self.end_ns else None)
        self._timer_set = bool(free)
        if free:
            self._loop.call_later(max((arrivals.due_ns - soon_ns) // 10**6, 1) / 1e3, self._release)
