"""Maps a stream's documents to one Reply, by the paths under the scenario's `stream`."""

from collections.abc import Callable
from typing import Any

import msgspec

from loadeval.core.conversation import Reply, is_set
from loadeval.core.errors import TurnError
from loadeval.scenario.target import EventStream
from loadeval.targets.framing.base import NamedDocument, StreamFraming
from loadeval.targets.framing.sse import DONE, SseFraming
from loadeval.targets.incomplete import ERROR_EVENT, NO_END, BrokenOff
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.http.route import HttpRoute
from loadeval.targets.kinds.merging import condense_for_transcript
from loadeval.targets.mapping import excerpt, parse_json
from loadeval.targets.path import compile_optional_path, compile_path

_decode_object = msgspec.json.Decoder(dict).decode
# A document that is not a JSON object is shown to the paths under this key.
_PLAIN_TEXT_KEY = "data"


class StreamDialect:
    """How the stream is framed, and where its documents hold the text, the end and an error."""

    def __init__(self, spec: EventStream) -> None:
        self.new_framing: Callable[[], StreamFraming] = SseFraming
        self.is_plain_text = spec.text == _PLAIN_TEXT_KEY
        self.text = compile_path(spec.text)
        self.end = compile_optional_path(spec.end)
        self.error = compile_optional_path(spec.error)


class StreamedReply:
    """One turn's reply, while it comes."""

    def __init__(self, dialect: StreamDialect, route: HttpRoute, timer: ChunkTimer) -> None:
        self._dialect, self._route, self._timer = dialect, route, timer
        self._framing = dialect.new_framing()
        self._reply, self._update = Reply(), route.merging.update
        self._awaited_end = dialect.end  # This becomes None once the end has come.
        self._documents: list[bytes] = []
        self._pieces: list[str] = []  # Each document has one, which may be empty.

    @property
    def has_begun(self) -> bool:
        return bool(self._documents)

    def feed(self, data: bytes, now_ns: int) -> None:
        if documents := self._framing.feed(data):
            self._add(documents, now_ns)

    def finish(self, whole_body: bytes, ended_ns: int) -> Reply:
        """`whole_body` is the answer, where the server did not stream it after all."""
        if whole_body:
            return self._read_whole(whole_body, ended_ns)
        self._add(self._framing.finish(), ended_ns)
        reply, text = self._reply, "".join(self._pieces)
        reply.text, reply.ended_ns = text or None, ended_ns
        condensed = condense_for_transcript(self._documents, self._pieces, text)
        reply.raw = condensed or self._framing.unframed
        if self._awaited_end and not is_set(reply.error):
            raise BrokenOff("bad_reply", f"the stream ended early: {excerpt(reply.raw)}", NO_END)
        return reply

    def _add(self, documents: list[bytes], now_ns: int) -> None:
        """This runs for every token, so it looks names up once and calls `is_set` last."""
        text_of, error_of, update = self._dialect.text, self._dialect.error, self._update
        reply, add_piece, new_pieces = self._reply, self._pieces.append, 0
        for raw in documents:
            try:
                document = _decode_object(raw)
            except (ValueError, RecursionError):
                document = self._as_plain_text(raw)
            if type(raw) is NamedDocument:
                document.setdefault("event", raw.name)
            if error_of and (error := error_of(document)) and is_set(error):
                raise BrokenOff("target_error", excerpt(raw), ERROR_EVENT)
            if self._awaited_end and (end := self._awaited_end(document)) and is_set(end):
                self._awaited_end = None
            update(reply, document)
            if (text := text_of(document)) and type(text) is str and raw != DONE:
                add_piece(text)
                new_pieces += 1
            else:
                add_piece("")
        self._documents += documents
        if new_pieces:
            self._timer.note_pieces(new_pieces, now_ns)

    def _as_plain_text(self, raw: bytes) -> dict[str, Any]:
        if raw.startswith(b"{") and not self._dialect.is_plain_text:
            raise TurnError("bad_reply", f"an event is not JSON: {excerpt(raw)}")
        return {_PLAIN_TEXT_KEY: raw.decode(errors="replace")}

    def _read_whole(self, body: bytes, ended_ns: int) -> Reply:
        dialect, document = self._dialect, parse_json(body)
        if dialect.error and is_set(dialect.error(document)):
            raise TurnError("target_error", excerpt(body))
        reply = self._route.read(body, ended_ns)
        reply.text = reply.text or dialect.text(document) or None
        return reply
