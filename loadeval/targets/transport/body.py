"""Reads a response's body as its bytes arrive, for both clients."""

import zlib

from loadeval.core.conversation import excerpt
from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.targets.transport.charsets import UTF_8, StreamDecoder
from loadeval.targets.transport.errors import too_large
from loadeval.targets.transport.response import Head, Response, Sink

_GZIP_START = b"\x1f\x8b"
# With the first window size, zlib reads its own header or gzip's. With the second, it expects none.
_WITH_HEADER, _WITHOUT_HEADER = zlib.MAX_WBITS | 32, -zlib.MAX_WBITS
# By RFC 1950, the two bytes of a zlib header name the method, and make a multiple of this number.
_ZLIB_HEADER_DIVISOR = 31


class BodyReader:
    """Inflates a body, caps its size, and keeps it or passes it to a sink as UTF-8."""

    def __init__(self, head: Head, limit: int, sink: Sink | None) -> None:
        self.head, terms = head, head.terms
        self._limit = self._room = limit
        self._parts: list[bytes] = []
        # A server that was asked to stream may still answer in one piece, as with an error.
        self._sink = None if terms.is_json or not 200 <= terms.status < 300 else sink
        self._decoder = None
        if self._sink and terms.charset.codec != UTF_8:
            self._decoder = StreamDecoder(terms.charset, self._sink)
            self._sink = self._decoder.feed
        encoding = terms.compression
        if encoding not in (b"", b"gzip", b"x-gzip", b"deflate"):
            raise TurnError("bad_reply", phrase("error.content_encoding", name=excerpt(encoding)))
        self._inflater = _Inflater() if encoding else None
        if self._sink:
            self._sink(b"", 0)  # This tells a sink that waits for the stream that it has opened.

    def feed(self, data: bytes, now_ns: int) -> None:
        if self._inflater:
            data = self._inflater.inflate(data, self._room + 1)
        self._room -= len(data)
        if self._room < 0:
            raise too_large(self._limit)
        if self._sink:
            self._sink(data, now_ns)
        else:
            self._parts.append(data)

    def finish(self, now_ns: int) -> Response:
        if self._inflater and self._inflater.is_unfinished():
            raise TurnError("bad_reply", phrase("error.compressed_early"))
        if self._decoder:
            self._decoder.feed(b"", now_ns, is_last=True)
        return self.head, b"".join(self._parts), now_ns


class _Inflater:
    """Reads gzip of any number of members, and deflate with or without zlib's header."""

    def __init__(self) -> None:
        self._member: zlib._Decompress | None = None
        self._held = b""  # A member's first two bytes say what it is, and may come in two reads.

    def inflate(self, data: bytes, most_bytes: int) -> bytes:
        data, self._held = self._held + data, b""
        inflated = bytearray()
        while data and len(inflated) < most_bytes:
            if not self._member or self._member.eof:
                if self._member and not _GZIP_START.startswith(data[:2]):
                    break  # What follows the last member is padding, as it is to gzip itself.
                if len(data) < len(_GZIP_START):
                    self._held = data
                    break
                self._member = zlib.decompressobj(_window_for(data[:2]))
            try:
                inflated += self._member.decompress(data, most_bytes - len(inflated))
            except zlib.error as error:
                raise TurnError(
                    "bad_reply", phrase("error.not_compressed", detail=str(error))
                ) from None
            data = self._member.unused_data
        return bytes(inflated)

    def is_unfinished(self) -> bool:
        return bool(self._held or (self._member and not self._member.eof))


def _window_for(start: bytes) -> int:
    is_zlib = start[0] & 0x0F == zlib.DEFLATED and int.from_bytes(start) % _ZLIB_HEADER_DIVISOR == 0
    return _WITH_HEADER if is_zlib or start == _GZIP_START else _WITHOUT_HEADER
