"""Tells one turn's WebSocket frames from the next one's, by the scenario's rule."""

import asyncio
from typing import Any

from loadeval.core.conversation import Reply, is_set
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.scenario.chat import WebSocketTarget
from loadeval.targets.framing.parts import PartsMapping, condensed
from loadeval.targets.framing.sse import ChunkTimer
from loadeval.targets.mapping import excerpt, parse_json
from loadeval.targets.path import compile_path
from loadeval.targets.route import Route

_STRAY = "a frame came outside any turn; say what it is with greeting, end, quiet, turn or ignore"


class Rule:
    def __init__(self, spec: WebSocketTarget, route: Route) -> None:
        error = (route.reply or {"error": "error"}).get("error")
        self.end, self.ignore, self.turn, self.greeting_end, self.error = (
            compile_path(path) if path else None
            for path in (spec.end, spec.ignore, spec.turn, spec.greeting_end, error)
        )
        self.quiet, self.pieces, self.limit = spec.quiet, spec.pieces, spec.max_reply_bytes
        self.greets = spec.greeting or bool(spec.greeting_end)
        self.first_frame = not (spec.end or spec.quiet or spec.ignore or spec.turn)
        self.issues_session = "session" in (route.reply or ())
        self.read, self.parts = route.read, PartsMapping(route.reply)


class Turns:
    """One connection's frames. A greeting is turn 0."""

    def __init__(self, rule: Rule, meter: Meter) -> None:
        self._rule, self._meter, self._loop = rule, meter, asyncio.get_running_loop()
        self.over: asyncio.Future[None] = self._loop.create_future()  # no more frames will come
        self.closing = False  # the tester has sent its closing frame
        self._pace = ChunkTimer(meter) if rule.pieces else None
        self._waiter: asyncio.Future[Reply] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._error: TurnError | None = None
        self._stray: bytes | None = None
        self._turn = self._size = self._last_ns = 0
        self._frames: list[bytes] = []
        self._reply = Reply()
        self._texts: list[Any] = []

    def expect(self, turn: int) -> asyncio.Future[Reply]:
        self.check_strays()
        if self._error:
            raise self._error
        self._turn = turn
        self._waiter = self._loop.create_future()
        if self._pace:
            self._pace.start()
        return self._waiter

    def check_strays(self) -> None:
        if self._stray is not None:
            raise TurnError("protocol", f"{_STRAY}: {excerpt(self._stray)}")

    def take(self, frame: bytes, now_ns: int) -> None:
        self._meter.received_bytes += len(frame)
        waiter, rule = self._waiter, self._rule
        try:
            if rule.first_frame and self._turn and waiter and not waiter.done():
                waiter.set_result(rule.read(frame, now_ns))
            else:
                self._sort(frame, now_ns)
        except TurnError as error:
            self.fail(error)

    def fail(self, error: TurnError | None) -> None:
        """The connection is of no more use. `error` is None where the tester gave it up."""
        waiter = self._waiter
        self._error = self._error or error
        if waiter and waiter.cancelled() and self._pace and self._turn:
            self._pace.timed_out()
        elif self._timer and error and error.kind == "closed":
            self._finish()  # nothing is quieter than a closed connection
        elif waiter and error and not waiter.done():
            waiter.set_exception(error)
        self._waiter = None
        if not self.over.done():
            self.over.set_result(None)

    def _sort(self, frame: bytes, now_ns: int) -> None:
        rule = self._rule
        try:
            document, unreadable = parse_json(frame), None
        except TurnError as error:
            document, unreadable = {"data": excerpt(frame)}, error  # so that it can be ignored
        if rule.ignore and is_set(rule.ignore(document)):
            return
        if unreadable:
            raise unreadable
        answers = as_text(rule.turn(document)) if rule.turn else ""
        end = rule.end if self._turn else rule.greeting_end or rule.end
        if answers and answers != str(self._turn) and self._turn:
            self._meter.window.count("late_frames")
        elif self._waiter and not self._waiter.done():
            self._add(frame, document, now_ns)
            failed = rule.error and is_set(rule.error(document))
            if failed or (is_set(end(document)) if end else not rule.quiet):
                self._finish()
            elif rule.quiet and not end:
                if self._timer:
                    self._timer.cancel()
                self._timer = self._loop.call_later(rule.quiet, self._finish)
        elif answers or (rule.end and not is_set(rule.end(document))):
            self._meter.window.count("late_frames")
        elif self._stray is None:
            # Had it come a little later, it would have ended the next turn.
            self._stray = frame

    def _add(self, frame: bytes, document: Any, now_ns: int) -> None:
        self._size += len(frame)
        if self._size > self._rule.limit:
            raise TurnError("too_large", f"over max_reply_bytes, {self._rule.limit:,}")
        text = self._rule.parts.text(document)
        self._frames.append(frame)
        self._rule.parts.update(self._reply, document)
        self._texts.append(text)
        self._last_ns = now_ns
        if self._pace and text and self._turn:
            self._pace.wrote(1, now_ns)

    def _finish(self) -> None:
        if self._timer:
            self._timer.cancel()
        frames, texts, reply = self._frames, self._texts, self._reply
        self._frames, self._texts, self._reply, self._size, self._timer = [], [], Reply(), 0, None
        if not self._waiter or self._waiter.done():
            return
        if len(frames) == 1:
            reply = self._rule.read(frames[0], self._last_ns)
        else:
            said = [p for text in texts for p in (text if type(text) is list else [text]) if p]
            reply.text, reply.raw, reply.ended_ns = said or None, b"\n".join(frames), self._last_ns
            if self._pace and said:
                reply.text = "".join(map(as_text, said))
                reply.raw = condensed(frames, texts, reply.text)
        self._waiter.set_result(reply)
