"""Samples resources once a second, off the event loop, and puts each sample in its window."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from loadeval.core.identity import Identity
from loadeval.core.tasks import background_tasks
from loadeval.core.window import Window
from loadeval.monitor.restarts import Identities
from loadeval.monitor.sampler import Sampler
from loadeval.monitor.source import Sample

SAMPLE_EVERY_S = 1.0
# A timer may fire this much early. It must not then be set for the same moment again.
_TIMER_SLACK_S = 0.01
# Windows come every few seconds, so this bound only matters while no worker reports.
_MAX_WAITING_SAMPLES = 600


class SampleLoop:
    def __init__(
        self,
        sampler: Sampler,
        run_time: Callable[[], float],
        pids: Callable[[], Mapping[str, list[int]]],
        identities: dict[str, Identity],
    ) -> None:
        """`identities` is saved with each window, and is kept up to date for a resume."""
        self._identities = Identities(identities)
        self._load_began_s = 0.0
        self._sampler, self._run_time, self._pids = sampler, run_time, pids
        self._samples: deque[tuple[float, Sample]] = deque(maxlen=_MAX_WAITING_SAMPLES)
        self._sampling = asyncio.Lock()

    @asynccontextmanager
    async def taken_from(self, start_s: float) -> AsyncIterator[None]:
        """Takes samples while the block runs. An exception in the sampler ends the block."""
        self._load_began_s = start_s
        async with background_tasks() as tasks:
            task = tasks.create_task(self._keep_taking(start_s))
            yield
            # A thread cannot be cancelled, and its sample may hold the only news of a crash.
            async with self._sampling:
                task.cancel()

    async def take(self) -> None:
        async with self._sampling:
            for name, pids in self._pids().items():
                self._sampler.adopt(name, pids)
            at_s, sample = self._run_time(), Sample()
            await asyncio.to_thread(self._sampler.sample, sample, at_s)
            self._samples.append((at_s, sample))

    def add_to(self, window: Window, is_last: bool) -> None:
        """Samples from outside the load would skew the trends, so their gauges are dropped."""
        self._sampler.note_turns(window)
        while self._samples and (is_last or self._samples[0][0] < window.end_s):
            at_s, sample = self._samples.popleft()
            self._identities.update(sample, self._load_began_s)
            # A slow sample may have missed its own window, and then counts in the next.
            is_inside = window.start_s - SAMPLE_EVERY_S <= at_s < window.end_s
            if not is_inside:
                sample.gauges.clear()
            window.merge(sample)

    async def _keep_taking(self, start_s: float) -> None:
        # Samples fall half-way through each second, so that a one-second window gets exactly one.
        first_s = start_s + SAMPLE_EVERY_S / 2
        while True:
            now_s = self._run_time()
            intervals = (now_s + _TIMER_SLACK_S - first_s) // SAMPLE_EVERY_S + 1
            await asyncio.sleep(first_s + intervals * SAMPLE_EVERY_S - now_s)
            await self.take()
