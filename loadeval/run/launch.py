"""A run from its plan to its verdict, new or resumed."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

from loadeval.analysis.run import Run
from loadeval.analysis.summary import Summary
from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.log import LoggedError, carrying_on, log, log_file
from loadeval.core.manifest import Manifest
from loadeval.core.progress import Ended
from loadeval.monitor.sampler import Sampler
from loadeval.record.recorder import Recorder
from loadeval.record.store import Writer, check_unused
from loadeval.report.outputs import write_outputs
from loadeval.report.terminal.live import Screen
from loadeval.run.drills import check_drills
from loadeval.run.ending import RunEnding, cause_of_pause, ending_for
from loadeval.run.folder import new_folder, reserved_space
from loadeval.run.link import Hosts
from loadeval.run.live import LiveOutputs, live_outputs
from loadeval.run.plan import Plan
from loadeval.run.setup import RunSetup, set_up
from loadeval.run.signals import StopSignals, signals_deferred
from loadeval.run.supervisor import Supervisor
from loadeval.run.trial import check_rate_after, complete_manifest, pass_trial
from loadeval.worker.protocol import Tried


@dataclass
class Options:
    out: Path | None = None  # None makes a new folder under `runs`.
    resume: bool = False
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None  # None is the usual port for a soak or a run, and 0 is none.
    on_signal: Callable[[], None] = lambda: None  # It hears even of one too late to stop the run.
    reports: bool = True  # False writes summary.json alone.
    # These three are all that a run knows of the world, so a test can run one in virtual time.
    hosts: Hosts | None = None  # None starts the workers on this host.
    clock: Clock = field(default_factory=Clock)
    sampler: Sampler | None = None  # None watches what the scenario says.


class RunFailed(LoggedError):
    """The tester could not carry on. What it had recorded has been reported."""

    def __init__(self, ending: RunEnding, folder: Path, summary: Summary) -> None:
        super().__init__(str(ending.note))
        self.note, self.folder, self.summary = ending.note, folder, summary


def launch(plan: Plan, options: Options, screen: Screen) -> tuple[Path, Summary]:
    """Returns the run's folder and its summary, or raises RunFailed with them."""
    log_file.mask(plan.job.secrets)
    plan.notes += check_drills(plan)
    folder = options.out or new_folder(plan.scenario.name)
    with live_outputs(plan, folder, screen, options.metrics_host, options.metrics_port) as live:
        ending = _Launch(plan, options, folder, live).run()
        with signals_deferred(options.on_signal):
            summary = write_outputs(folder, reports=options.reports)
        live.conclude(summary)
    if ending.how == Ended.ERROR:
        raise RunFailed(ending, folder, summary)
    return folder, summary


