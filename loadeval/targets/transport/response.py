"""What both clients do with a response's head and bytes."""

import time
import zlib
from collections.abc import Callable, Iterable
from email.utils import parsedate_to_datetime

from loadeval.core.errors import TurnError
from loadeval.targets.mapping import excerpt

# Takes a streamed body's bytes as they come, and perf_counter_ns. It may raise TurnError.
Sink = Callable[[bytes, int], None]
MAX_RETRY_AFTER_S = 3600.0


class Head:
    __slots__ = ("cookies", "fields", "length", "routine", "status")

    def __init__(self, status: int, fields: Iterable[tuple[bytes, bytes]]) -> None:
        self.status = status
        self.fields: dict[bytes, bytes] = {}
        self.cookies: list[str] = []
        for name, value in fields:
            name = name.lower()
            if name == b"set-cookie":
                self.cookies.append(value.decode(errors="replace"))
            else:
                self.fields[name] = value
        self.length = -1  # of the body, where a connection has learnt it
        self.routine = 200 <= status < 300 and not self.cookies

    def check_status(self, body: bytes) -> None:
        if self.status == 429:
            raise TurnError("rate_limited", excerpt(body), self._retry_after())
        if not 200 <= self.status < 300:
            raise TurnError(f"http_{self.status}", excerpt(body), self._retry_after())

    def _retry_after(self) -> float:
        value = self.fields.get(b"retry-after", b"0").decode("latin-1").strip()
        seconds = float(value) if value.replace(".", "", 1).isdecimal() else seconds_until(value)
        return min(max(seconds or 0.0, 0.0), MAX_RETRY_AFTER_S)


# The head, the body (empty where a sink took it), and perf_counter_ns at the last byte.
Response = tuple[Head, bytes, int]


def seconds_until(http_date: str) -> float | None:
    try:
        return parsedate_to_datetime(http_date).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None


class Receiver:
    """Inflates a body, caps its size, and keeps it or passes it to a sink."""

    def __init__(self, head: Head, limit: int, sink: Sink | None) -> None:
        self.head = head
        self._limit = self._room = limit
        self._parts: list[bytes] = []
        # A server that was asked to stream may still answer in one piece, as with an error.
        whole = head.fields.get(b"content-type", b"").startswith(b"application/json")
        self._sink = None if whole or not 200 <= head.status < 300 else sink
        encoding = head.fields.get(b"content-encoding", b"identity").lower()
        if encoding not in (b"identity", b"gzip", b"x-gzip", b"deflate"):
            raise TurnError("bad_reply", f"unsupported Content-Encoding: {excerpt(encoding)}")
        self.inflater = None if encoding == b"identity" else zlib.decompressobj(zlib.MAX_WBITS | 32)

    def feed(self, data: bytes, now_ns: int) -> None:
        if self.inflater:
            try:
                data = self.inflater.decompress(data, self._room + 1)
            except zlib.error as error:
                raise TurnError("bad_reply", f"cannot decompress: {error}") from None
        self._room -= len(data)
        if self._room < 0:
            raise TurnError("too_large", f"over max_reply_bytes, {self._limit:,}")
        if self._sink:
            self._sink(data, now_ns)
        else:
            self._parts.append(data)

    def finish(self, now_ns: int) -> Response:
        if self.inflater and self._room < self._limit and not self.inflater.eof:
            raise TurnError("bad_reply", "the compressed body ended early")
        return self.head, b"".join(self._parts), now_ns
