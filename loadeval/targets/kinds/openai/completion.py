"""Puts one chat completion together, from its chunks or from a whole body."""

from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.conversation import excerpt
from loadeval.core.errors import TurnError
from loadeval.core.reasoning import is_reasoning
from loadeval.core.template import as_text
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase
from loadeval.targets.framing.sse import DONE, SseFraming
from loadeval.targets.incomplete import ERROR_EVENT, NO_END, BrokenOff
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.model.endings import BROKEN_OFF
from loadeval.targets.kinds.model.pieces import Fields, ToolCalls, joined_fields
from loadeval.targets.kinds.model.usage import Usage
from loadeval.targets.kinds.streamed_answer import StreamedAnswer
from loadeval.targets.status import reports_failure

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


class _Choice(Struct, gc=False):
    index: int | None = 0
    delta: Fields | None = None
    message: Fields | None = None
    finish_reason: str | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Usage | None = None
    error: Any = None


def _error_in_own_form(data: bytes) -> str:
    """Some servers report an error by a code or a status, in an event that has no choices."""
    return excerpt(data) if reports_failure(msgspec.json.decode(data)) else ""


_decode = msgspec.json.Decoder(_Chunk).decode


class Completion:
    def __init__(self, timer: ChunkTimer) -> None:
        self.stream = StreamedAnswer(timer)
        self.tool_calls = ToolCalls()
        self.answer = ""  # This is the text without its reasoning, once the stream is closed.
        self.finish_reason = ""  # It is in lower case.
        self.refused = False
        self.has_reasoning_apart = False  # Some came in a field or a part of its own.
        self._framing, self.usage = SseFraming(), Usage()
        self._other_fields: list[Fields] = []
        # Where content came as parts, this many of the texts are among those in `_other_fields`.
        self._texts_in_parts: int | None = None

    def feed(self, data: bytes, now_ns: int) -> None:
        if events := self._framing.feed(data):
            self._add_chunks(events, now_ns)

    def finish(self, body: bytes, now_ns: int) -> None:
        """`body` is the answer, where it was not streamed."""
        if body:
            self._add_chunks([body], 0)
        elif events := self._framing.finish():
            self._add_chunks(events, now_ns)
        reason = self.finish_reason
        if reason in BROKEN_OFF:
            raise BrokenOff("target_error", phrase("error.finish_reason", reason=reason), reason)
        if body and not (reason or self.stream.texts or self.tool_calls.calls):
            raise TurnError("bad_reply", phrase("error.not_completion", reply=excerpt(body)))
        if not (body or reason):
            said = self.text or excerpt(self._framing.unframed)
            raise BrokenOff("bad_reply", phrase("error.no_finish_reason", reply=said), NO_END)

    @property
    def text(self) -> str:
        """The text as it came, with any reasoning that is in it."""
        return "".join(self.stream.texts)

    def message(self) -> Fields:
        """The message as it came, without its role and its tool calls."""
        if self._texts_in_parts is not None:
            self._keep_as_parts([])
        return {"content": self.text} | joined_fields(self._other_fields)

    def count_tokens(self, window: Window, sent_bytes: int) -> None:
        usage = self.usage
        usage.count(window)
        usage.count_writing(window, self.stream.writing_ns, self.has_reasoning_apart)
        if min(usage.prompt_tokens or 0, usage.completion_tokens or 0) <= 0:
            written = [
                *(as_text(value) for piece in self._other_fields for value in piece.values()),
                *(
                    piece
                    for call in self.tool_calls.calls
                    for piece in (call.name, *call.arguments)
                ),
                self.text,
            ]
            usage.count_estimate(window, sent_bytes, len("".join(written).encode()))

    def _add_chunks(self, events: list[bytes], now_ns: int) -> None:
        """`now_ns` is 0 for a whole answer, whose pieces cannot be timed."""
        texts = self.stream.texts
        texts_before, call_pieces, reasoning = len(texts), 0, False
        try:
            for data in events:
                try:
                    chunk = _decode(data)
                except (ValueError, RecursionError):
                    if data.strip() in (DONE, b""):
                        continue
                    raise
                if error := chunk.error or (chunk.choices is None and _error_in_own_form(data)):
                    if not now_ns:
                        raise TurnError("target_error", as_text(error))
                    raise BrokenOff("target_error", as_text(error), ERROR_EVENT)
                if chunk.usage:
                    self.usage = chunk.usage  # Some servers send a running total.
                for choice in chunk.choices or ():
                    if choice.index:  # Of several choices, only the first is the answer.
                        continue
                    if choice.finish_reason:
                        # Gemini adds the filter's category after a colon.
                        self.finish_reason = choice.finish_reason.lower().partition(":")[0]
                    if not (delta := choice.delta or choice.message):
                        continue
                    if (text := delta.pop("content", None)) and type(text) is str:
                        texts.append(text)
                    elif text:
                        reasoning |= self._add_parts(msgspec.convert(text, list[Fields | str]))
                    if not delta:
                        continue
                    delta.pop("role", None)
                    older = delta.pop("function_call", None)  # The API began with this form.
                    if calls := delta.pop("tool_calls", None) or (older and [{"function": older}]):
                        call_pieces += 1
                        for piece in msgspec.convert(calls, list[Fields]):
                            self.tool_calls.add(piece, is_whole=not now_ns)
                    if refusal := delta.pop("refusal", None):
                        self._add_refusal(refusal)
                    if delta:
                        self._other_fields.append(delta)
                        reasoning = reasoning or any(map(delta.get, _REASONING_FIELDS))
        except (ValueError, RecursionError):
            raise TurnError(
                "bad_reply", phrase("error.not_completion", reply=excerpt(data))
            ) from None
        finally:
            self.has_reasoning_apart |= reasoning
            if now_ns and (len(texts) > texts_before or call_pieces or reasoning):
                self.stream.note_read(now_ns, call_pieces, reasoning)

    def _add_parts(self, content: list[Fields | str]) -> bool:
        """Adds content that is a list of parts, and returns whether it holds reasoning."""
        parts = [_text_part(part) if isinstance(part, str) else part for part in content]
        self._keep_as_parts(parts)
        reasoning = False
        for part in parts:
            if is_reasoning(part):
                reasoning = True
            elif text := as_text(part.get("text")):
                self.stream.texts.append(text)
            elif refusal := part.get("refusal"):
                self._add_refusal(refusal)
        self._texts_in_parts = len(self.stream.texts)
        return reasoning

    def _keep_as_parts(self, parts: list[Fields]) -> None:
        """A stream may change between parts and plain text, but a message cannot."""
        if plain := "".join(self.stream.texts[self._texts_in_parts :]):
            parts = [_text_part(plain), *parts]
        if parts:
            self._other_fields.append({"content": parts})

    def _add_refusal(self, refusal: object) -> None:
        self.refused = True
        self.stream.texts.append(as_text(refusal))


def _text_part(text: str) -> Fields:
    return {"type": "text", "text": text}
