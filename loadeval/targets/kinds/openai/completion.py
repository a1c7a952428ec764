"""Puts one chat completion together, from its chunks or from a whole body."""

from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.targets.framing.sse import DONE, SseFraming
from loadeval.targets.incomplete import ERROR_EVENT, NO_END, BrokenOff
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.mapping import excerpt

# The API's own finish reasons are stop, length, tool_calls, function_call and content_filter. The
# others here come from compatible servers. An unknown one is taken for a whole answer, since those
# servers also have many words for stop.
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource", "network_error")
_OUTPUT_LIMIT = ("length", "max_tokens")
_CONTEXT_LIMIT = ("model_length", "model_context_window_exceeded")
# Servers count a few tokens differently, so an answer has met a limit from this share of it up.
_SHARE_OF_LIMIT = 0.9


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: Any = None  # This is text, though a few servers send the object.


class _CallPiece(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct, gc=False):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    tool_calls: list[_CallPiece] | None = None


class _Choice(Struct, gc=False):
    index: int | None = 0
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _TokenDetails(Struct, gc=False):
    reasoning_tokens: int | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _TokenDetails | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Chunk).decode


class RawCall(Struct):
    """A tool call as it came, with the text of its arguments still in pieces."""

    id: str = ""
    name: str = ""
    arguments: list[str] = []


class Completion:
    def __init__(self, timer: ChunkTimer) -> None:
        self.texts: list[str] = []
        self.calls: dict[int | str, RawCall] = {}
        self.finish_reason = ""
        self.refused = False
        self._timer, self._framing = timer, SseFraming()
        self._usage: _Usage | None = None
        self._streamed_reasoning = False
        self._first_ns = self._last_ns = 0  # These span all output, reasoning included.

    def feed(self, data: bytes, now_ns: int) -> None:
        if events := self._framing.feed(data):
            self._add_chunks(events, now_ns)

    def finish(self, body: bytes, now_ns: int, meter: Meter) -> None:
        """`body` is the answer, where it was not streamed."""
        if body:
            self._add_chunks([body], 0)
        elif events := self._framing.finish():
            self._add_chunks(events, now_ns)
        self._count_tokens(meter)
        if (reason := self.finish_reason.lower()) in _BROKEN_OFF:
            raise BrokenOff("target_error", f"finish_reason is {self.finish_reason}", reason)
        if body and not (self.finish_reason or self.texts or self.calls):
            raise TurnError("bad_reply", f"not a chat completion: {excerpt(body)}")
        if not (body or self.finish_reason):
            said = "".join(self.texts) or excerpt(self._framing.unframed)
            raise BrokenOff("bad_reply", f"the stream ended with no finish_reason: {said}", NO_END)

    @property
    def has_begun(self) -> bool:
        return bool(self._first_ns)

    def cut_reason(self) -> str | None:
        """The finish reason, if it says that the answer was cut at a token limit."""
        reason = self.finish_reason.lower()
        return reason if reason in _OUTPUT_LIMIT or reason in _CONTEXT_LIMIT else None

    def met_limit(self, limit: int | None) -> bool:
        """Whether it was cut at the request's own `limit`, and not at a lower one of the server."""
        if limit is None or self.finish_reason.lower() not in _OUTPUT_LIMIT:
            return False
        usage = self._usage
        if not usage or usage.completion_tokens is None:
            return True
        # Some servers count hidden reasoning against the limit, but report it only in the total.
        written = max(
            usage.completion_tokens, (usage.total_tokens or 0) - (usage.prompt_tokens or 0)
        )
        return written >= _SHARE_OF_LIMIT * limit

    def _add_chunks(self, events: list[bytes], now_ns: int) -> None:
        """`now_ns` is 0 for a whole answer, whose pieces cannot be timed."""
        add_text, pieces, reasoning = self.texts.append, 0, False
        for data in events:
            try:
                chunk = _decode(data)
            except (ValueError, RecursionError):
                if data.strip() in (DONE, b""):
                    continue
                raise TurnError("bad_reply", f"not a chat completion: {excerpt(data)}") from None
            if chunk.error:
                if not now_ns:
                    raise TurnError("target_error", as_text(chunk.error))
                raise BrokenOff("target_error", as_text(chunk.error), ERROR_EVENT)
            if chunk.usage:
                self._usage = chunk.usage  # Some servers send a running total.
            for choice in chunk.choices or ():
                if choice.index:  # Of several choices, only the first is the answer.
                    continue
                if choice.finish_reason:
                    self.finish_reason = choice.finish_reason
                if (delta := choice.delta or choice.message) is None:
                    continue
                text = delta.content
                if text and type(text) is str and not delta.tool_calls:
                    add_text(text)
                    pieces += 1
                else:
                    pieces += self._add_other_than_text(delta)
                if delta.reasoning_content or delta.reasoning:
                    reasoning = self._streamed_reasoning = True
        if now_ns and (pieces or reasoning):
            self._first_ns, self._last_ns = self._first_ns or now_ns, now_ns
            if reasoning:
                self._timer.note_reasoning(now_ns)
            if pieces:
                self._timer.note_pieces(pieces, now_ns)

    def _add_other_than_text(self, delta: _Delta) -> bool:
        """Whether the chunk held any of the answer."""
        text = delta.content or delta.refusal
        if isinstance(text, list):
            text = "".join([as_text(part.get("text")) for part in text])
        if text:
            self.texts.append(text)
        self.refused = self.refused or bool(delta.refusal)
        for piece in delta.tool_calls or ():
            # A piece with neither an index nor an id goes on with the latest call.
            latest = next(reversed(self.calls), 0)
            key = piece.index if piece.index is not None else piece.id or latest
            call = self.calls.setdefault(key, RawCall())
            call.id = piece.id or call.id
            if piece.function:
                call.name = piece.function.name or call.name
                call.arguments.append(as_text(piece.function.arguments))
        return bool(text or delta.tool_calls)

    def _count_tokens(self, meter: Meter) -> None:
        if not (usage := self._usage):
            return
        window, tokens = meter.window, usage.completion_tokens
        if usage.prompt_tokens is not None:
            window.count("tokens", ("prompt",), usage.prompt_tokens)
        if tokens is None:
            return
        window.count("tokens", ("completion",), tokens)
        if usage.completion_tokens_details and not self._streamed_reasoning:
            # Reasoning that is not streamed was written before the first chunk.
            tokens -= usage.completion_tokens_details.reasoning_tokens or 0
        if tokens > 1 and self._last_ns > self._first_ns:
            # The span begins at the first token, so that one was not written within it.
            window.count("writing", ("tokens",), tokens - 1)
            window.count("writing", ("ns",), self._last_ns - self._first_ns)
