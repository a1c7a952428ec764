"""Holds the load for the time that a run has left.

A segment is a stretch of unbroken load from one group of workers. When a worker drops out, the
others are stopped too, the shortfall is recorded as a gap, and a new group starts a new segment.
"""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import aclosing
from typing import BinaryIO

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.log import log
from loadeval.core.progress import Ended, Event
from loadeval.core.window import Window
from loadeval.messages.phrase import Text, phrase
from loadeval.monitor.sampler import Sampler
from loadeval.record.recorder import Recorder
from loadeval.run.drills import Drills
from loadeval.run.ending import CAPPED, FINISHED, ROUNDING_S, RunEnding
from loadeval.run.sampling import SampleLoop
from loadeval.run.setup import RunSetup
from loadeval.run.workers import Loss, WorkerLost
from loadeval.worker.protocol import Closed, Go

MAX_EMPTY_SEGMENTS = 5  # The run gives up after this many in a row have recorded no load.
MAX_WORKER_STARTS = 5  # It also gives up after this many tries in a row to start new workers.
START_AGAIN_AFTER_S = 2.0
CLOCK_STEP_S = 2.0  # A time service slews the wall clock by far less than this in one window.
_WRITE_ERRORS = (sqlite3.Error, OSError)


class Supervisor:
    def __init__(
        self,
        setup: RunSetup,
        recorder: Recorder,
        sampler: Sampler,
        results: BinaryIO | None,
        on_window: Callable[[Window, list[Event]], None],
        say: Callable[[str], None],
        clock: Clock,
    ) -> None:
        self._clock = clock
        self._setup, self._recorder, self._run = setup, recorder, recorder.run
        self._results, self._on_window, self._say = results, on_window, say
        self._samples = SampleLoop(
            sampler, self.run_time, lambda: setup.workers.pids, self._run.progress.identities
        )
        self._sampler = sampler
        self._drills = Drills(setup.plan, self._run.progress.drills, self.run_time, self._save, say)
        self._said_watched = {_watching(*each) for each in self._run.manifest.watched.items()}
        self._ending: RunEnding | None = None
        self._is_writable = True
        self._empty_segments = 0
        self._wall_offset_s = clock.wall_s() - clock.elapsed_s()
        self._zero_s = clock.elapsed_s()

    def run_time(self) -> float:
        """Seconds since the run first started, gaps included."""
        return self._clock.elapsed_s() - self._zero_s

    def stop(self, ending: RunEnding) -> None:
        """Ends the load once the turns in flight have finished. The first ending given holds."""
        self._ending = self._ending or ending
        self._drills.loaded_since_s = None
        self._setup.workers.stop()

    def kill_workers(self) -> None:
        self._setup.workers.kill()

    async def hold(self, paused_because: Text | None = None) -> RunEnding:
        """Returns how the run ended. A resumed run must say why it had stopped."""
        async with self._drills.running():
            return await self._hold_segments(paused_because)

    async def _hold_segments(self, paused_because: Text | None) -> RunEnding:
        loss = None
        self._zero_s = self._clock.elapsed_s()
        if paused_because:
            loss = Loss(self._run.total.end_s, paused_because)
            # Only the wall clock knows how long the run lay idle, and it may have been set back.
            since_start_s = self._clock.wall_s() - self._run.started.timestamp()
            self._zero_s -= max(since_start_s, loss.since_s)
        while not self._ending:
            start_s = 0.0
            if loss:
                start_s = self.run_time()
                self._add_gap(loss, start_s)
            await self._hold_segment(start_s)
            loss = self._setup.workers.loss
            if ending := self._ending_of_segment():
                self.stop(ending)
            elif loss and not self._has_time_left():  # The other workers ran until the time was up.
                self._add_gap(loss, self._run.total.end_s)
                self.stop(FINISHED)
            elif loss and not self._ending:
                self._say(f"Gap: {loss.cause}. Starting new workers.")
                await self._replace_workers()
        # A signal or a gate that came while the last turns finished has cut nothing short.
        is_complete = self._run.manifest.planned_s and not self._has_time_left()
        if is_complete and not self._setup.workers.loss and self._ending.how != Ended.ERROR:
            return FINISHED
        return self._ending

    def _ending_of_segment(self) -> RunEnding | None:
        """None when a worker dropped out, and new ones could make up for it."""
        workers = self._setup.workers
        if workers.problem:
            return RunEnding(Ended.ERROR, workers.problem)
        if workers.capped:
            return CAPPED
        if not workers.loss:
            return FINISHED
        # An eval tries each case once, and nobody knows which of them the lost worker had tried.
        is_eval = not self._run.manifest.planned_s
        if is_eval or self._empty_segments >= MAX_EMPTY_SEGMENTS:
            return RunEnding(Ended.ERROR, workers.loss.cause)
        return None

    def _remaining_s(self) -> float:
        return self._run.manifest.planned_s - self._run.total.loaded_s

    def _has_time_left(self) -> bool:
        return self._remaining_s() >= ROUNDING_S

    def _add_gap(self, loss: Loss, end_s: float) -> None:
        log.warning("Gap from %.1fs to %.1fs: %s.", loss.since_s, end_s, loss.cause)
        self._recorder.add_gap(loss.since_s, end_s, loss.cause)

    async def _replace_workers(self) -> None:
        for attempt in range(1, MAX_WORKER_STARTS + 1):
            try:
                await self._setup.replace_workers()
                return
            except (WorkerLost, InputError, OSError) as error:
                log.warning("New workers did not start (try %d): %s", attempt, error)
                cause = error.cause if isinstance(error, WorkerLost) else str(error)
            if self._ending or attempt == MAX_WORKER_STARTS:
                self.stop(RunEnding(Ended.ERROR, cause))
                return
            await asyncio.sleep(START_AGAIN_AFTER_S)

    async def _hold_segment(self, start_s: float) -> None:
        workers, loaded_before_s = self._setup.workers, self._run.total.loaded_s
        self._run.progress.workers = workers.size
        self._drills.loaded_since_s = start_s
        self._save()
        load = workers.load(self._order_to_go(start_s), self.run_time, self._on_breach)
        async with self._samples.taken_from(start_s), aclosing(load) as windows:
            async for closed in windows:
                is_last = workers.done
                if is_last:  # A crash of the target in the final moments must still be seen.
                    await self._samples.take()
                self._samples.add_to(closed.window, is_last)
                self._record(closed)
        self._drills.loaded_since_s = None
        if self._run.total.loaded_s > loaded_before_s:
            self._empty_segments = 0
        else:
            self._empty_segments += 1

    def _save(self) -> bool:
        """Writes the run's progress, and says whether it could."""
        try:
            self._recorder.mark(Ended.NOT_YET)
        except _WRITE_ERRORS as error:
            self._stop_unwritable(error)
        return self._is_writable

    def _order_to_go(self, start_s: float) -> Go:
        run, load = self._run, self._run.scenario.load

        def left_of(cap: int | None, counter: str) -> int | None:
            return max(0, cap - int(run.total.total(counter))) if cap else None

        return Go(
            index=0,
            workers=self._setup.workers.size,
            first_number=run.progress.next_number,
            start_s=start_s,
            duration_s=self._remaining_s() if run.manifest.planned_s else None,
            window_s=run.manifest.window_s,
            turns_left=left_of(load.max_total_turns, "turns"),
            tokens_left=left_of(load.max_total_tokens, "tokens"),
        )

    def _record(self, closed: Closed) -> None:
        if not self._is_writable:
            return
        progress = self._run.progress
        progress.next_number = max(progress.next_number, closed.next_number)
        self._note_clock_step()
        try:
            if self._results:
                self._results.write(closed.results)
            self._note_watched()
            events = self._recorder.add(closed.window, closed.transcripts)
        except _WRITE_ERRORS as error:
            self._stop_unwritable(error)
            return
        self._on_window(closed.window, events)
        if self._recorder.stop_reason:
            self.stop(RunEnding(Ended.GATE, self._recorder.stop_reason))

    def _note_watched(self) -> None:
        """The default watch may find what a process calls, or what is behind it, only now."""
        watched = self._sampler.watched
        for line in sorted({_watching(*each) for each in watched.items()} - self._said_watched):
            self._said_watched.add(line)
            self._say(line)
        self._recorder.note_watched(watched, self._sampler.unseen)

    def _stop_unwritable(self, error: Exception) -> None:
        """Load that cannot be recorded proves nothing. This overrides any earlier ending."""
        self._is_writable = False
        self._ending = RunEnding(Ended.ERROR, phrase("run.unwritable", error=str(error)))
        self._setup.workers.stop()

    def _note_clock_step(self) -> None:
        offset_s = self._clock.wall_s() - self._clock.elapsed_s()
        step_s, self._wall_offset_s = offset_s - self._wall_offset_s, offset_s
        if abs(step_s) > CLOCK_STEP_S:
            news = f"The wall clock stepped by {step_s:+,.0f}s. No figure depends on it."
            log.info(news)
            self._say(news)

    def _on_breach(self, name: str) -> None:
        if any(rule.name == name and not rule.allow for rule in self._run.scenario.invariants):
            self.stop(RunEnding(Ended.GATE, phrase("run.invariant", name=name)))


def _watching(name: str, how: Text) -> str:
    return f"Watching {name}: {how}"
