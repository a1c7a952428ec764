"""Reads one HTTP/1.1 response for the fast client, with httptools."""

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from loadeval.core.errors import TurnError
from loadeval.targets.transport.body import BodyReader
from loadeval.targets.transport.client import Server
from loadeval.targets.transport.response import MAX_HEAD_BYTES, Head, Response, Sink

# Heads that hold a date or a request's id never repeat, so their store must be emptied in time.
_MAX_KNOWN_HEADS = 512
_LENGTH_FIELDS = frozenset({b"content-length", b"transfer-encoding"})


class ResponseParser:
    """The `on_` methods are httptools' callbacks."""

    def __init__(self, server: Server, sink: Sink | None, method: str, raw_head: bytes) -> None:
        self.reusable = False  # This says whether the connection may carry another request.
        self._server, self._sink, self._method = server, sink, method
        # This becomes None if the first read turns out not to begin with the whole, final head.
        self._raw_head: bytes | None = raw_head
        self._fields: list[tuple[bytes, bytes]] = []
        self.head: Head | None = None
        self._body: BodyReader | None = None
        self._pieces: list[bytes] = []
        # This is set when the response is complete. Pieces after it belong to a second response.
        self._last_piece: int | None = None
        self._bytes_since_body = 0
        self.on_body = self._pieces.append
        self._parser = HttpResponseParser(self)

    def on_message_begin(self) -> None:
        self._fields = []
        self.reusable = False  # A second response to the one request spoils the connection.

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields.append((name, value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 200:
            self._raw_head = None
        elif not self.head:
            self.head = Head(status, self._fields, self._server.settings.encoding)
            if self._method == "HEAD":
                self._last_piece = 0

    def on_message_complete(self) -> None:
        if self.head and self._last_piece is None:
            self._last_piece = len(self._pieces)
            self.reusable = self._parser.should_keep_alive()

    def feed(self, data: bytes, now_ns: int) -> Response | None:
        """The response, once it is complete."""
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self.reusable = False
            if self._last_piece is None:
                raise TurnError("protocol", f"not valid HTTP: {error}") from None
        self._bytes_since_body = 0 if self._pieces else self._bytes_since_body + len(data)
        if self._bytes_since_body > MAX_HEAD_BYTES:
            raise TurnError("protocol", f"a head of more than {MAX_HEAD_BYTES:,} bytes")
        head = self.head
        if not head:
            self._raw_head = None
            return None
        if not self._body:
            self._body = BodyReader(head, self._server.settings.max_reply_bytes, self._sink)
        if self._pieces:
            self._body.feed(b"".join(self._pieces[: self._last_piece]), now_ns)
            self._pieces.clear()
        if self._last_piece is None:
            return None
        del self._parser  # It refers back to this object, which would then wait for the collector.
        response = self._body.finish(now_ns)
        # The head is remembered only if its next body could be handed on exactly as it comes.
        needs_no_work = not (self._sink or self._body.inflater or head.cookies)
        if needs_no_work and self.reusable and self._raw_head and b"content-length" in head.fields:
            known_heads = self._server.known_heads
            if len(known_heads) >= _MAX_KNOWN_HEADS:
                known_heads.clear()
            head.length = len(response[1])
            known_heads[self._raw_head] = head
        return response

    def finish_at_close(self, now_ns: int) -> Response:
        """Closing the connection ends a body only where the head gave no other way to tell."""
        if not self._body or _LENGTH_FIELDS & self._body.head.fields.keys():
            raise TurnError("closed", "the server closed the connection in mid-reply")
        return self._body.finish(now_ns)
