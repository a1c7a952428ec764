"""Holds the load for the time that a run still owes, in as many segments as it takes."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import BinaryIO

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.progress import Event
from loadeval.core.window import Window
from loadeval.messages.phrase import Text
from loadeval.monitor.sampler import Sampler
from loadeval.record.recorder import Recorder
from loadeval.run.readings import Readings
from loadeval.run.setup import RunSetup
from loadeval.run.workers import WorkerLost
from loadeval.worker.protocol import Closed, Go

MAX_FRUITLESS = 5  # segments in a row that record nothing, before the run gives up
CLOCK_STEP_S = 2.0
_RETRY_S = 2.0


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
        self._readings = Readings(sampler, self.now, lambda: setup.workers.pids)
        self._ending: tuple[str, Text] | None = None
        self._unwritable = False
        self._wall_offset_s = self._clock.wall_s() - self._clock.elapsed_s()
        # Only the wall clock can tell how long a run lay idle. If it was set back, no time passed.
        idle_s = self._clock.wall_s() - self._run.started.timestamp()
        self._zero = self._clock.elapsed_s() - max(idle_s, self._run.total.end_s)

    def now(self) -> float:
        return self._clock.elapsed_s() - self._zero

    def stop(self, ended: str, note: Text = "") -> None:
        self._ending = self._ending or (ended, note)
        self._setup.workers.stop()

    async def hold(self, idle_cause: str) -> tuple[str, Text]:
        """Returns how the run ended, and why. `idle_cause` explains a resumed run's gap."""
        run, fruitless = self._run, 0
        if not idle_cause:
            self._zero = self._clock.elapsed_s()
        idle = (run.total.end_s, idle_cause) if idle_cause else None
        while not self._ending:
            loaded_s, start_s = run.total.loaded_s, self.now() if idle else 0.0
            if idle:
                self._recorder.add_gap(idle[0], start_s, idle[1])
            await self._segment(start_s)
            workers = self._setup.workers
            fruitless = 0 if run.total.loaded_s > loaded_s else fruitless + 1
            if workers.problem:
                self.stop("error", workers.problem)
            elif workers.capped:
                self.stop("cap", "the cap on turns or tokens was reached")
            elif not workers.loss:
                self.stop("finished")
            elif not run.manifest.planned_s or fruitless >= MAX_FRUITLESS:
                self.stop("error", workers.loss[1])
            elif self._remaining_s() < 0.01:  # the others saw the time out
                self._recorder.add_gap(workers.loss[0], run.total.end_s, workers.loss[1])
                self.stop("finished")
            elif not self._ending:
                idle = workers.loss
                self._say(f"Gap: {idle[1]}. Starting new workers.")
                await self._replace_workers()
        assert self._ending
        complete = (
            run.manifest.planned_s and self._remaining_s() < 0.01 and not self._setup.workers.loss
        )
        return ("finished", "") if complete and self._ending[0] != "error" else self._ending

    def _remaining_s(self) -> float:
        return self._run.manifest.planned_s - self._run.total.loaded_s

    async def _replace_workers(self) -> None:
        for tries_left in reversed(range(MAX_FRUITLESS)):
            try:
                return await self._setup.replace_workers()
            except (WorkerLost, InputError, OSError) as error:
                if self._ending or not tries_left:
                    return self.stop("error", str(error))
                await asyncio.sleep(_RETRY_S)
        return None

    async def _segment(self, start_s: float) -> None:
        run, workers, load = self._run, self._setup.workers, self._run.scenario.load
        go = Go(0, workers.size, run.progress.next_number, start_s, None, run.manifest.window_s)
        go.duration_s = self._remaining_s() if run.manifest.planned_s else None
        if load.max_total_turns:
            go.turns_left = max(0, load.max_total_turns - int(run.total.total("turns")))
        if load.max_total_tokens:
            go.tokens_left = max(0, load.max_total_tokens - int(run.total.total("tokens")))
        run.progress.workers = workers.size
        self._guarded(lambda: self._recorder.mark(""))
        sampling = asyncio.create_task(self._readings.keep_taking(start_s))
        try:
            async with aclosing(workers.load(go, self.now, self._on_breach)) as windows:
                async for closed in windows:
                    last = workers.done
                    if last:  # a crash in the final moments must still be seen
                        await self._readings.take()
                    self._readings.add_to(closed.window, last)
                    self._guarded(partial(self._record, closed))
        finally:
            sampling.cancel()
            with suppress(asyncio.CancelledError):
                await sampling

    def _record(self, closed: Closed) -> None:
        progress = self._run.progress
        progress.next_number = max(progress.next_number, closed.next_number)
        if self._results:
            self._results.write(closed.results)
        self._note_clock_step()
        events = self._recorder.add(closed.window, closed.transcripts)
        self._on_window(closed.window, events)
        if self._recorder.stop_reason:
            self.stop("gate", self._recorder.stop_reason)

    def _note_clock_step(self) -> None:
        offset_s, self._wall_offset_s = (
            self._wall_offset_s,
            self._clock.wall_s() - self._clock.elapsed_s(),
        )
        if abs(step_s := self._wall_offset_s - offset_s) > CLOCK_STEP_S:
            self._say(f"The wall clock stepped by {step_s:+,.0f}s. No figure depends on it.")

    def _guarded(self, write: Callable[[], None]) -> None:
        """Load that cannot be recorded proves nothing, so it stops."""
        try:
            if not self._unwritable:
                write()
        except (sqlite3.Error, OSError) as error:
            self._unwritable = True
            self._ending = ("error", f"the record could not be written: {error}")
            self._setup.workers.stop()

    def _on_breach(self, name: str) -> None:
        if any(rule.name == name and not rule.allow for rule in self._run.scenario.invariants):
            self.stop("gate", f"stopped by the invariant '{name}'")
