"""The workers of one segment: starts them together, and merges their windows."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from loadeval.core.errors import InputError
from loadeval.core.log import LoggedError, log
from loadeval.messages.phrase import Text, phrase
from loadeval.run.link import Link
from loadeval.worker import protocol
from loadeval.worker.protocol import (
    Alive,
    Breached,
    Closed,
    Ending,
    Failed,
    Go,
    Logged,
    Ready,
    Refused,
    Report,
    Tried,
)

# A worker that answers none of this many beats is stuck. Beats are counted, and not seconds, so
# that a pause of the supervisor's own is not blamed on a worker.
MISSED_BEATS = 10
MISSED_BEATS_BEFORE_LOAD = 300  # A worker may then be busy for minutes with a large data set.
_SHUT_DOWN_S = 5.0  # Workers have this long to release their targets before they are killed.


class WorkerLost(Exception):
    """A worker went before the load began."""

    def __init__(self, name: Text) -> None:
        self.cause = phrase("run.worker_ended_early", worker=name)
        super().__init__(self.cause)


class WorkerFailed(LoggedError):
    """A worker met an unexpected exception, and has sent its traceback to the log."""

    def __init__(self, name: Text, problem: str) -> None:
        self.cause = phrase("run.worker_failed", worker=name, error=problem)
        super().__init__(self.cause)


@dataclass(frozen=True)
class Loss:
    """The load fell short from this run time on."""

    since_s: float
    cause: Text


@dataclass(eq=False)
class _Worker:
    link: Link
    unmerged: deque[Closed] = field(default_factory=deque)
    reported_until_s: float = 0.0
    missed_beats: int = 0
    ending: str = ""  # This is set by its last window.
    is_gone: bool = False

    @property
    def has_ended(self) -> bool:
        return self.is_gone or bool(self.ending)


class WorkerGroup:
    def __init__(self, links: Sequence[Link], tasks: asyncio.TaskGroup) -> None:
        self.size = len(links)
        self.pids: dict[str, list[int]] = {}  # These are the processes that the target started.
        self.cold_start_s: float | None = None
        self.problem = ""  # This is set when a worker finds the scenario at fault.
        self.loss: Loss | None = None  # This is set by the first worker to drop out.
        self.capped = False
        self._stopping = False
        self._workers = [_Worker(link) for link in links]
        # None in place of a report means that the worker is gone.
        self._inbox: asyncio.Queue[tuple[_Worker, Report | None]] = asyncio.Queue()
        self._run_time: Callable[[], float] | None = None  # This is set when the load starts.
        self._listeners = {
            worker: tasks.create_task(self._listen(worker)) for worker in self._workers
        }
        self._beating = tasks.create_task(self._beat())
        self._must_kill = asyncio.Event()
        self._killing = tasks.create_task(self._kill_when_told())

    async def prepare(self, job_frame: bytes) -> None:
        for worker in self._workers:
            worker.link.send(job_frame)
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
            worker.reported_until_s, worker.missed_beats = go.start_s, 0
            worker.link.send(protocol.frame(self._share_of(go, index)))
        while not all(worker.is_gone for worker in self._workers):
            worker, report = await self._next_report()
            if isinstance(report, Closed):
                self._take_window(worker, report)
            elif isinstance(report, Breached):
                self._tell_all(protocol.Keep(report.marker))
                on_breach(report.invariant)
            elif isinstance(report, Refused):
                self.problem = report.problem
                self.stop()
            elif report is None:
                self._note_gone(worker)
            while merged := self._merge_next():
                yield merged

    @property
    def done(self) -> bool:
        """Whether the last window has been given out."""
        return all(worker.has_ended and not worker.unmerged for worker in self._workers)

    def stop(self) -> None:
        """Ends the load. Turns in flight may finish."""
        self._stopping = True
        self._tell_all(protocol.Stop())

    def kill(self) -> None:
        """Ends the workers without waiting for turns in flight. A signal handler may call this."""
        self._must_kill.set()

    async def shut_down(self) -> None:
        """Lets workers that have had no load release their targets, then ends them all."""
        self.stop()
        await asyncio.wait(self._listeners.values(), timeout=_SHUT_DOWN_S)
        await self._close_links()
        for task in (*self._listeners.values(), self._beating, self._killing):
            task.cancel()

    def _tell_all(self, order: protocol.Order) -> None:
        frame = protocol.frame(order)
        for worker in self._workers:
            worker.link.send(frame)

    def _share_of(self, go: Go, index: int) -> Go:
        """One worker's order. Its shares of the caps add up exactly with the others'."""

        def share(total: int | None) -> int | None:
            if total is None:
                return None
            each, left_over = divmod(total, self.size)
            return each + (index < left_over)

        return structs.replace(
            go, index=index, turns_left=share(go.turns_left), tokens_left=share(go.tokens_left)
        )

    def _take_window(self, worker: _Worker, closed: Closed) -> None:
        worker.unmerged.append(closed)
        worker.reported_until_s, worker.ending = closed.window.end_s, closed.ending
        if closed.ending == Ending.CAP:
            self.capped = True
        elif closed.ending == Ending.PAUSED:
            self._lose(worker, phrase("run.suspended"))
        elif closed.ending == Ending.STOPPED and not self._stopping:
            self._lose(worker, phrase("run.worker_told_to_stop", worker=worker.link.name))

    def _note_gone(self, worker: _Worker) -> None:
        worker.is_gone = True
        if worker.ending:
            return
        if worker.missed_beats >= MISSED_BEATS:
            self._lose(worker, phrase("run.worker_stuck", worker=worker.link.name))
        else:
            self._lose(worker, phrase("run.worker_lost", worker=worker.link.name))

    def _lose(self, worker: _Worker, cause: Text) -> None:
        self.loss = self.loss or Loss(worker.reported_until_s, cause)
        if not self._stopping:
            self.stop()

    def _merge_next(self) -> Closed | None:
        """The next window, unless a worker has yet to report its part."""
        if not all(worker.unmerged or worker.has_ended for worker in self._workers):
            return None
        parts = [worker.unmerged.popleft() for worker in self._workers if worker.unmerged]
        if not parts:
            return None
        merged, *others = parts
        for part in others:
            merged.window.merge(part.window)
            merged.transcripts += part.transcripts
            merged.results += part.results
            merged.next_number = max(merged.next_number, part.next_number)
        return merged

    async def _next_report(self) -> tuple[_Worker, Report | None]:
        worker, report = await self._inbox.get()
        if isinstance(report, Failed):
            # New workers would meet the same fault, so this is no loss to make up for.
            raise WorkerFailed(worker.link.name, report.problem)
        return worker, report

    async def _answer(self) -> Report:
        """The next report before the load."""
        worker, report = await self._next_report()
        if isinstance(report, Refused):
            raise InputError(report.problem)
        if report is None:
            raise WorkerLost(worker.link.name)
        return report

    async def _listen(self, worker: _Worker) -> None:
        try:
            while (raw := await worker.link.receive()) is not None:
                worker.missed_beats = 0
                report = protocol.decode_report(raw)
                if isinstance(report, Alive):
                    self.pids = report.pids
                elif isinstance(report, Logged):
                    log.log(report.level, "%s: %s", worker.link.name, report.text)
                else:
                    self._inbox.put_nowait((worker, report))
        except asyncio.CancelledError:  # It is stuck, and may never close its end of the link.
            self._inbox.put_nowait((worker, None))
            raise
        self._inbox.put_nowait((worker, None))

    async def _beat(self) -> None:
        """Shows the workers that the supervisor is alive, and ends any that no longer answer."""
        while True:
            await asyncio.sleep(protocol.BEAT_S)
            self._tell_all(protocol.Beat(self._run_time() if self._run_time else None))
            limit = MISSED_BEATS if self._run_time else MISSED_BEATS_BEFORE_LOAD
            for worker, listener in self._listeners.items():
                worker.missed_beats += 1
                if worker.missed_beats == limit:
                    listener.cancel()
                    await worker.link.close()

    async def _kill_when_told(self) -> None:
        await self._must_kill.wait()
        await self._close_links()

    async def _close_links(self) -> None:
        await asyncio.gather(*(worker.link.close() for worker in self._workers))
