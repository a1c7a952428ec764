"""Lets users go on while the scenario's own judge looks at their finished conversations.

No real user waits for a judge, so one who did would lighten the load. The work is bounded, though,
or it would pile up behind a judge that is slower than the conversations. A user who has to wait
for room is counted as queued inside the tester.
"""

import asyncio
from collections.abc import Callable, Coroutine

from loadeval.core.clock import Clock
from loadeval.core.meter import Meter

Work = Coroutine[None, None, None]


class BackgroundJudging:
    def __init__(self, users: int, meter: Meter, clock: Clock) -> None:
        """Each of the `users` may leave one conversation behind before any of them has to wait."""
        self.pending = 0
        self.start_task: Callable[[Work], asyncio.Task[None]] | None = None  # The pool sets this.
        self._room = asyncio.Semaphore(users)
        self._meter, self._stamp_ns = meter, clock.stamp_ns

    async def add(self, work: Work) -> None:
        """Starts `work` at once, so that it is done even if the wait for room is cancelled."""
        assert self.start_task
        self.pending += 1
        self.start_task(work).add_done_callback(self._on_done)
        is_full, since_ns = self._room.locked(), self._stamp_ns()
        try:
            await self._room.acquire()
        finally:
            if is_full:
                self._meter.window.count("queued_s", (), (self._stamp_ns() - since_ns) / 1e9)

    def _on_done(self, _: asyncio.Task[None]) -> None:
        self.pending -= 1
        self._room.release()
