"""One engine's process, from its start, through the turns that it serves, to its end."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct

from loadeval.core.conversation import Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.patterns import PatternTimeout, UserPattern
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.local import LocalTarget, ProcessTarget
from loadeval.targets.framing.lines import LineSplitter
from loadeval.targets.framing.log_lines import starts_as_json
from loadeval.targets.kinds.local.exit_report import describe_ending, with_last_output
from loadeval.targets.transport.child_process import ChildProcess

# However short the timeout, a turn of less than this is no reason to restart an engine.
_SHORTEST_HANG_S = 5.0
_START_POLL_S = 0.05
# A banner may pass for the probe's answer. The real answer has this long to come and be dropped.
_SETTLE_S = 0.1
# A hang is looked for this many times within its limit, and at least this often.
_HANG_CHECKS = 10
_LONGEST_HANG_POLL_S = 0.25
_MAX_STDERR_LINE_BYTES = 65_536
# A line may start with its call's number, which is no part of the reply's size.
_NUMBER_BYTES = 24
_UNNUMBERED = b""

# Takes a line of stdout and its perf_counter_ns, and gives None for a log line.
LineReader = Callable[[bytes, int], Reply | None]


@dataclass(frozen=True)
class EngineSetup:
    """What each engine of a pool is started with."""

    spec: LocalTarget
    command: list[str]
    folder: str
    # Where the scenario has no `ready`, an engine is ready once it has answered this request.
    probe: bytes
    read_probe_answer: LineReader
    # Plain lines cannot be told from logs, so one too many would make each later answer late.
    every_line_answers: bool


class Turn(Struct):
    request: bytes
    read: LineReader
    answer: asyncio.Future[Reply]  # It is cancelled when the user gives up.
    queued_s: float
    engine: "Engine | None" = None

    def fail(self, error: TurnError) -> None:
        if not self.answer.done():
            self.answer.set_exception(error)


class Engine:
    """It takes one turn at a time, so that each reply belongs to exactly one request.

    A subclass that numbers its calls may take many.
    """

    def __init__(
        self,
        setup: EngineSetup,
        meter: Meter,
        tasks: asyncio.TaskGroup,
        on_free: Callable[["Engine"], None],
    ) -> None:
        self.ready = self.hung = self.is_concurrent = False
        # Each is kept under its number until it is answered, even if its user has gone.
        self.turns: dict[bytes, Turn] = {}
        self.active_s = 0.0  # This is when it last answered, or was given work while it had none.
        self._setup, self._spec, self.meter, self.on_free = setup, setup.spec, meter, on_free
        self._ready_line = self._spec.ready and UserPattern(self._spec.ready, "target.ready")
        self._started_s = time.monotonic()
        self._cold_start_s: float | None = None
        # This is when it took the probe and then wrote JSON in which the mapping found nothing.
        self._unmapped_answer_s: float | None = None
        self._answered_plainly = False  # It took the probe and then wrote what is not JSON.
        self._stop_reason: Phrase | None = None
        self._stdout_lines = LineSplitter(setup.spec.max_reply_bytes + _NUMBER_BYTES)
        self._stderr_lines = LineSplitter(_MAX_STDERR_LINE_BYTES)
        self.child = ChildProcess(self._read_stdout, self._read_stderr)
        self._ending = tasks.create_task(
            self.child.run(setup.command, setup.folder, setup.spec.env, self._on_start)
        )

    @property
    def pid(self) -> int:
        return self.child.pid

    @property
    def is_free(self) -> bool:
        return self.ready and (self.is_concurrent or not self.turns)

    async def wait_until_ready(self) -> float | None:
        """The seconds that it took to be ready, or None if it ended first."""
        while self._cold_start_s is None:
            if await self.wait_until_ended(_START_POLL_S):
                return None
            if reason := self._why_start_failed():
                self.stop(reason)
        await asyncio.sleep(_SETTLE_S)
        if self._stop_reason or self._ending.done():
            await self.wait_until_ended()
            return None
        self.ready = True
        return self._cold_start_s

    async def serve_until_ended(self) -> None:
        """A hang is timed from the write, so a user's wait in the queue is no part of it."""
        limit_s = self._spec.restart_after or max(self._spec.timeout, _SHORTEST_HANG_S)
        overdue_since_s = None
        while not await self.wait_until_ended(min(limit_s / _HANG_CHECKS, _LONGEST_HANG_POLL_S)):
            # A turn must be overdue at two checks in a row. At the first, the tester itself may
            # just have been paused, with the answer waiting in the pipe.
            if self.turns and self.active_s == overdue_since_s:
                self.hung = True
                self.stop(phrase("engine.hung", limit=float(limit_s)))
            overdue_since_s = self.active_s if time.monotonic() - self.active_s > limit_s else None
        self.ready = False

    async def wait_until_ended(self, timeout_s: float | None = None) -> bool:
        ended, _ = await asyncio.wait([self._ending], timeout=timeout_s)
        return bool(ended)

    def send(self, turn: Turn) -> None:
        if not self.turns:
            self.active_s = time.monotonic()
        turn.engine = self
        self.meter.sent_bytes += len(turn.request)
        self.turns[self.write(turn)] = turn

    def write(self, turn: Turn) -> bytes:
        """Returns the call's number."""
        self.child.write(turn.request)
        return _UNNUMBERED

    def stop(self, reason: Phrase | None = None) -> None:
        self.ready = False
        self._stop_reason = self._stop_reason or reason
        self.child.stop()

    def cause_of_end(self) -> Phrase:
        return self._stop_reason or describe_ending(self._ending.result())

    def exit_report(self) -> Phrase:
        tails = {"stderr": self.child.stderr.tail}
        if self._cold_start_s is None:  # After the start, stdout holds only users' replies.
            tails["stdout"] = self.child.stdout.tail
        return with_last_output(self.cause_of_end(), tails, self.meter.redactor)

    def _why_start_failed(self) -> Phrase | None:
        spec, now_s = self._spec, time.monotonic()
        if self._unmapped_answer_s and now_s - self._unmapped_answer_s > spec.timeout:
            return phrase("engine.no_named_field")
        if now_s - self._started_s <= spec.start_timeout:
            return None
        if spec.ready:
            return phrase("engine.no_ready_line", limit=float(spec.start_timeout))
        if self._answered_plainly and isinstance(spec, ProcessTarget) and not spec.plain:
            return phrase("engine.no_json", limit=float(spec.start_timeout))
        return phrase("engine.no_first_answer", limit=float(spec.start_timeout))

    def _on_start(self) -> None:
        self._started_s = time.monotonic()
        if not self._spec.ready:
            self.child.write(self._setup.probe)

    def _read_stderr(self, data: bytes, _: int) -> None:
        for line in self._stderr_lines.feed(data):
            if self._cold_start_s is None:
                self._check_for_ready_line(line)

    def _read_stdout(self, data: bytes, now_ns: int) -> None:
        for line in self._stdout_lines.feed(data):
            self.read_line(line, now_ns)

    def read_line(self, line: bytes, now_ns: int) -> None:
        if self._cold_start_s is not None:
            if _UNNUMBERED in self.turns:
                self.check_for_answer(_UNNUMBERED, line, now_ns)
            elif self._setup.every_line_answers and self._is_answer(line):
                self.stop(phrase("engine.extra_line"))
        elif self._spec.ready:
            self._check_for_ready_line(line)
        else:
            self._check_for_probe_answer(line)

    def check_for_answer(self, number: bytes, line: bytes, now_ns: int) -> None:
        turn = self.turns[number]
        try:
            if not (reply := turn.read(line, now_ns)):
                return
            if not turn.answer.done():
                turn.answer.set_result(reply)
        except TurnError as error:
            turn.fail(error)
        self.meter.received_bytes += len(line) + 1
        del self.turns[number]
        self.active_s = time.monotonic()
        self.on_free(self)

    def _check_for_ready_line(self, line: bytes) -> None:
        with suppress(PatternTimeout):
            if self._ready_line and self._ready_line.search(line.decode(errors="replace").strip()):
                self._cold_start_s = time.monotonic() - self._started_s

    def _check_for_probe_answer(self, line: bytes) -> None:
        self._unmapped_answer_s = None
        has_read_probe = self.child.has_read_all_input()
        if self._is_answer(line):
            # A plain line that comes before the probe has been read is a banner.
            if has_read_probe or not self._setup.every_line_answers:
                self._cold_start_s = time.monotonic() - self._started_s
        elif has_read_probe and starts_as_json(line):
            self._unmapped_answer_s = time.monotonic()
        elif has_read_probe:
            self._answered_plainly = True

    def _is_answer(self, line: bytes) -> bool:
        try:
            return bool(self._setup.read_probe_answer(line, 0))
        except TurnError:
            return True  # Even a bad answer shows that the engine is up.
