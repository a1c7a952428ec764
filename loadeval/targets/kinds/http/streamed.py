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
from loadeval.targets.mapping import decoded, excerpt, parse_json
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
        self._found: dict[str, Any] = {}
        self._update, self._read_error = route.merging.update, route.reader.flags.error
        self._awaited_end = dialect.end  # This becomes None once the end has come.
        self._documents: list[bytes] = []
        self._pieces: list[str] = []  # Each document has one, which may be empty.
        self._has_plain_text = False
        # These documents are JSON objects that no path reads. Among plain texts, they are texts.
        self._unclaimed: list[int] = []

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
        for at in self._unclaimed if self._has_plain_text else ():
            self._pieces[at] = self._documents[at].decode()
        reply, text = self._route.reader.read(self._found), "".join(self._pieces)
        reply.text, reply.ended_ns = text or None, ended_ns
        condensed = condense_for_transcript(self._documents, self._pieces, text)
        reply.raw = condensed or self._framing.unframed
        if self._awaited_end and not reply.error:
            raise BrokenOff("bad_reply", f"the stream ended early: {excerpt(reply.raw)}", NO_END)
        return reply

    def _add(self, documents: list[bytes], now_ns: int) -> None:
        """This runs for every token, so it looks names up once and calls `is_set` last."""
        text_of, error_of, update = self._dialect.text, self._dialect.error, self._update
        found, add_piece, new_pieces = self._found, self._pieces.append, 0
        for raw in documents:
            try:
                document = _decode_object(raw)
            except (ValueError, RecursionError):
                document = self._as_plain_text(raw)
            if type(raw) is NamedDocument:
                document.setdefault("event", raw.name)
            if error_of and self._read_error(error_of(document)):
                raise BrokenOff("target_error", excerpt(raw), ERROR_EVENT)
            if self._awaited_end and (end := self._awaited_end(document)) and is_set(end):
                self._awaited_end = None
            update(found, document)
            if (text := text_of(document)) and type(text) is str and raw != DONE:
                add_piece(text)
                new_pieces += 1
            else:
                if self._dialect.is_plain_text and self._is_unclaimed(raw, document):
                    self._unclaimed.append(len(self._pieces))
                add_piece("")
        self._documents += documents
        if new_pieces:
            self._timer.note_pieces(new_pieces, now_ns)

    def _is_unclaimed(self, raw: bytes, document: dict[str, Any]) -> bool:
        found: dict[str, Any] = {}
        self._update(found, document)
        is_end = self._dialect.end and is_set(self._dialect.end(document))
        is_read = is_end or _PLAIN_TEXT_KEY in document or any(found.values())
        return not is_read and type(raw) is not NamedDocument

    def _as_plain_text(self, raw: bytes) -> dict[str, Any]:
        if raw.startswith(b"{") and not self._dialect.is_plain_text:
            raise TurnError("bad_reply", f"an event is not JSON: {excerpt(raw)}")
        self._has_plain_text |= raw != DONE and type(raw) is not NamedDocument
        return {_PLAIN_TEXT_KEY: decoded(raw)}

    def _read_whole(self, body: bytes, ended_ns: int) -> Reply:
        dialect, document = self._dialect, parse_json(body)
        if dialect.error and self._read_error(dialect.error(document)):
            raise TurnError("target_error", excerpt(body))
        reply = self._route.read(body, ended_ns)
        if not reply.text:
            self._route.reader.fill(reply, {"text": dialect.text(document) or None})
        return reply
