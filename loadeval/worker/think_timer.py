"""Think time for all of a worker's users, on one timer.

`asyncio.sleep` takes over a kilobyte for each sleeper, an eighth of all that a user needs.
"""

import asyncio
from heapq import heappop, heappush
from itertools import count
from math import inf

from loadeval.core.clock import TIMER_STEP_S, Clock


class ThinkTimer:
    def __init__(self, clock: Clock) -> None:
        self._stamp_ns = clock.stamp_ns
        self._loop = asyncio.get_running_loop()
        # This is a heap by time of waking. Futures cannot be compared, so a count breaks ties.
        self._sleepers: list[tuple[float, int, asyncio.Future[None]]] = []
        self._tie_breaker = count()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due_s = inf

    def pause(self, seconds: float) -> asyncio.Future[None]:
        until_s = self._stamp_ns() / 1e9 + seconds
        future = self._loop.create_future()
        heappush(self._sleepers, (until_s, next(self._tie_breaker), future))
        if until_s < self._timer_due_s:
            self._set_timer(until_s)
        return future

    def _set_timer(self, due_s: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due_s = due_s
        delay_s = max(due_s - self._stamp_ns() / 1e9, TIMER_STEP_S)
        self._timer = self._loop.call_later(delay_s, self._wake_sleepers)

    def _wake_sleepers(self) -> None:
        sleepers = self._sleepers
        self._timer_due_s = inf
        # Each wakes at the nearest step, so that think times are not too long on average.
        until_s = self._stamp_ns() / 1e9 + TIMER_STEP_S / 2
        while sleepers and sleepers[0][0] <= until_s:
            _, _, future = heappop(sleepers)
            if not future.cancelled():
                future.set_result(None)
        if sleepers:
            self._set_timer(sleepers[0][0])
