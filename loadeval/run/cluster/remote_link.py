"""The coordinator's line to one worker on another host."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from loadeval.core.log import log
from loadeval.core.tasks import background_tasks
from loadeval.run.cluster.relay import POLL_S
from loadeval.worker.protocol import BEAT_S, ORPHANED_S

# A host or a scheduler that takes longer than this to answer is left out.
ANSWER_S = 10.0
# How long to wait for a host to say that it has ended its worker. One that dropped the
# connection has almost always died, and each second spent on it lengthens the run's gap.
END_S, _END_IF_DROPPED_S = 3.0, 1.0


class RemoteLink:
    def __init__(self, host: str, relay: Any, tasks: asyncio.TaskGroup) -> None:
        """`relay` is Dask's proxy for the `Relay` on that host."""
        self.name = f"the worker on {host}"
        self._relay = relay
        self._orders: asyncio.Queue[bytes] = asyncio.Queue()
        self._reports: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._closing = asyncio.Event()
        self._was_dropped = False
        self._now_s = asyncio.get_running_loop().time
        self._last_sent_s = self._now_s()
        # This is done once the worker can send no more load.
        self.ended = tasks.create_task(self._run())

    def send(self, frame: bytes) -> None:
        self._orders.put_nowait(frame)

    async def receive(self) -> bytes | None:
        return await self._reports.get()

    async def close(self) -> None:
        """Does not wait for a host that hangs, since the others need their beats meanwhile."""
        self._closing.set()

    async def _run(self) -> None:
        async with background_tasks() as tasks:
            tasks.create_task(self._close_after(self._send_orders))
            tasks.create_task(self._close_after(self._receive_reports))
            await self._closing.wait()
        self._reports.put_nowait(None)
        await self._end_worker()

    async def _close_after(self, carry: Callable[[], Awaitable[None]]) -> None:
        try:
            await carry()
        except Exception as error:
            log.warning("Lost touch with %s.", self.name, exc_info=True)
            if isinstance(error, OSError) and not isinstance(error, TimeoutError):
                self._was_dropped = True
        finally:
            self._closing.set()

    async def _send_orders(self) -> None:
        while True:
            frames = [await self._orders.get()]
            frames += [self._orders.get_nowait() for _ in range(self._orders.qsize())]
            self._last_sent_s = self._now_s()
            await self._relay.send(b"".join(frames))

    async def _receive_reports(self) -> None:
        while True:
            for report in await asyncio.wait_for(self._relay.receive(), POLL_S + ANSWER_S):
                if report is None:
                    return
                self._reports.put_nowait(report)

    async def _end_worker(self) -> None:
        try:
            patience_s = _END_IF_DROPPED_S if self._was_dropped else END_S
            await asyncio.wait_for(self._relay.end(), patience_s)
        except Exception:
            log.warning("Could not confirm that %s has ended.", self.name, exc_info=True)
            # A Dask worker that dies drops its connections, and ours ends with it. One that is
            # only cut off from us may still reach the target, and new workers would add to its
            # load. So wait until it has missed our beats for long enough to stop by itself.
            if not self._was_dropped:
                await asyncio.sleep(self._last_sent_s + ORPHANED_S + BEAT_S - self._now_s())
