"""Tells one turn's frames from the next one's, by the scenario's rules.

A frame is a WebSocket's, or any other message that comes apart from a request's own answer.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.conversation import excerpt, is_set
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.messages.phrase import phrase
from loadeval.scenario.chat import WebSocketTarget
from loadeval.scenario.receive import Receive
from loadeval.targets.mapping import parse_json
from loadeval.targets.path import compile_optional_path
from loadeval.targets.transport.errors import too_large

GREETING = 0  # The server's greeting is framed as the turn with this number.


class Frame(Struct, gc=False):
    raw: bytes
    at_ns: int
    document: Any = None  # It is left unparsed where the first frame ends a turn.


def named_frame(event: str, data: Any) -> bytes:
    """An event as one JSON object, in which paths find its name under `event`."""
    fields = data if isinstance(data, dict) else {"data": data}
    return msgspec.json.encode({"event": event} | fields)


class TurnRules:
    """The scenario's keys of the same names, compiled."""

    def __init__(
        self,
        spec: WebSocketTarget | Receive,
        error_in: Callable[[Any], str | None],
        max_reply_bytes: int,
    ) -> None:
        self.end = compile_optional_path(spec.end)
        self.greeting_end = self.end
        self.ignore = compile_optional_path(spec.ignore)
        self.turn = compile_optional_path(spec.turn)
        self.error = error_in
        self.quiet_s = spec.quiet
        self.max_reply_bytes = max_reply_bytes
        self.first_frame_ends_turn = not (spec.end or spec.quiet or spec.ignore or spec.turn)


class TurnFraming:
    """Takes one connection's frames, as a `FrameSink`, and gives them out turn by turn."""

    def __init__(
        self, rules: TurnRules, meter: Meter, on_frame: Callable[[Frame], None] | None
    ) -> None:
        """`on_frame` sees each frame of a reply as it comes, but none of the greeting."""
        self._rules, self._meter, self._on_frame = rules, meter, on_frame
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self._error: TurnError | None = None
        self._stray: bytes | None = None
        self.turn = GREETING
        self._waiter: asyncio.Future[list[Frame]] | None = None
        self._quiet_timer: asyncio.TimerHandle | None = None
        self._frames: list[Frame] = []
        self._turn_bytes = 0
        self._holds = 0

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiter and not self._waiter.done())

    @property
    def has_frames(self) -> bool:
        return bool(self._frames)

    @property
    def has_strays(self) -> bool:
        return self._stray is not None

    def expect(self, turn: int) -> asyncio.Future[list[Frame]]:
        """Call this before the message is sent, so that none of its reply can be missed."""
        self.check_for_strays()
        if self._error:
            raise self._error
        self.turn, self._holds = turn, 0
        self._waiter = self._loop.create_future()
        return self._waiter

    def hold(self) -> None:
        """Until `release`, frames gather, and only `end` or an error ends the turn."""
        self._holds += 1

    def release(self, or_else: TurnError | None = None) -> None:
        """Undoes one `hold`, as when the server has answered the request itself.

        With no frame so far, the turn fails with `or_else`, or goes on waiting if that is None.
        """
        self._holds = max(self._holds - 1, 0)
        if self._holds:
            return
        if self._frames:
            if not self._rules.end:
                self._end_now_or_when_quiet()
        elif or_else and self._waiter and not self._waiter.done():
            self._waiter.set_exception(or_else)

    def check_for_strays(self) -> None:
        if self._stray is not None:
            raise TurnError("protocol", phrase("error.stray_frame", reply=excerpt(self._stray)))

    def feed(self, frame: bytes, now_ns: int) -> None:
        waiter = self._waiter
        if (
            self._rules.first_frame_ends_turn
            and not self._holds
            and self.turn != GREETING
            and waiter
            and not waiter.done()
        ):
            waiter.set_result([Frame(frame, now_ns)])
            return
        try:
            if parsed := self._parse_unless_ignored(frame, now_ns):
                self._assign(parsed)
        except TurnError as error:
            self.end(error)

    def feed_error(self, frame: bytes, now_ns: int) -> None:
        """Takes a frame that the protocol itself marks as an error."""
        if not self.is_waiting:
            self.feed(frame, now_ns)
        elif self._parse_unless_ignored(frame, now_ns):
            self.end(TurnError("target_error", excerpt(frame)))

    def end(self, error: TurnError | None) -> None:
        waiter = self._waiter
        self._error = self._error or error
        if self._quiet_timer and error and error.kind == "closed":
            self._end_turn()  # The silence that was being waited for is now certain.
        elif waiter and error and not waiter.done():
            waiter.set_exception(error)
        self._waiter = None
        if not self.ended.done():
            self.ended.set_result(None)

    def _parse_unless_ignored(self, frame: bytes, now_ns: int) -> Frame | None:
        ignore = self._rules.ignore
        try:
            document = parse_json(frame)
        except TurnError:
            # A heartbeat need not be JSON, so `ignore` is shown such a frame as text.
            if ignore and is_set(ignore({"data": excerpt(frame)})):
                return None
            raise
        return None if ignore and is_set(ignore(document)) else Frame(frame, now_ns, document)

    def _assign(self, frame: Frame) -> None:
        rules = self._rules
        named_turn = as_text(rules.turn(frame.document)) if rules.turn else ""
        if named_turn and named_turn != str(self.turn) and self.turn != GREETING:
            self._meter.window.count("late_frames")
        elif self.is_waiting:
            self._add_to_turn(frame)
        elif named_turn or (rules.end and not is_set(rules.end(frame.document))):
            self._meter.window.count("late_frames")
        elif self._stray is None:
            # Had it come a little later, it would have ended the next turn.
            self._stray = frame.raw

    def _add_to_turn(self, frame: Frame) -> None:
        rules = self._rules
        self._turn_bytes += len(frame.raw)
        if self._turn_bytes > rules.max_reply_bytes:
            raise too_large(rules.max_reply_bytes)
        self._frames.append(frame)
        if self._on_frame and self.turn != GREETING:
            self._on_frame(frame)
        is_last = rules.greeting_end if self.turn == GREETING else rules.end
        if rules.error(frame.document):
            self._end_turn()
        elif is_last:
            if is_set(is_last(frame.document)):
                self._end_turn()
        elif not self._holds:
            self._end_now_or_when_quiet()

    def _end_now_or_when_quiet(self) -> None:
        if quiet_s := self._rules.quiet_s:
            if self._quiet_timer:
                self._quiet_timer.cancel()
            self._quiet_timer = self._loop.call_later(quiet_s, self._end_turn)
        else:
            self._end_turn()

    def _end_turn(self) -> None:
        if self._quiet_timer:
            self._quiet_timer.cancel()
        frames = self._frames
        self._frames, self._turn_bytes, self._quiet_timer = [], 0, None
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(frames)
