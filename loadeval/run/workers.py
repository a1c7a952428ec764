"""The workers of one segment: starts them together, and merges their windows."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from loadeval.core.errors import InputError
from loadeval.run.link import Link
from loadeval.worker import protocol
from loadeval.worker.protocol import Alive, Breached, Closed, Go, Ready, Refused, Report, Tried

MISSED_BEATS = 10  # a worker that answers none of these is stuck


class WorkerLost(Exception):
    """A worker went before the load began."""


@dataclass(eq=False)
class _Worker:
    link: Link
    closed: deque[Closed] = field(default_factory=deque)
    reached_s: float = 0.0
    missed: int = 0
    ending: str = ""
    gone: bool = False


class WorkerGroup:
    def __init__(self, links: Sequence[Link]) -> None:
        self.size = len(links)
        self.pids: dict[str, list[int]] = {}
        self.cold_start_s: float | None = None
        self.problem = ""  # a worker found the scenario at fault
        self.loss: tuple[float, str] | None = None  # when a worker first dropped out, and how
        self.capped = self.stopping = False
        self._workers = [_Worker(link) for link in links]
        self._inbox: asyncio.Queue[tuple[_Worker, Report | None]] = asyncio.Queue()
        self._run_time: Callable[[], float] | None = None
        self._tasks = [asyncio.create_task(self._listen(worker)) for worker in self._workers]
        self._tasks.append(asyncio.create_task(self._beat()))

    async def prepare(self, job: bytes) -> None:
        for worker in self._workers:
            worker.link.send(job)
        for _ in self._workers:
            ready = await self._answer()
            assert isinstance(ready, Ready)
            self.pids, self.cold_start_s = ready.pids, ready.cold_start_s

    async def trial(self) -> Tried:
        self._workers[0].link.send(protocol.frame(protocol.Try()))
        tried = await self._answer()
        assert isinstance(tried, Tried)
        return tried

    async def load(
        self, go: Go, run_time: Callable[[], float], on_breach: Callable[[str], None]
    ) -> AsyncGenerator[Closed, None]:
        """Each window, once every worker has reported it or gone. One loss stops them all."""
        self._run_time = run_time
        for index, worker in enumerate(self._workers):
            worker.reached_s, worker.missed = go.start_s, 0
            turns, tokens = (self._share(n, index) for n in (go.turns_left, go.tokens_left))
            own = structs.replace(go, index=index, turns_left=turns, tokens_left=tokens)
            worker.link.send(protocol.frame(own))
        while not all(worker.gone for worker in self._workers):
            worker, report = await self._inbox.get()
            if isinstance(report, Closed):
                worker.closed.append(report)
                worker.reached_s, worker.ending = report.window.end_s, report.ending
                self.capped = self.capped or report.ending == "cap"
                if report.ending == "paused":
                    self._lose(worker, "the tester or its host was suspended")
                elif report.ending == "stopped" and not self.stopping:
                    self._lose(worker, f"{worker.link.name} was told to stop")
            elif isinstance(report, Breached):
                self.tell(protocol.Keep(report.marker))
                on_breach(report.invariant)
            elif isinstance(report, Refused):
                self.problem = report.problem
                self.stop()
            elif report is None:
                worker.gone = True
                if not worker.ending:
                    stuck = worker.missed >= MISSED_BEATS
                    self._lose(worker, f"{worker.link.name} {'was stuck' if stuck else 'was lost'}")
            while merged := self._merge_next():
                yield merged

    @property
    def done(self) -> bool:
        """Whether the last window has been given out."""
        return all((m.gone or m.ending) and not m.closed for m in self._workers)

    def stop(self) -> None:
        self.stopping = True
        self.tell(protocol.Stop())

    def tell(self, order: protocol.Order) -> None:
        frame = protocol.frame(order)
        for worker in self._workers:
            worker.link.send(frame)

    async def shut_down(self) -> None:
        """Let workers that have had no load release their targets, then end them all."""
        self.stop()
        await asyncio.wait(self._tasks[:-1], timeout=5)
        await self.kill()
        for task in self._tasks:
            task.cancel()

    async def kill(self) -> None:
        await asyncio.gather(*(worker.link.close() for worker in self._workers))

    def _share(self, total: int | None, index: int) -> int | None:
        return None if total is None else (total + self.size - 1 - index) // self.size

    def _lose(self, worker: _Worker, how: str) -> None:
        self.loss = self.loss or (worker.reached_s, how)
        if not self.stopping:
            self.stop()

    def _merge_next(self) -> Closed | None:
        if not all(worker.closed or worker.gone or worker.ending for worker in self._workers):
            return None
        parts = [worker.closed.popleft() for worker in self._workers if worker.closed]
        for part in parts[1:]:
            parts[0].window.merge(part.window)
            parts[0].transcripts += part.transcripts
            parts[0].results += part.results
            parts[0].next_number = max(parts[0].next_number, part.next_number)
        return parts[0] if parts else None

    async def _answer(self) -> Report:
        worker, report = await self._inbox.get()
        if isinstance(report, Refused):
            raise InputError(report.problem)
        if report is None:
            raise WorkerLost(f"{worker.link.name} ended before the load began")
        return report

    async def _listen(self, worker: _Worker) -> None:
        try:
            while (raw := await worker.link.receive()) is not None:
                report, worker.missed = protocol.decode_report(raw), 0
                if isinstance(report, Alive):
                    self.pids = report.pids
                else:
                    self._inbox.put_nowait((worker, report))
        finally:
            self._inbox.put_nowait((worker, None))

    async def _beat(self) -> None:
        """Counts beats, not seconds, so that a pause of the runner's own condemns nobody."""
        while True:
            await asyncio.sleep(protocol.BEAT_S)
            self.tell(protocol.Beat(self._run_time and self._run_time()))
            for worker, listener in zip(self._workers, self._tasks, strict=False):
                worker.missed += 1
                # Before the load, a worker may be busy for a long while with a large data set.
                if worker.missed == (MISSED_BEATS if self._run_time else 30 * MISSED_BEATS):
                    listener.cancel()
                    await worker.link.close()
