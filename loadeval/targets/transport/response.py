"""What a response's head says, for both clients and for WebSocket handshakes."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple

from loadeval.core.clock import Clock
from loadeval.core.errors import TurnError
from loadeval.targets.mapping import excerpt
from loadeval.targets.transport.charsets import UTF_8, Charset, as_utf8, charset_of

# A sink takes a stream's bytes as they come, with their perf_counter_ns. It may raise TurnError.
Sink = Callable[[bytes, int], None]
# A server that sends header fields without end must not fill the tester's memory.
MAX_HEAD_BYTES = 256 * 1024
# One stray `Retry-After` must not take a user out of the rest of a long run.
MAX_RETRY_AFTER_S = 3600.0
# These fields ask for a pause, each in its own number of seconds. The most exact comes first.
_RETRY_FIELDS = {b"retry-after-ms": 0.001, b"x-ms-retry-after-ms": 0.001, b"retry-after": 1.0}
_REDIRECTS = (301, 302, 303, 307, 308)
_KEEP_ALIVE_TIMEOUT = re.compile(rb'\btimeout\s*=\s*"?(\d{1,9}(?:\.\d+)?)', re.IGNORECASE)
_KEEP_ALIVE_MAX = re.compile(rb'\bmax\s*=\s*"?(\d{1,18})', re.IGNORECASE)
# These are a URL's login, and all that follows its path. A token may travel in either.
_SECRETS_IN_URL = re.compile(r"(?<=//)[^/?#]*@|[?#;].*")
# All users' replies carry the same few dates and types, so each text is parsed once.
_KNOWN_TEXTS = 256


class _Terms(NamedTuple):
    """What a head says of its body and its connection."""

    is_json: bool
    charset: Charset
    most_requests: int | None  # The connection may carry this many.
    needs_no_work: bool  # UTF-8 is passed on as it is, where a parser will check the bytes.


class Head:
    __slots__ = (
        *("charset", "cookies", "fields", "is_json", "is_plain_success", "length"),
        *("most_requests", "status"),
    )

    def __init__(
        self, status: int, fields: Iterable[tuple[bytes, bytes]], encoding: str | None = None
    ) -> None:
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
        self.is_json, self.charset, self.most_requests, needs_no_work = _read_terms(
            self.fields.get(b"content-type", b""), self.fields.get(b"keep-alive", b""), encoding
        )
        self.is_plain_success = needs_no_work and 200 <= status < 300 and not self.cookies

    @property
    def location(self) -> str:
        """Where it redirects to, if it does."""
        return self._text(b"location") if self.status in _REDIRECTS else ""

    def check_status(self, body: bytes, clock: Clock) -> None:
        if 200 <= self.status < 300:
            return
        with suppress(TurnError):  # The status says more than a fault in its page's charset would.
            body = as_utf8(body, self.charset, errors="replace")
        kind = "rate_limited" if self.status == 429 else f"http_{self.status}"
        detail = excerpt(body)
        if self.location:
            detail = f"redirected to {without_secrets(self.location)} {detail}".rstrip()
        raise TurnError(kind, detail, min(max(self._retry_after_s(clock), 0), MAX_RETRY_AFTER_S))

    def idle_limit_ns(self) -> int | None:
        """How long the server says that it keeps an idle connection open."""
        found = _KEEP_ALIVE_TIMEOUT.search(self.fields.get(b"keep-alive", b""))
        return int(float(found[1]) * 1e9) if found else None

    def seconds_until(self, clock: Clock, http_date: str) -> float | None:
        """The server's clock may differ from ours, so its own `Date` is taken for the present."""
        if (then_s := _epoch_s(http_date)) is None:
            return None
        return then_s - (_epoch_s(self._text(b"date")) or clock.wall_s())

    def _retry_after_s(self, clock: Clock) -> float:
        for name, unit_s in _RETRY_FIELDS.items():
            if (value := self._text(name)).replace(".", "", 1).isdecimal():
                return float(value) * unit_s
        return self.seconds_until(clock, self._text(b"retry-after")) or 0.0

    def _text(self, name: bytes) -> str:
        return self.fields.get(name, b"").decode(errors="replace").strip()


# A response is the head, the body (empty where a sink took it), and perf_counter_ns at its end.
# It is a plain tuple because one is made for every turn.
Response = tuple[Head, bytes, int]


def without_secrets(url: str) -> str:
    """An address that a server gave, fit to be shown."""
    return _SECRETS_IN_URL.sub("", url)


@lru_cache(_KNOWN_TEXTS)
def _read_terms(content_type: bytes, keep_alive: bytes, encoding: str | None) -> _Terms:
    is_json = content_type.startswith(b"application/json")
    charset = charset_of(content_type, encoding)
    found = _KEEP_ALIVE_MAX.search(keep_alive)
    has_parser = is_json or content_type.startswith(b"text/event-stream")
    needs_no_work = has_parser and charset.codec == UTF_8 and not found
    return _Terms(is_json, charset, int(found[1]) if found else None, needs_no_work)


@lru_cache(_KNOWN_TEXTS)
def _epoch_s(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
