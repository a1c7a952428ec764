"""Hands arrivals to free users, with one timer for them all."""

import asyncio
from collections import deque

from loadeval.core.clock import TIMER_STEP_S, Clock
from loadeval.worker.arrivals import Arrivals

# An arrival may start this much early, and is then timed from its start. Were it late instead, the
# timer's coarseness would be charged to the target.
_TIMER_STEP_NS = round(TIMER_STEP_S * 1e9)


class Pacer:
    def __init__(self, arrivals: Arrivals, end_ns: int, clock: Clock) -> None:
        """Arrivals that are due at `end_ns` or later are not handed out."""
        self._arrivals, self._end_ns = arrivals, end_ns
        self._stamp_ns = clock.stamp_ns
        self._loop = asyncio.get_running_loop()
        self._free_users: deque[asyncio.Future[int | None]] = deque()
        self._timer_set = False

    def next_due(self) -> asyncio.Future[int | None]:
        """Waits for an arrival and gives the stamp at which it was due, or None after the last."""
        self._free_users.append(future := self._loop.create_future())
        if not self._timer_set:
            self._hand_out()
        return future

    def close(self) -> None:
        """Ends the arrivals now. Those that are already due are still handed out."""
        self._end_ns = min(self._end_ns, self._stamp_ns())
        self._hand_out()

    def _hand_out(self) -> None:
        arrivals, free_users, end_ns = self._arrivals, self._free_users, self._end_ns
        soon_ns = self._stamp_ns() + _TIMER_STEP_NS
        while free_users and (arrivals.due_ns <= soon_ns or arrivals.due_ns >= end_ns):
            user = free_users.popleft()
            if not user.cancelled():
                user.set_result(arrivals.take() if arrivals.due_ns < end_ns else None)
        self._timer_set = bool(free_users)
        if free_users:
            # A wait of less than one step could come back with the clock unchanged, for ever.
            steps = max((arrivals.due_ns - soon_ns) // _TIMER_STEP_NS, 1)
            self._loop.call_later(steps * _TIMER_STEP_NS / 1e9, self._hand_out)
