"""`kind: process`: a pool of engines that each take a line of JSON and answer with one."""

import asyncio
import re
import time
from collections import deque
from contextlib import suppress
from uuid import uuid4

from msgspec import Struct

from loadeval.core.conversation import Conversation, Message, Reply
from loadeval.core.errors import InputError, TurnError
from loadeval.core.meter import Meter
from loadeval.messages.formatting import format_duration
from loadeval.scenario.local import LocalTarget, ProcessTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel, Target
from loadeval.targets.kinds.local.child import Child, Lines
from loadeval.targets.kinds.local.loglines import ReplyFilter, starts_as_json
from loadeval.targets.route import build_routes

OWNER = "engine"
_LEAST_HANG_S = 5.0
_TICK_S = 0.05
_LONGEST_PAUSE_S = 30.0
_TAIL_CHARS = 2000


class Turn(Struct):
    stream: str
    request: bytes
    answer: asyncio.Future[Reply]  # cancelled when the user gives up
    queued: float
    engine: "Engine | None" = None

    def fail(self, error: TurnError) -> None:
        if not self.answer.done():
            self.answer.set_exception(error)


class Engine:
    """One process, with one turn at a time: each reply then belongs to exactly one request."""

    def __init__(self, pool: "Process") -> None:
        self.ready = self.hung = False
        self.turn: Turn | None = None  # kept until it is answered, even if its user has gone
        self.waiting: deque[Turn] = deque()  # turns of the sessions that it holds
        self.sent_at = 0.0
        self._pool = pool
        self._config = config = pool.config
        self._born = time.monotonic()
        self._woke = asyncio.get_running_loop().create_future()
        self._unread_at = 0.0  # when it took the probe and then wrote JSON that is no reply
        self._why = ""  # set when the tester ends it
        self.child = Child(Lines(config.max_reply_bytes, self._heard), Lines(65536, self._logged))
        self.life = asyncio.create_task(
            self.child.run(pool.command, pool.folder, config.env, self._started)
        )

    async def wake(self) -> float | None:
        """The seconds that it took to be ready, or None if it ended first."""
        config = self._config
        while not self._woke.done():
            if (await asyncio.wait([self.life], timeout=_TICK_S))[0]:
                return None
            now = time.monotonic()
            if self._unread_at and now - self._unread_at > config.timeout:
                self.end(
                    "answered with no field that `reply` names; if it was loading, set `ready`"
                )
            elif now - self._born > config.start_timeout:
                cause = "matched `ready`" if config.ready else "answered; does it flush its output?"
                self.end(
                    f"passed its start_timeout of {format_duration(config.start_timeout)}: "
                    f"no line {cause}"
                )
        # A banner may have passed for the probe's answer: let the real one come, and be dropped.
        await asyncio.sleep(2 * _TICK_S)
        if self._why or self.life.done():
            await asyncio.wait([self.life])
            return None
        self.ready = True
        return float(self._woke.result() - self._born)

    async def serve(self) -> None:
        """Until it ends. A hang is timed from the write, so a user's wait in line is not in it."""
        limit_s = self._config.restart_after or max(self._config.timeout, _LEAST_HANG_S)
        overdue = None
        while not (await asyncio.wait([self.life], timeout=min(limit_s / 10, 0.25)))[0]:
            if self.turn and self.turn is overdue:
                self.hung = True
                self.end(f"hung, with no answer for {format_duration(limit_s)}, and was stopped")
            # Twice running: after the tester itself was paused, the answer may be in the pipe.
            overdue = self.turn if time.monotonic() - self.sent_at > limit_s else None
        self.ready = False

    def take(self, turn: Turn) -> None:
        turn.engine, self.turn, self.sent_at = self, turn, time.monotonic()
        self._pool.meter.sent_bytes += len(turn.request)
        self.child.write(turn.request)

    def end(self, why: str) -> None:
        self.ready = False
        self._why = self._why or why
        self.child.stop()

    def exit_report(self) -> str:
        """How it ended, and the end of its output."""
        try:
            ending = self.life.result()
        except OSError as error:
            ending = f"could not be started: {error.strerror}"
        text = f"the engine {self._why or ending}"
        pipes = {"stderr": self.child.stderr}
        if not self._woke.done():
            pipes["stdout"] = self.child.stdout
        for name, pipe in pipes.items():
            # Masked before it is cut, so that no half of a secret is left.
            tail = self._pool.meter.redactor.text(pipe.tail.decode(errors="replace"))
            if tail := re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", tail).strip():
                text += f"\nits {name} ended:\n{tail[-_TAIL_CHARS:]}"
        return text

    def _started(self) -> None:
        self._born = time.monotonic()
        if not self._config.ready:
            self.child.write(self._pool.probe)

    def _logged(self, line: bytes, _: int) -> None:
        ready = self._config.ready
        if (
            ready
            and not self._woke.done()
            and re.search(ready, line.decode(errors="replace").strip())
        ):
            self._woke.set_result(time.monotonic())

    def _heard(self, line: bytes, ended_ns: int) -> None:
        if not self._woke.done():
            self._heard_while_starting(line)
        elif turn := self.turn:
            try:
                if not (reply := self._pool.read(turn.stream, line, ended_ns)):
                    return
                if not turn.answer.done():
                    turn.answer.set_result(reply)
            except TurnError as error:
                turn.fail(error)
            self._pool.meter.received_bytes += len(line) + 1
            self.turn = None
            self._pool.feed(self)

    def _heard_while_starting(self, line: bytes) -> None:
        if self._config.ready:
            return self._logged(line, 0)
        self._unread_at = 0.0
        with suppress(TurnError):  # a bad answer is still a sign of life
            if not self._pool.read(self._pool.probe_stream, line, 0):
                if starts_as_json(line) and self.child.has_read_all():
                    self._unread_at = time.monotonic()
                return None
        return self._woke.set_result(time.monotonic())


