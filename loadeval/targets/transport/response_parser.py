"""Reads HTTP/1.1 responses for the fast client. httptools checks them and finds their bodies."""

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.targets.transport.body import BodyReader
from loadeval.targets.transport.response import MAX_HEAD_BYTES, Head, Response, Sink, read_head
from loadeval.targets.transport.settings import ConnectionSettings

END_OF_HEAD = b"\r\n\r\n"
_LENGTH_FIELDS = frozenset({b"content-length", b"transfer-encoding"})


class ResponseParser:
    """The `on_` methods are httptools' callbacks. None takes the fields, which would be slow.

    After a response that is `reusable`, the parser may read another, from any connection.
    """

    def __init__(self, settings: ConnectionSettings) -> None:
        self.reusable = False  # This says whether the connection may carry another request.
        self.head: Head | None = None  # This is set while its body is awaited.
        self._encoding, self._limit = settings.encoding, settings.max_reply_bytes
        self._start_of_head = b""
        self._body: BodyReader | None = None
        self._pieces: list[bytes] = []
        # This is set when the response is complete. Pieces after it belong to a second response.
        self._last_piece: int | None = None
        self._bytes_since_body = 0
        self.on_body = self._pieces.append
        self._parser = HttpResponseParser(self)

    def on_message_begin(self) -> None:
        self.reusable = False  # A second response to the one request spoils the connection.

    def on_message_complete(self) -> None:
        if self._last_piece is None and self._parser.get_status_code() >= 200:
            self._last_piece = len(self._pieces)
            self.reusable = self._parser.should_keep_alive()

    def feed(self, data: bytes, now_ns: int, method: str, sink: Sink | None) -> Response | None:
        """The response, once it is complete."""
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self.reusable = False
            if self._last_piece is None:
                raise TurnError("protocol", phrase("error.not_http", detail=str(error))) from None
        pieces, reader, is_complete = self._pieces, self._body, self._last_piece is not None
        self._bytes_since_body = 0 if pieces else self._bytes_since_body + len(data)
        if self._bytes_since_body > MAX_HEAD_BYTES:
            raise TurnError("protocol", phrase("error.large_head", size=MAX_HEAD_BYTES))
        body = b"".join(pieces if self.reusable or not is_complete else pieces[: self._last_piece])
        pieces.clear()
        if not reader:
            if not (head := self._find_head(data)):
                return None
            if method == "HEAD":
                body, is_complete, self.reusable = b"", True, False
            if is_complete and not (sink or head.terms.compression or len(body) > self._limit):
                # Most responses come in one read, and need no reader.
                self._last_piece, self._bytes_since_body = None, 0
                return head, body, now_ns
            self.head = head
            reader = self._body = BodyReader(head, self._limit, sink)
        if body:
            reader.feed(body, now_ns)
        if not is_complete:
            return None
        response = reader.finish(now_ns)
        self.head = self._body = self._last_piece = None
        self._bytes_since_body = 0
        return response

    def finish_at_close(self, now_ns: int) -> Response:
        """Closing the connection ends a body only where the head gave no other way to tell."""
        if not self._body or _LENGTH_FIELDS & self._body.head.fields.keys():
            raise TurnError("closed", phrase("error.closed_mid_reply"))
        return self._body.finish(now_ns)

    def discard(self) -> None:
        """httptools refers back to this object, which would otherwise wait for the collector."""
        del self._parser

    def _find_head(self, data: bytes) -> Head | None:
        """Passes over blank lines and interim heads, such as `100 Continue`."""
        data = self._start_of_head + data
        while True:
            raw, found, data = data.lstrip(b"\r\n").partition(END_OF_HEAD)
            if not found:
                self._start_of_head = raw
                return None
            head = read_head(raw, self._encoding)
            if head.terms.status >= 200:
                self._start_of_head = b""
                return head
