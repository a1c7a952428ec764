"""The workers of one segment: starts them together, and merges their windows."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from loadeval.engine import protocol
from loadeval.engine.protocol import Alive, Breached, Closed, Go, Ready, Refused, Report, Tried
from loadeval.model.errors import InputError
from loadeval.runner.link import Link

MISSED_BEATS = 10  # a worker that answers none of these is stuck


class WorkerLost(Exception):
    """A worker went before the load began."""


@dataclass(eq=False)
class _Member:
    link: Link
    closed: deque[Closed] = field(default_factory=deque)
    reached_s: float = 0.0
    missed: int = 0
    ending: str = ""
    gone: bool = False


class Team:
    def __init__(self, links: Sequence[Link]) -> None:
        self.size = len(links)
        self.pids: dict[str, list[int]] = {}
        self.cold_start_s: float | None = None
        self.problem = ""  # a worker found the scenario at fault
        self.loss: tuple[float, str] | None = None  # when a worker first dropped out, and how
        self.capped = self.stopping = False
        self._members = [_Member(link) for link in links]
        self._inbox: asyncio.Queue[tuple[_Member, Report | None]] = asyncio.Queue()
        self._run_time: Callable[[], float] | None = None
        self._tasks = [asyncio.create_task(self._listen(member)) for member in self._members]
        self._tasks.append(asyncio.create_task(self._beat()))

    async def prepare(self, job: bytes) -> None:
        for member in self._members:
            member.link.send(job)
        for _ in self._members:
            ready = await self._answer()
            assert isinstance(ready, Ready)
            self.pids, self.cold_start_s = ready.pids, ready.cold_start_s

    async def trial(self) -> Tried:
        self._members[0].link.send(protocol.frame(protocol.Try()))
        tried = await self._answer()
        assert isinstance(tried, Tried)
        return tried

    async def load(
        self, go: Go, run_time: Callable[[], float], on_breach: Callable[[str], None]
    ) -> AsyncGenerator[Closed, None]:
        """Each window, once every worker has reported it or gone. One loss stops them all."""
        self._run_time = run_time
        for index, member in enumerate(self._members):
            member.reached_s, member.missed = go.start_s, 0
            turns, tokens = (self._share(n, index) for n in (go.turns_left, go.tokens_left))
            own = structs.replace(go, index=index, turns_left=turns, tokens_left=tokens)
            member.link.send(protocol.frame(own))
        while not all(member.gone for member in self._members):
            member, report = await self._inbox.get()
            if isinstance(report, Closed):
                member.closed.append(report)
                member.reached_s, member.ending = report.window.end_s, report.ending
                self.capped = self.capped or report.ending == "cap"
                if report.ending == "paused":
                    self._lose(member, "the tester or its host was suspended")
                elif report.ending == "stopped" and not self.stopping:
                    self._lose(member, f"{member.link.name} was told to stop")
            elif isinstance(report, Breached):
                self.tell(protocol.Keep(report.marker))
                on_breach(report.invariant)
            elif isinstance(report, Refused):
                self.problem = report.problem
                self.stop()
            elif report is None:
                member.gone = True
                if not member.ending:
                    stuck = member.missed >= MISSED_BEATS
                    self._lose(member, f"{member.link.name} {'was stuck' if stuck else 'was lost'}")
            while merged := self._merge_next():
                yield merged

    @property
    def done(self) -> bool:
        """Whether the last window has been given out."""
        return all((m.gone or m.ending) and not m.closed for m in self._members)

    def stop(self) -> None:
        self.stopping = True
        self.tell(protocol.Stop())

    def tell(self, order: protocol.Order) -> None:
        frame = protocol.frame(order)
        for member in self._members:
            member.link.send(frame)

    async def dismiss(self) -> None:
        """Let workers that have had no load release their targets, then end them all."""
        self.stop()
        await asyncio.wait(self._tasks[:-1], timeout=5)
        await self.kill()
        for task in self._tasks:
            task.cancel()

    async def kill(self) -> None:
        await asyncio.gather(*(member.link.close() for member in self._members))

    def _share(self, total: int | None, index: int) -> int | None:
        return None if total is None else (total + self.size - 1 - index) // self.size

    def _lose(self, member: _Member, how: str) -> None:
        self.loss = self.loss or (member.reached_s, how)
        if not self.stopping:
            self.stop()

    def _merge_next(self) -> Closed | None:
        if not all(member.closed or member.gone or member.ending for member in self._members):
            return None
        parts = [member.closed.popleft() for member in self._members if member.closed]
        for part in parts[1:]:
            parts[0].window.merge(part.window)
            parts[0].transcripts += part.transcripts
            parts[0].results += part.results
            parts[0].next_number = max(parts[0].next_number, part.next_number)
        return parts[0] if parts else None

    async def _answer(self) -> Report:
        member, report = await self._inbox.get()
        if isinstance(report, Refused):
            raise InputError(report.problem)
        if report is None:
            raise WorkerLost(f"{member.link.name} ended before the load began")
        return report

    async def _listen(self, member: _Member) -> None:
        try:
            while (raw := await member.link.receive()) is not None:
                report, member.missed = protocol.decode_report(raw), 0
                if isinstance(report, Alive):
                    self.pids = report.pids
                else:
                    self._inbox.put_nowait((member, report))
        finally:
            self._inbox.put_nowait((member, None))

    async def _beat(self) -> None:
        """Counts beats, not seconds, so that a pause of the runner's own condemns nobody."""
        while True:
            await asyncio.sleep(protocol.BEAT_S)
            self.tell(protocol.Beat(self._run_time and self._run_time()))
            for member, listener in zip(self._members, self._tasks, strict=False):
                member.missed += 1
                # Before the load, a worker may be busy for a long while with a large data set.
                if member.missed == (MISSED_BEATS if self._run_time else 30 * MISSED_BEATS):
                    listener.cancel()
                    await member.link.close()