class Process(Target):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        assert isinstance(scenario.target, LocalTarget)
        self.config = config = scenario.target
        self.command, log = (
            (config.command, config.log) if isinstance(config, ProcessTarget) else ([], None)
        )
        self.folder = scenario.folder
        self.meter = meter
        self.routes = build_routes(scenario)
        self._filters = {name: ReplyFilter(route, log) for name, route in self.routes.items()}
        self.probe_stream = next(iter(self.routes))
        probe = Conversation(self.probe_stream, 0, 0, uuid4().hex, turn=1)
        probe.message = Message("hello", 5, "hello", ["hello"])
        self.probe = self.routes[self.probe_stream].body.json(probe) + b"\n"
        self._engines: list[Engine] = []
        self._waiting: deque[Turn] = deque()  # first turns, which any engine may take
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        self._engines = [Engine(self) for _ in range(self.config.pool)]
        cold_starts = await asyncio.gather(*(engine.wake() for engine in self._engines))
        if None in cold_starts:
            await self.stop()
            raise InputError(f"target: {self._engines[cold_starts.index(None)].exit_report()}")
        self.cold_start_s = max(seconds or 0.0 for seconds in cold_starts)
        self._publish()
        self._tasks = [asyncio.create_task(self._keep(n)) for n in range(self.config.pool)]

    def channel(self) -> Channel:
        return _Channel(self)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        for engine in self._engines:
            engine.end("")
        lives = (engine.life for engine in self._engines)
        await asyncio.gather(*self._tasks, *lives, return_exceptions=True)

    def read(self, stream: str, line: bytes, ended_ns: int) -> Reply | None:
        """None for a log line."""
        if len(line) > self.config.max_reply_bytes:
            if starts_as_json(line):
                raise self.too_large()
            return None
        line = line.strip().rpartition(b"\r")[2]  # a progress bar ends in no newline
        return self._filters[stream].read(line, ended_ns)

    def too_large(self) -> TurnError:
        return TurnError("too_large", f"over max_reply_bytes, {self.config.max_reply_bytes:,}")

    def submit(self, turn: Turn) -> None:
        able = [e for e in ([turn.engine] if turn.engine else self._engines) if e.ready]
        if not able:
            raise TurnError("closed", "the engine has ended")
        if free := [engine for engine in able if not engine.turn]:
            min(free, key=lambda engine: engine.sent_at).take(turn)
        else:
            line = turn.engine.waiting if turn.engine else self._waiting
            _first(line)  # so that the line stays short behind an engine that has hung
            line.append(turn)

    def feed(self, engine: Engine) -> None:
        """Give a free engine the turn that has waited longest, of those that it may take."""
        lines = [line for line in (engine.waiting, self._waiting) if _first(line)]
        if lines and engine.ready and not engine.turn:
            engine.take(min(lines, key=lambda line: line[0].queued).popleft())

    async def _keep(self, place: int) -> None:
        """Replace the engine each time that it ends; less often, while it will not start."""
        engine, pause_s = self._engines[place], _TICK_S
        while True:
            if engine.ready:
                await engine.serve()
            self._bury(engine)
            await asyncio.sleep(pause_s)
            engine = self._engines[place] = Engine(self)
            if (cold_start_s := await engine.wake()) is None:
                pause_s = min(pause_s * 2, _LONGEST_PAUSE_S)
                continue
            pause_s = _TICK_S
            self._publish()
            self.meter.mark("start", OWNER, f"ready again after {format_duration(cold_start_s)}")
            self.feed(engine)

    def _bury(self, engine: Engine) -> None:
        self._publish()
        exit_report = engine.exit_report()
        self.meter.mark("hung" if engine.hung else "exit", OWNER, exit_report)
        lost = [engine.turn, *engine.waiting]
        if not self.meter.pids[OWNER]:
            lost += self._waiting
        for turn in filter(None, lost):
            turn.fail(TurnError("closed", exit_report.partition("\n")[0]))

    def _publish(self) -> None:
        self.meter.pids[OWNER] = [engine.child.pid for engine in self._engines if engine.ready]


def _first(line: deque[Turn]) -> Turn | None:
    """Drops the turns whose users have given up."""
    while line and line[0].answer.done():
        line.popleft()
    return line[0] if line else None


class _Channel(Channel):
    def __init__(self, pool: Process) -> None:
        self._pool = pool
        self._session = ""
        self._turn: Turn | None = None

    async def send(self, conversation: Conversation) -> Reply:
        # A session stays with the process that holds its state, and fails if that has ended.
        engine = self._turn.engine if self._turn and conversation.session == self._session else None
        request = self._pool.routes[conversation.workload].body.json(conversation) + b"\n"
        answer = asyncio.get_running_loop().create_future()
        self._session = conversation.session
        self._turn = Turn(conversation.workload, request, answer, time.monotonic(), engine)
        self._pool.submit(self._turn)
        reply: Reply = await answer
        return reply

    def last_request(self) -> str:
        return self._turn.request.decode().rstrip() if self._turn else ""
