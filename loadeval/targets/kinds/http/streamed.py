"""Collects one turn's events, by the paths under the scenario's `stream` and `reply`."""

from functools import partial
from typing import Any

import msgspec

from loadeval.core.conversation import Conversation, excerpt, is_set
from loadeval.core.errors import TurnError
from loadeval.core.reasoning import without_reasoning
from loadeval.messages.phrase import phrase
from loadeval.targets.framing.base import NamedDocument
from loadeval.targets.framing.sse import DONE
from loadeval.targets.incomplete import ERROR_EVENT, NO_END, BrokenOff
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.http.details import Details
from loadeval.targets.kinds.http.dialect import PLAIN_TEXT_KEY
from loadeval.targets.kinds.http.route import HttpRoute
from loadeval.targets.kinds.merging import condense_for_transcript
from loadeval.targets.kinds.streamed_answer import StreamedAnswer
from loadeval.targets.mapping import decoded, is_web_page
from loadeval.targets.path import KeyedList

_decode = msgspec.json.Decoder().decode
_CALL = "(call)"  # This marks an event as a piece, which the transcript shows joined to the others.


class StreamedReply:
    def __init__(self, route: HttpRoute, conversation: Conversation, timer: ChunkTimer) -> None:
        self._route, self._dialect, self._timer = route, route.dialect, timer
        self._framing = route.dialect.new_framing()
        self._decode = _plain_event if route.dialect.format == "text" else _decode
        self._capture = route.capture and partial(route.capture.take, conversation)
        self.answer = StreamedAnswer(timer)
        self.details = Details(route.detail_paths, route.dialect.adds_tokens)
        self.found: dict[str, Any] = {}  # These are the values of the `reply` paths.
        self.reasoning: list[str] = []
        self._has_ended = not route.dialect.marks_end
        self._whole = ""
        self._documents: list[bytes] = []
        self._pieces: list[str] = []  # Each document has one, which may be empty.
        self._call_stamps_ns: list[int] = []
        self._has_other_pieces = self._has_reasoned = False  # These are about the latest read.
        self._has_plain_text = False
        self._ignored_parts: set[str] = set()
        self._is_ignoring = False  # An event that names no part goes on with the one before.
        # These documents are JSON objects that no path reads. Among plain texts, they are texts.
        self._unclaimed: list[int] = []

    @property
    def has_begun(self) -> bool:
        return bool(self._documents)

    def feed(self, data: bytes, now_ns: int) -> None:
        if documents := self._framing.feed(data):
            self._add(documents, now_ns)

    def finish(self, whole_body: bytes, ended_ns: int) -> None:
        """`whole_body` is what came as JSON, and so was not passed on as it came."""
        if whole_body:
            self.feed(whole_body, ended_ns := 0)
        self._add(self._framing.finish(), ended_ns)
        if self._dialect.format == "text" and is_web_page("".join(self._pieces)):
            raise TurnError("bad_reply", phrase("error.web_page", reply=excerpt(self.raw())))
        if self._dialect.repeats_text(self.answer.texts):
            self.answer.keep_only_last()

    def add_whole(self, body: bytes, document: Any, text: str) -> None:
        """Reads an answer that was not streamed as its only event. `text` may be known already."""
        self._has_ended, self._whole = True, text
        if self._add_event(body, document, 0):
            raise TurnError("target_error", excerpt(body))

    def check_end(self) -> None:
        if self._has_ended:
            return
        if self._documents or not self._framing.unframed:
            detail = phrase("error.stream_early", reply=excerpt(self.raw()))
        else:
            detail = phrase("error.no_events", reply=excerpt(self.raw()))
        raise BrokenOff("bad_reply", detail, NO_END)

    def close(self) -> str:
        """Times what came and returns the answer. Call it once, however the stream has ended."""
        text = self.answer.close()
        if self._unclaimed and self._has_plain_text:
            for at in self._unclaimed:
                self._pieces[at] = self._documents[at].decode()
            text = without_reasoning("".join(self._pieces))
        if not self.answer.texts:
            text = without_reasoning(self._whole)
            # A user waits for the text, so a tool call is the first token only where none comes.
            for now_ns in filter(None, self._call_stamps_ns):
                self._timer.note_pieces(1, now_ns)
        return text

    def written(self) -> str:
        """All that the model wrote, with its reasoning and its tool calls."""
        calls = (f" {call.name}({''.join(call.arguments)})" for call in self.details.calls)
        return "".join([*self.reasoning, *(self.answer.texts or [self._whole]), *calls])

    def raw(self) -> bytes:
        condensed = condense_for_transcript(self._documents, self._pieces, self.written())
        return condensed or self._framing.unframed

    def _add(self, documents: list[bytes], now_ns: int) -> None:
        """Takes the documents of one read. With no time, nothing is timed."""
        texts, decode = self.answer.texts, self._decode
        texts_before, self._has_other_pieces, self._has_reasoned = len(texts), False, False
        try:
            for raw in documents:
                try:
                    document = decode(raw)
                except (ValueError, RecursionError):
                    document = None
                if self._add_event(raw, document, now_ns):
                    raise BrokenOff("target_error", excerpt(raw), ERROR_EVENT)
        finally:
            if now_ns and (len(texts) > texts_before or self._has_other_pieces):
                self.answer.note_read(now_ns, 0, self._has_reasoned)

    def _add_event(self, raw: bytes, document: Any, now_ns: int) -> bool:
        """Returns whether the event reports an error. This runs for every token."""
        route, dialect = self._route, self._dialect
        event = document if type(document) is dict else self._other_event(raw, document)
        if type(raw) is NamedDocument:
            event.setdefault("event", raw.name)
        if route.find_fields:
            route.find_fields(self.found, event)
        if self._capture:
            self._capture(event)
        text, part, ignore_part, new_text, whole, thought, unfinished, end, error = (
            dialect.values_in(event)
        )
        if type(text) is not str or raw == DONE:
            text = _text(text) if type(text) is list else ""
        if unfinished and is_set(unfinished):
            self._has_ended, self._whole = False, ""
        if ignore_part and is_set(ignore_part):
            self._ignored_parts.add(str(part))
        if self._ignored_parts and part is not None:
            self._is_ignoring = str(part) in self._ignored_parts

        if self._is_ignoring and text:
            text = ""
        elif new_text == "" or (new_text and _text(new_text)):
            self.answer.replace(_text(new_text), part)
            text = ""
        elif text:
            self.answer.add(text, part)
        elif whole:
            self._whole = _text(whole) or self._whole
        if thought and (thought := _text(thought)):
            self.reasoning.append(thought)
            self._has_other_pieces = self._has_reasoned = True
            text = thought + text
        if route.detail_paths.are_given and self.details.update(event):
            self._call_stamps_ns.append(now_ns)
            self._has_other_pieces = True
            text = text or ("" if dialect.is_plain_text else _CALL)

        if end and is_set(end):
            self._has_ended = True
        elif not text and dialect.is_plain_text and self._is_unclaimed(raw, event):
            self._unclaimed.append(len(self._pieces))
        self._documents.append(raw)
        self._pieces.append(text)
        return bool(route.reader.flags.error(error)) if error else False

    def _is_unclaimed(self, raw: bytes, event: Any) -> bool:
        found: dict[str, Any] = {}
        if self._route.find_fields:
            self._route.find_fields(found, event)
        details = Details(self._route.detail_paths, adds_tokens=False)
        is_detail = details.update(event) or details.finish_reason or details.has_tokens
        is_read = is_detail or PLAIN_TEXT_KEY in event or any(found.values())
        return not is_read and type(raw) is not NamedDocument

    def _other_event(self, raw: bytes, document: Any) -> Any:
        """The event for a document that is no JSON object."""
        if not self._dialect.is_plain_text:
            if type(document) is list and raw[:1] == b"[":
                return KeyedList(document, {PLAIN_TEXT_KEY: raw.decode()})
            if raw.startswith((b"{", b"[{")) or (self._dialect.format == "ndjson" and raw != DONE):
                raise TurnError("bad_reply", phrase("error.event_not_json", reply=excerpt(raw)))
        self._has_plain_text |= raw != DONE and type(raw) is not NamedDocument
        return _plain_event(raw)


def _plain_event(raw: bytes) -> dict[str, Any]:
    return {PLAIN_TEXT_KEY: decoded(raw)}


def _text(value: Any) -> str:
    """A path may give a text, or a list of the parts of one."""
    if type(value) is list:
        return "".join([part for part in value if type(part) is str])
    return value if type(value) is str else ""
