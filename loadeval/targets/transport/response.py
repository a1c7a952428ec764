"""What a response's head says, for both clients and for WebSocket handshakes."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import lru_cache

from msgspec import Struct

from loadeval.core.clock import Clock
from loadeval.core.conversation import excerpt
from loadeval.core.errors import TurnError
from loadeval.messages.phrase import Text, phrase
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
# Only these fields matter to every turn, so a head is searched for them and not split into fields.
_find_terms = re.compile(
    rb"\n((?i:content-(?:type|encoding)|keep-alive):[^\r]*+|(?i:set-cookie:))"
).findall
_find_cookies = re.compile(rb"\n(?i:set-cookie):([^\r]*+)").findall
_STATUS = slice(len("HTTP/1.1 "), len("HTTP/1.1 200"))


class Terms(Struct, gc=False):
    """What a head says of its body and its connection. Most of a server's heads say the same."""

    status: int
    is_json: bool
    charset: Charset
    compression: bytes  # This is the Content-Encoding, and is empty for none.
    most_requests: int | None  # The connection may carry this many.
    idle_limit_ns: int | None  # The server says that it keeps an idle connection open this long.
    sets_cookies: bool
    # Its body is passed on as it is: a success in UTF-8, whose bytes a parser will check.
    is_plain_success: bool


class Head(Struct, gc=False):
    raw: bytes  # These are the status line and the fields, with no blank line after them.
    terms: Terms
    length: int = -1  # The fast client sets this to the body's length, to use the head again.

    @property
    def status(self) -> int:
        return self.terms.status

    @property
    def charset(self) -> Charset:
        return self.terms.charset

    @property
    def fields(self) -> dict[bytes, bytes]:
        """They are by their names in lower case."""
        return _by_name(self.raw.split(b"\r\n")[1:])

    @property
    def cookies(self) -> list[bytes]:
        return _find_cookies(self.raw)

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
        detail: Text = excerpt(body)
        if self.location:
            place_and_page = f"{without_secrets(self.location)} {detail}".rstrip()
            detail = phrase("error.redirect", url=place_and_page)
        raise TurnError(kind, detail, min(max(self._retry_after_s(clock), 0), MAX_RETRY_AFTER_S))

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
        found = re.findall(rb"\n(?i:%b):([^\r]*)" % name, self.raw)
        return str(found[-1].decode(errors="replace")).strip() if found else ""


# A response is the head, the body (empty where a sink took it), and perf_counter_ns at its end.
# It is a plain tuple because one is made for every turn.
Response = tuple[Head, bytes, int]


def read_head(raw: bytes, encoding: str | None = None) -> Head:
    """A parser must have found `raw` valid. `encoding` is the scenario's."""
    return Head(raw, _read_terms(raw[_STATUS], encoding, *_find_terms(raw)))


def head_of(
    status: int, fields: Iterable[tuple[bytes, bytes]], encoding: str | None = None
) -> Head:
    """The same, for a head that aiohttp has split already."""
    return read_head(b"\r\n".join([b"HTTP/1.1 %03d" % status, *map(b": ".join, fields)]), encoding)


def without_secrets(url: str) -> str:
    """An address that a server gave, fit to be shown."""
    return _SECRETS_IN_URL.sub("", url)


def _by_name(lines: Iterable[bytes]) -> dict[bytes, bytes]:
    pairs = (line.partition(b":") for line in lines)
    return {name.lower(): value.strip() for name, _, value in pairs}


@lru_cache(_KNOWN_TEXTS)
def _read_terms(status: bytes, encoding: str | None, *lines: bytes) -> Terms:
    fields = _by_name(lines)
    content_type, keep_alive = fields.get(b"content-type", b""), fields.get(b"keep-alive", b"")
    compression = fields.get(b"content-encoding", b"").lower()
    is_json = content_type.startswith(b"application/json")
    has_parser = is_json or content_type.startswith(b"text/event-stream")
    charset = charset_of(content_type, encoding)
    most, timeout = _KEEP_ALIVE_MAX.search(keep_alive), _KEEP_ALIVE_TIMEOUT.search(keep_alive)
    return Terms(
        status=int(status),
        is_json=is_json,
        charset=charset,
        compression=b"" if compression == b"identity" else compression,
        most_requests=int(most[1]) if most else None,
        idle_limit_ns=int(float(timeout[1]) * 1e9) if timeout else None,
        sets_cookies=b"set-cookie" in fields,
        is_plain_success=has_parser and charset.codec == UTF_8 and status.startswith(b"2"),
    )


@lru_cache(_KNOWN_TEXTS)
def _epoch_s(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
