"""Whole runs in virtual time, against a bot in memory.

The worker, the supervisor, the recorder and the analysis are the real ones, and leave a real run
folder. Only the clock, the pipes to the workers, the target and the resource sampler stand in.

    bot = Bot(latency_s=during(600, 660, 2.0, otherwise=0.05), error=during(900, 930, "refused"))
    simulation = Simulation(tmp_path, bot, load={"users": 4, "think": "2s"})
    simulation.at(1200, simulation.kill_worker)
    result = simulation.soak("30m")
    assert result.summary["turns"]["total"] == bot.turns

Times are run times: seconds since the load first began, gaps included. The cost is the worker's
ticks, 20 to the second. For a run of hours, pass `tick_s=1` and give the users long think times.
"""

import asyncio
import json
import random
import selectors
import signal
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import looptime

from loadeval.analysis.live import LiveVerdict
from loadeval.core.clock import Clock
from loadeval.core.log import log_file
from loadeval.core.progress import Progress
from loadeval.core.window import TICK_S, ProcessEvent
from loadeval.record.store import Record
from loadeval.report.outputs import write_outputs
from loadeval.report.terminal.live import Screen
from loadeval.run.launch import Options, RunFailed, launch
from loadeval.run.plan import make_plan
from loadeval.run.resume import plan_to_resume
from loadeval.scenario.base import Seconds
from loadeval.worker import protocol
from loadeval.worker.worker import Worker
from tests.support.cli import write_scenario
from tests.support.virtual_bot import Bot, BotTarget, FakeSampler

STARTED = datetime(2030, 1, 7, tzinfo=UTC)  # Every simulation starts at midnight on this Monday.
MB = 2**20


# Time


class _NoSockets(selectors.SelectSelector):
    """Nothing comes from outside, so the loop need not ask the system between its steps."""

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and no timer is set"
        return []


class VirtualLoop(looptime.LoopTimeEventLoop, asyncio.SelectorEventLoop):
    """Jumps from each timer to the next. It has no threads, sockets or real signals."""

    def __init__(self):
        super().__init__(_NoSockets(), noop_cycles=0)
        self.signal_handlers = {}

    def run_in_executor(self, executor, function, *args):
        future = self.create_future()
        future.set_result(function(*args))
        return future

    def add_signal_handler(self, number, callback, *args):
        self.signal_handlers[number] = lambda: callback(*args)


class VirtualClock(Clock):
    """Follows its latest event loop, and carries on from one loop to the next."""

    def __init__(self):
        self.loop = None
        self.wall_step_s = 0.0
        self._outside_loop_s = 0.0

    def new_event_loop(self):
        self._outside_loop_s = self.elapsed_s()
        self.loop = VirtualLoop()
        return self.loop

    def skip(self, seconds):
        """Lets time pass that no timer sees, as it does while a host is suspended."""
        self._outside_loop_s += seconds

    def elapsed_s(self):
        return self._outside_loop_s + (self.loop.time() if self.loop else 0.0)

    def stamp_ns(self):
        return round(self.loop.time() * 1e9) + 1  # A stamp of 0 would read as no stamp.

    def wall_s(self):
        return STARTED.timestamp() + self.elapsed_s() + self.wall_step_s

    def cpu_s(self):
        return 0.0


# Workers


class MemoryLink:
    """A real worker on the supervisor's own event loop."""

    def __init__(self, name, simulation):
        self.name = name
        self._simulation = simulation
        self._orders, self._reports = asyncio.StreamReader(), asyncio.Queue()
        self._is_connected = True
        self.worker = Worker(self._write, simulation.clock, lambda *_: BotTarget(simulation))
        self.life = asyncio.create_task(self._live())

    def send(self, frame):
        if not self._is_connected:
            return
        if not self._simulation.is_loading:
            order = protocol.decode_order(frame[4:])
            if isinstance(order, protocol.Go):
                self._simulation.begin_load(order.start_s)
        self._orders.feed_data(frame)

    async def receive(self):
        return await self._reports.get()

    async def close(self):
        self.kill()

    def report(self, report):
        """Sends the supervisor this report, as if from the worker."""
        self._reports.put_nowait(protocol.frame(report)[4:])

    def freeze(self):
        """Nothing more passes either way. The worker sends the bot no new turn."""
        if self._is_connected:
            self._is_connected = False
            self.worker.stop()

    def kill(self):
        self.freeze()
        self._reports.put_nowait(None)

    async def _live(self):
        listening = asyncio.create_task(self.worker.listen(self._orders))
        try:
            await self.worker.work()
        finally:
            listening.cancel()
            if self._is_connected:
                self._is_connected = False
                self._reports.put_nowait(None)

    def _write(self, frame):
        if self._is_connected:
            self._reports.put_nowait(frame[4:])


class MemoryHosts:
    def __init__(self, simulation):
        self.links = []  # These are the current workers.
        self.opened = 0
        self.on_open = lambda links: None  # It may raise, or do harm to the new workers.
        self._simulation = simulation
        self._all_links = []

    async def open(self, workers, most):
        self.opened += 1
        first = len(self._all_links) + 1
        numbers = range(first, first + min(workers, most))
        self.links = [MemoryLink(f"worker {number}", self._simulation) for number in numbers]
        self._all_links += self.links
        self.on_open(self.links)
        return self.links

    async def close(self):
        for link in self._all_links:
            link.kill()
        lives = [link.life for link in self._all_links]
        self._all_links = []
        await asyncio.gather(*lives)


