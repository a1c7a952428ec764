"""A run from its plan to its verdict, new or resumed."""

import asyncio
import atexit
import os
import re
import signal
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from loadeval.analysis.summary import Summary
from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.progress import Event
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window
from loadeval.messages.formatting import Language
from loadeval.monitor.host import describe_hardware
from loadeval.monitor.sampler import Sampler
from loadeval.record.recorder import Recorder
from loadeval.record.store import Writer, check_unused
from loadeval.report.outputs import write_outputs
from loadeval.report.prometheus.exporter import Exporter
from loadeval.report.terminal.live import Screen, describe_event
from loadeval.report.webhook import Webhook
from loadeval.run.link import Hosts
from loadeval.run.plan import Plan, check_rate
from loadeval.run.setup import RunSetup, set_up
from loadeval.run.supervisor import Supervisor

RESERVE = ".reserve"
RESERVE_BYTES = 8 * 1024 * 1024


@dataclass
class Options:
    out: Path | None = None
    resume: bool = False
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None  # None: the usual one for a soak or a run; 0: none
    lang: Language = "en"
    hosts: Hosts | None = None
    on_signal: Callable[[], None] = lambda: None  # hears of a Ctrl-C too late to stop the run
    reports: bool = True  # False writes summary.json alone


def launch(plan: Plan, options: Options, screen: Screen) -> tuple[Path, Summary]:
    """Returns the run's folder and its summary."""
    folder = options.out or new_folder(plan.scenario.name)
    name = {"name": plan.scenario.name, "id": plan.manifest.id, "folder": str(folder)}
    usual = plan.manifest.command != "eval"
    with (
        closing(Exporter(options.metrics_host, options.metrics_port, usual)) as exporter,
        closing(Webhook(plan.scenario.events.webhook, name, screen.say)) as webhook,
    ):
        with ExitStack() as stack:
            writer = stack.enter_context(closing(Writer(folder))) if options.resume else None
            if not writer:
                check_unused(folder)
            asyncio.run(
                _Launch(plan, options, screen, webhook, stack).run(folder, writer, exporter)
            )
        with _signals_deferred(options.on_signal):
            summary = write_outputs(folder, options.lang, options.reports)
        webhook.tell_verdict(summary)
    return folder, summary


class _Launch:
    def __init__(
        self, plan: Plan, options: Options, screen: Screen, webhook: Webhook, stack: ExitStack
    ) -> None:
        self._plan, self._options, self._screen = plan, options, screen
        self._webhook, self._stack = webhook, stack
        self._supervisor: Supervisor | None = None
        self._signals = 0

    async def run(self, folder: Path, writer: Writer | None, exporter: Exporter) -> None:
        plan, options, stack = self._plan, self._options, self._stack
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a lost terminal must not end a soak
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self._interrupt, task)
        try:
            async with set_up(plan, options.hosts) as self._setup:
                sampler = Sampler(plan.scenario, target_pid=self._setup.bot_pid)
                stack.callback(sampler.close)
                trial = await self._try(self._setup, sampler)
                if not writer:
                    writer = stack.enter_context(closing(Writer(folder, plan.manifest)))
                    writer.write({}, transcripts=trial)
                await self._hold(writer, sampler, exporter)
        except asyncio.CancelledError:
            raise InputError("interrupted before the load began") from None

    async def _try(self, setup: RunSetup, sampler: Sampler) -> list[Transcript]:
        tried = await setup.workers.trial()
        if tried.problem:
            raise InputError(f"{tried.problem}\n`loadeval check` shows the request and the reply.")
        for name, pids in setup.workers.pids.items():
            sampler.adopt(name, pids)
        manifest, scenario = self._plan.manifest, self._plan.scenario
        if scenario.dialogues and not self._options.resume:
            # Only now is a dialogue's length known. One that looped says nothing of the others.
            check_rate(scenario, min(len(tried.transcripts[0].lines), 1 + len(manifest.slots)))
        manifest.trial = {"turns": tried.turns, "median_ms": tried.median_ms}
        if setup.workers.cold_start_s is not None:
            manifest.trial["cold_start_s"] = setup.workers.cold_start_s
        manifest.watched, manifest.hardware = dict(sampler.watched), describe_hardware()
        manifest.started = datetime.now(UTC).isoformat(timespec="milliseconds")
        return tried.transcripts

    async def _hold(self, writer: Writer, sampler: Sampler, exporter: Exporter) -> None:
        recorder, screen, folder = Recorder(writer), self._screen, writer.folder
        run, results, idle_cause = recorder.run, None, ""
        if self._options.resume:
            idle_cause = str(run.progress.note) or run.progress.ended or "the tester was killed"
        if run.manifest.command == "eval":
            results = self._stack.enter_context((folder / "results.jsonl").open("wb", buffering=0))

        def on_window(window: Window, events: list[Event]) -> None:
            exporter.update(run, window)
            screen.update(run, window)
            for event in events:
                screen.say(describe_event(event))
                self._webhook.tell_event(event)

        exporter.update(run, Window())
        unwatched = sampler.notes if run.manifest.command == "soak" else []
        notes = [*self._plan.notes, *exporter.notes, *unwatched]
        self._supervisor = Supervisor(
            self._setup, recorder, sampler, results, on_window, screen.say, Clock()
        )
        with screen.running(run, folder, notes):
            with _reserve(folder):
                ended, note = await self._supervisor.hold(idle_cause)
            if ended == "error":
                screen.say(f"Stopped: {note}")
        with suppress(sqlite3.Error):  # then the record says that the run was cut short
            recorder.mark(ended, note)

    def _interrupt(self, task: asyncio.Task[Any]) -> None:
        self._signals += 1
        self._options.on_signal()
        if not self._supervisor:
            task.cancel()
        elif self._signals == 1:
            self._screen.say("Stopping: waiting for the turns in flight. Again to stop at once.")
            self._supervisor.stop("interrupted")
        else:
            self._killing = asyncio.create_task(self._setup.workers.kill())


@contextmanager
def _reserve(folder: Path) -> Iterator[None]:
    """Holds some disk space, so that a run which fills the disk can still be reported."""
    path = folder / RESERVE
    with suppress(OSError):
        path.write_bytes(os.urandom(RESERVE_BYTES))  # zeros could be compressed away
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def _signals_deferred(hear: Callable[[], None]) -> Iterator[None]:
    before = {n: signal.signal(n, lambda *_: hear()) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def new_folder(name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name).strip("-") + datetime.now().strftime("-%Y%m%d-%H%M%S")
    folders = (Path("runs", stem + (f"-{n}" if n else "")) for n in range(1000))
    for folder in folders:
        try:
            folder.mkdir(parents=True)  # claims it, against a run started in the same second
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}; choose another with --out") from None
        atexit.register(_remove_if_empty, folder)
        return folder
    raise InputError("runs: cannot make a folder there; choose another with --out")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        os.removedirs(folder)
