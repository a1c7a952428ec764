"""Samples resources once a second, off the event loop, and puts each sample in its window."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping

from loadeval.core.window import Window
from loadeval.monitor.sampler import Sampler


class Readings:
    def __init__(
        self,
        sampler: Sampler,
        run_time: Callable[[], float],
        pids: Callable[[], Mapping[str, list[int]]],
    ) -> None:
        self._sampler, self._run_time, self._pids = sampler, run_time, pids
        self._taken: deque[tuple[float, Window]] = deque(maxlen=600)
        self._lock = asyncio.Lock()

    async def take(self) -> None:
        async with self._lock:
            for name, pids in self._pids().items():
                self._sampler.adopt(name, pids)
            at_s, sample = self._run_time(), Window()
            await asyncio.to_thread(self._sampler.sample, sample, at_s)
            self._taken.append((at_s, sample))

    async def keep_taking(self, start_s: float) -> None:
        while True:
            # Half-way through each second, so that a one-second window gets exactly one.
            await asyncio.sleep(1 - (self._run_time() - start_s - 0.5 + 0.01) % 1 + 0.01)
            await asyncio.shield(self.take())

    def add_to(self, window: Window, last: bool) -> None:
        """Samples from outside the load would skew the trends, so only their marks are kept."""
        while self._taken and (last or self._taken[0][0] < window.end_s):
            at_s, sample = self._taken.popleft()
            inside = window.start_s - 1 <= at_s < window.end_s
            window.merge(sample if inside else Window(marks=sample.marks))