# The run


class _TesterKilled(BaseException):
    """The product catches no such exception, so it records no ending."""


class _Transcribed(Screen):
    def __init__(self):
        super().__init__(quiet=True)
        self.said = []

    def say(self, text):
        self.said.append(text)


@dataclass
class Result:
    folder: Path
    summary: dict  # This is summary.json.
    said: list  # These are the lines of the terminal, less the figures.
    failure: str  # If the tester could not carry on, this says why, and the command would exit 2.

    @property
    def verdict(self):
        return self.summary["verdict"]

    @property
    def codes(self):
        """What made the verdict, by finding code."""
        findings = self.summary["findings"]
        return [found["code"] for found in findings if found["status"] in ("fail", "inconclusive")]

    @property
    def coverage(self):
        return self.summary["coverage"]

    @property
    def events(self):
        return self.summary["stability"]["events"]

    @property
    def progress(self):
        with Record(self.folder) as record:
            return record.state("progress", Progress)

    @property
    def log(self):
        return (self.folder / "loadeval.log").read_text()


class Simulation:
    """One run in `folder / "out"`. `sections` are the scenario's, as for `write_scenario`."""

    def __init__(self, folder, bot=None, sampler=None, tick_s=TICK_S, reports=False, **sections):
        self.bot, self.sampler = bot or Bot(), sampler or FakeSampler()
        self.clock, self.hosts = VirtualClock(), MemoryHosts(self)
        self.tick_s = tick_s
        self.is_loading = False
        self.judges_live = True  # A test of the final verdict alone is twice as quick without it.
        self.out = folder / "out"
        usual = {"load": {"users": 4, "think": "1s"}}
        usual |= {} if self.sampler.resources else {"watch": []}
        self._scenario = write_scenario(folder, "http://127.0.0.1:9/unused", **usual | sections)
        self._reports = reports  # False writes summary.json alone, which is much quicker.
        self._zero_s = None
        self._actions = []
        self._broken_action = None
        log_file.keep_in(folder)  # What earlier tests logged must not wait for this run's folder.

    def soak(self, duration):
        return self._launch(make_plan(self._scenario, "soak", _seconds(duration), {}))

    def run(self, duration):
        return self._launch(make_plan(self._scenario, "run", _seconds(duration), {}))

    def eval(self):
        return self._launch(make_plan(self._scenario, "eval", 0.0, {}))

    def resume(self, after_s=0.0):
        self.clock.skip(after_s)
        plan = plan_to_resume(self.out, None)
        assert plan, "the run owes no time"
        return self._launch(plan, resume=True)

    def run_time(self):
        """It is 0 until the load first begins."""
        return 0.0 if self._zero_s is None else self.clock.elapsed_s() - self._zero_s

    def at(self, at_s, action, *args):
        """Calls `action` at this run time: one of the methods below, or any function."""
        self._actions.append((at_s, action, args))

    def interrupt(self):
        self.clock.loop.signal_handlers[signal.SIGINT]()

    def kill_tester(self):
        """Takes effect within a second. The result is then what `loadeval report` finds."""
        self.sampler.failure = _TesterKilled()

    def kill_worker(self, index=0):
        self.hosts.links[index].kill()

    def freeze_worker(self, index=0):
        self.hosts.links[index].freeze()

    def suspend(self, seconds):
        self.clock.skip(seconds)

    def step_wall_clock(self, seconds):
        self.clock.wall_step_s += seconds

    def bot_exits(self):
        self.sampler.events.append(ProcessEvent(self.run_time(), "exit", "bot", "pid 1 exited"))

    def begin_load(self, start_s):
        """A link calls this when the first order to go passes through it."""
        self.is_loading = True
        self._zero_s = self.clock.elapsed_s() - start_s
        for action in self._actions:
            self.clock.loop.call_later(action[0] - start_s, self._act, action)

    def _act(self, scheduled):
        self._actions.remove(scheduled)
        _, action, args = scheduled
        try:
            action(*args)
        except Exception as error:  # The event loop would only log it.
            self._broken_action = error

    def _launch(self, plan, resume=False):
        self.is_loading, self._broken_action = False, None
        screen, failure = _Transcribed(), ""
        options = Options(self.out, resume, metrics_port=0, reports=self._reports)
        options.hosts, options.clock, options.sampler = self.hosts, self.clock, self.sampler
        with ExitStack() as undo:
            # A run ignores SIGHUP for its whole process, which here is the tests' own.
            undo.callback(signal.signal, signal.SIGHUP, signal.getsignal(signal.SIGHUP))
            undo.callback(random.setstate, random.getstate())
            random.seed(self.clock.elapsed_s())  # Think times are then the same in every test run.
            undo.enter_context(patch("loadeval.worker.window_loop.TICK_S", self.tick_s))
            if not self.judges_live:
                undo.enter_context(patch.object(LiveVerdict, "is_due", return_value=False))
            try:
                launch(plan, options, screen)
            except RunFailed as failed:
                failure = str(failed)
            except _TesterKilled:
                write_outputs(self.out, reports=self._reports, strict=True)
        if self._broken_action:
            raise self._broken_action
        summary = json.loads((self.out / "summary.json").read_text())
        return Result(self.out, summary, screen.said, failure)


def _seconds(duration):
    return float(Seconds.parse(duration))
