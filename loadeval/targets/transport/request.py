"""Builds the heads of HTTP requests. All that is constant is encoded once."""

import re
from collections.abc import Mapping
from functools import partial
from string import punctuation
from typing import Any, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from msgspec import Struct

from loadeval.core.conversation import Conversation
from loadeval.core.errors import InputError
from loadeval.core.template import Placeholders, as_text
from loadeval.scenario.secrets import basic_credentials

CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}
# A value put into a URL can never start another part of it.
_escape_for_url = partial(quote, safe="", errors="replace")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Origin(NamedTuple):
    secure: bool
    host: str
    port: int
    authority: str  # This is the host and port as the URL writes them.


class Request(Struct, gc=False):
    """A request's head. It is kept as the bytes to send, since most turns need nothing else."""

    method: str
    origin: Origin
    path: str
    wire: bytes  # This is the request line and the headers, without Content-Length.
    has_cookie: bool

    @property
    def url(self) -> str:
        return f"{'https' if self.origin.secure else 'http'}://{self.origin.authority}{self.path}"

    @property
    def headers(self) -> dict[str, str]:
        return dict(line.split(": ", 1) for line in self.wire.decode().split("\r\n")[1:-1])

    def with_headers(self, more: Mapping[str, str]) -> "Request":
        return request_of(self.method, self.origin, self.path, _merged(self.headers, more))

    def with_query(self, query: str) -> "Request":
        path = self.path + ("&" if "?" in self.path else "?") + query
        return request_of(self.method, self.origin, path, self.headers)

    def with_cookies(self, pairs: str) -> "Request":
        """They follow any that the scenario gives."""
        if self.has_cookie:
            given = [value for name, value in self.headers.items() if name.lower() == "cookie"]
            return self.with_headers({"Cookie": "; ".join([*given, pairs])})
        wire = self.wire + f"Cookie: {pairs}\r\n".encode()
        return Request(self.method, self.origin, self.path, wire, True)


def request_of(method: str, origin: Origin, path: str, headers: Mapping[str, str]) -> Request:
    wire = f"{method} {path} HTTP/1.1\r\n{_lines(headers)}".encode()
    return Request(method, origin, path, wire, _has_cookie(headers))


class Endpoint:
    """A method, URL and headers that may hold placeholders."""

    def __init__(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        placeholders: Placeholders,
        place: str,
        content_type: str | None = CONTENT_TYPES["json"],
    ) -> None:
        parts = urlsplit(url)
        self.origin = origin_of(parts)
        self._method = method.upper()
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._path = placeholders.text(_escape_path(path), f"{place}: url", _escape_for_url)

        usual = usual_headers(self.origin)
        if content_type:
            usual["Content-Type"] = content_type
        if parts.username or parts.password:
            login = unquote(parts.username or ""), unquote(parts.password or "")
            usual["Authorization"] = f"Basic {basic_credentials(*login)}"
        headers = {name: value.strip() for name, value in _merged(usual, headers).items()}
        for name, value in headers.items():
            _check_header(name, value, place)
        self._lines = placeholders.text(_lines(headers), f"{place}: headers", escape_for_header)
        self._has_cookie = _has_cookie(headers)
        # With no placeholder anywhere, this one request serves every conversation.
        self.constant: Request | None = None
        if isinstance(self._path, str) and isinstance(self._lines, str):
            self.constant = self.request(Conversation("", 0, 0, ""))

    def request(self, conversation: Conversation) -> Request:
        if self.constant:
            return self.constant
        path = self._path if isinstance(self._path, str) else self._path(conversation)
        lines = self._lines if isinstance(self._lines, str) else self._lines(conversation)
        wire = f"{self._method} {path} HTTP/1.1\r\n{lines}".encode()
        return Request(self._method, self.origin, path, wire, self._has_cookie)


def escape_for_header(value: str) -> str:
    """A value put into a header can never end its line. A user's hook may give it as bytes."""
    if type(value) is str and value.isascii() and value.isprintable():
        return value
    return quote(value, safe=punctuation + " ", errors="replace")


def origin_of(url: SplitResult) -> Origin:
    secure = url.scheme in ("https", "wss")
    port = url.port or (443 if secure else 80)
    return Origin(secure, url.hostname or "", port, authority=url.netloc.rpartition("@")[2])


def usual_headers(origin: Origin) -> dict[str, str]:
    return {"Host": origin.authority, "User-Agent": "loadeval"}


def form_encoded(document: Any) -> str:
    """A list becomes a repeated field; any other value that is not text is sent as JSON."""
    if not isinstance(document, dict):
        raise InputError("a form's `request` must be keys and values")
    fields = []
    for key, value in document.items():
        items = value if isinstance(value, list | tuple) else [value]
        fields += [(key, as_text(item)) for item in items]
    return urlencode(fields)


def _escape_path(path: str) -> str:
    """Escapes the text between placeholders, and leaves their names as they are."""
    pieces = re.split(r"(\{[^{}]+\})", path)
    pieces[::2] = [quote(piece, safe=punctuation) for piece in pieces[::2]]
    return "".join(pieces)


def _check_header(name: str, value: str, place: str) -> None:
    if not _HEADER_NAME.fullmatch(name):
        raise InputError(f"{place}: '{name}' cannot be the name of a header")
    if name.lower() in ("content-length", "transfer-encoding"):
        raise InputError(f"{place}: the header {name} is set for each request; remove it")
    if re.search(r"[\0\r\n]", value):
        raise InputError(f"{place}: the header {name} has a line break in it")


def _lines(headers: Mapping[str, str]) -> str:
    return "".join([f"{name}: {value}\r\n" for name, value in headers.items()])


def _has_cookie(headers: Mapping[str, str]) -> bool:
    return "cookie" in map(str.lower, headers)


def _merged(headers: Mapping[str, str], more: Mapping[str, str]) -> dict[str, str]:
    replaced = {name.lower() for name in more}
    kept = {name: value for name, value in headers.items() if name.lower() not in replaced}
    return {**kept, **more}
