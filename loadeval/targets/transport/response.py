"""What both clients do with a response's head and bytes."""

import re
import time
import zlib
from collections.abc import Callable, Iterable
from email.utils import parsedate_to_datetime

from loadeval.core.errors import TurnError
from loadeval.targets.mapping import excerpt
from loadeval.targets.transport.errors import too_large

# A sink takes a stream's bytes as they come, with their perf_counter_ns. It may raise TurnError.
Sink = Callable[[bytes, int], None]
# A server that sends header fields without end must not fill the tester's memory.
MAX_HEAD_BYTES = 256 * 1024
# One stray `Retry-After` must not take a user out of the rest of a long run.
MAX_RETRY_AFTER_S = 3600.0
_KEEP_ALIVE_TIMEOUT = re.compile(rb'\btimeout\s*=\s*"?(\d{1,9}(?:\.\d+)?)', re.IGNORECASE)
# With this window size, zlib tells gzip from deflate by the first bytes.
_GZIP_OR_DEFLATE = zlib.MAX_WBITS | 32


class Head:
    __slots__ = ("cookies", "fields", "is_plain_success", "length", "status")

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
        self.length = -1  # The fast client sets this to the body's length, to use the head again.
        self.is_plain_success = 200 <= status < 300 and not self.cookies

    def check_status(self, body: bytes) -> None:
        if self.status == 429:
            raise TurnError("rate_limited", excerpt(body), self._retry_after())
        if not 200 <= self.status < 300:
            raise TurnError(f"http_{self.status}", excerpt(body), self._retry_after())

    def idle_limit_ns(self) -> int | None:
        """How long the server says that it keeps an idle connection open."""
        found = _KEEP_ALIVE_TIMEOUT.search(self.fields.get(b"keep-alive", b""))
        return int(float(found[1]) * 1e9) if found else None

    def _retry_after(self) -> float:
        value = self.fields.get(b"retry-after", b"0").decode("latin-1").strip()
        is_number = value.replace(".", "", 1).isdecimal()
        seconds = float(value) if is_number else seconds_until(value)
        return min(max(seconds or 0.0, 0.0), MAX_RETRY_AFTER_S)


# A response is the head, the body (empty where a sink took it), and perf_counter_ns at its end.
# It is a plain tuple because one is made for every turn.
Response = tuple[Head, bytes, int]


def seconds_until(http_date: str) -> float | None:
    try:
        return parsedate_to_datetime(http_date).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None


class BodyReader:
    """Inflates a body, caps its size, and keeps it or passes it to a sink."""

    def __init__(self, head: Head, limit: int, sink: Sink | None) -> None:
        self.head = head
        self._limit = self._room = limit
        self._parts: list[bytes] = []
        # A server that was asked to stream may still answer in one piece, as with an error.
        is_whole = head.fields.get(b"content-type", b"").startswith(b"application/json")
        self._sink = None if is_whole or not 200 <= head.status < 300 else sink
        encoding = head.fields.get(b"content-encoding", b"identity").lower()
        if encoding not in (b"identity", b"gzip", b"x-gzip", b"deflate"):
            raise TurnError("bad_reply", f"unsupported Content-Encoding: {excerpt(encoding)}")
        self.inflater = None if encoding == b"identity" else zlib.decompressobj(_GZIP_OR_DEFLATE)

    def feed(self, data: bytes, now_ns: int) -> None:
        if self.inflater:
            try:
                data = self.inflater.decompress(data, self._room + 1)
            except zlib.error as error:
                raise TurnError("bad_reply", f"cannot decompress: {error}") from None
        self._room -= len(data)
        if self._room < 0:
            raise too_large(self._limit)
        if self._sink:
            self._sink(data, now_ns)
        else:
            self._parts.append(data)

    def finish(self, now_ns: int) -> Response:
        if self.inflater and self._room < self._limit and not self.inflater.eof:
            raise TurnError("bad_reply", "the compressed body ended early")
        return self.head, b"".join(self._parts), now_ns