class _Launch:
    """Takes a run through its set-up, its trial and its load, and records how it ended."""

    def __init__(self, plan: Plan, options: Options, folder: Path, live: LiveOutputs) -> None:
        self._plan, self._options, self._folder, self._live = plan, options, folder, live
        # These close after the event loop and its threads have gone. The record closes last, so
        # that it can still take an error from any of the others.
        self._cleanup, self._record_cleanup = ExitStack(), ExitStack()
        self._recorder: Recorder | None = None  # This is set once there is a run to report.
        self._has_recorded_ending = False

    def run(self) -> RunEnding:
        """Raises only if there is nothing to report yet."""
        with self._record_cleanup:
            try:
                new_loop = self._options.clock.new_event_loop
                with self._cleanup, asyncio.Runner(loop_factory=new_loop) as runner:
                    runner.get_loop().set_exception_handler(_log_loop_error)
                    return runner.run(self._run())
            except Exception as error:
                if not self._recorder:
                    raise
                return self._end_with(error, self._recorder)

    def _end_with(self, error: Exception, recorder: Recorder) -> RunEnding:
        ending = ending_for(error)
        # A failure in cleaning up after a run that had ended takes nothing from its record.
        if not self._has_recorded_ending:
            # The recorder may be the part that failed, and the report must still be written.
            with carrying_on("record the error", Exception):
                self._record_ending(recorder, ending)
        return ending

    async def _run(self) -> RunEnding:
        signals = StopSignals(self._options.on_signal, self._live.screen.say)
        # A folder that cannot be used is refused before anything is sent to the target.
        resumed_record = self._reopen_record() if self._options.resume else None
        if not resumed_record:
            check_unused(self._folder)
            log_file.keep_in(None)
        try:
            async with set_up(self._plan, self._options.hosts) as setup:
                sampler = self._open_sampler(setup)
                tried = await pass_trial(setup.workers)
                for name, pids in setup.workers.pids.items():
                    sampler.adopt(name, pids)
                writer = resumed_record or self._start_record(tried, setup, sampler)
                self._recorder = Recorder(writer)
                return await self._hold_load(setup, self._recorder, sampler, signals)
        except asyncio.CancelledError:
            raise InputError("interrupted before the load began") from None

    def _open_sampler(self, setup: RunSetup) -> Sampler:
        sampler = self._options.sampler or Sampler(
            self._plan.scenario, target_pid=setup.bot_pid, clock=self._options.clock
        )
        self._cleanup.callback(sampler.close)
        return sampler

    def _open_record(self, manifest: Manifest | None = None) -> Writer:
        writer = self._record_cleanup.enter_context(closing(Writer(self._folder, manifest)))
        log_file.keep_in(self._folder)
        return writer

    def _reopen_record(self) -> Writer:
        """A language or a zone that is given on resuming holds from then on."""
        writer, planned = self._open_record(), self._plan.manifest
        if (shown := writer.manifest.shown_in(planned.lang, planned.zone)) != writer.manifest:
            writer.manifest = shown
            writer.write({"manifest": shown})
        return writer

    def _start_record(self, tried: Tried, setup: RunSetup, sampler: Sampler) -> Writer:
        check_rate_after(tried, self._plan)
        complete_manifest(self._plan, tried, setup.workers, sampler, self._options.clock)
        writer = self._open_record(self._plan.manifest)
        writer.write({}, transcripts=tried.transcripts)
        return writer

    def _open_results(self) -> BinaryIO | None:
        if self._plan.manifest.command != "eval":
            return None
        return self._cleanup.enter_context((self._folder / "results.jsonl").open("wb", buffering=0))

    async def _hold_load(
        self, setup: RunSetup, recorder: Recorder, sampler: Sampler, signals: StopSignals
    ) -> RunEnding:
        run, live = recorder.run, self._live
        signals.supervisor = supervisor = Supervisor(
            setup,
            recorder,
            sampler,
            results=self._open_results(),
            on_window=partial(live.update, recorder),
            say=live.screen.say,
            clock=self._options.clock,
        )
        paused_because = cause_of_pause(run.progress) if self._options.resume else None
        _log_start(run, setup.workers.size, self._options.resume)
        notes = [*self._plan.notes, *live.exporter.notes]
        if run.manifest.command == "soak":  # Only a soak judges resources.
            notes += sampler.notes
        with live.showing(run, self._folder, notes):
            with reserved_space(self._folder):
                ending = await supervisor.hold(paused_because)
            if ending.how == Ended.ERROR:
                live.screen.say(f"Stopped: {ending.note}")
        self._record_ending(recorder, ending)
        return ending

    def _record_ending(self, recorder: Recorder, ending: RunEnding) -> None:
        self._has_recorded_ending = True
        level = logging.ERROR if ending.how == Ended.ERROR else logging.INFO
        note = f": {ending.note}" if ending.note else "."
        loaded_s = recorder.run.total.loaded_s
        log.log(level, "Ended as '%s' after %.1fs of load%s", ending.how, loaded_s, note)
        # A record with no ending reads as a run that was killed, and can be resumed as one.
        with carrying_on("record how the run ended", sqlite3.Error):
            recorder.mark(ending.how, ending.note)


def _log_start(run: Run, workers: int, is_resumed: bool) -> None:
    manifest = run.manifest
    log.info(
        "%s the %s %s of '%s': users %d, workers %d, loaded %.1fs of %.1fs, loadeval %s.",
        "Resumed" if is_resumed else "Started",
        manifest.command,
        manifest.id,
        run.scenario.name,
        run.scenario.load.users,
        workers,
        run.total.loaded_s,
        manifest.planned_s,
        version("loadeval"),
    )


def _log_loop_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Our own tasks have owners, so this hears of libraries' tasks. asyncio would print them."""
    log.warning(
        "The event loop reported: %s", context["message"], exc_info=context.get("exception")
    )
