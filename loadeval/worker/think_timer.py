"""Think time for all of a worker's users, on one timer.

`asyncio.sleep` takes over a kilobyte for each sleeper, an eighth of all that a user needs.
"""

import asyncio
from heapq import heappop, heappush
from itertools import count
from math import inf

from loadeval.core.clock import Clock


class ThinkTimer:
    def __init__(self, clock: Clock) -> None:
        self._stamp_ns = clock.stamp_ns
        self._loop = asyncio.get_running_loop()
        self._sleepers: list[tuple[float, int, asyncio.Future[None]]] = []
        self._order = count()
        self._timer: asyncio.TimerHandle | None = None
        self._rings_s = inf

    def pause(self, seconds: float) -> asyncio.Future[None]:
        until_s, future = self._stamp_ns() / 1e9 + seconds, self._loop.create_future()
        heappush(self._sleepers, (until_s, next(self._order), future))
        if until_s < self._rings_s:
            self._set(until_s)
        return future

    def _set(self, until_s: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._rings_s = until_s
        self._timer = self._loop.call_later(
            max(until_s - self._stamp_ns() / 1e9, 0.001), self._ring
        )

    def _ring(self) -> None:
        sleepers, self._rings_s = self._sleepers, inf
        now_s = self._stamp_ns() / 1e9 + 0.0005  # timers count whole milliseconds: take the nearest
        while sleepers and sleepers[0][0] <= now_s:
            if not (future := heappop(sleepers)[2]).done():
                future.set_result(None)
        if sleepers:
            self._set(sleepers[0][0])
