"""Builds the heads of HTTP requests. All that is constant is encoded once."""

import re
from collections.abc import Mapping
from functools import partial
from string import punctuation
from typing import Any, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from loadeval.core.conversation import Conversation
from loadeval.core.errors import InputError
from loadeval.core.template import Placeholders, as_text, fill
from loadeval.scenario.secrets import basic_credentials

CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}
# A value put into a URL or a header can never end its line or start another part.
_escape_for_url = partial(quote, safe="", errors="replace")
escape_for_header = partial(quote, safe=punctuation + " ", errors="replace")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Origin(NamedTuple):
    secure: bool
    host: str
    port: int
    authority: str  # This is the host and port as the URL writes them.


class Request:
    """A request's head. `wire` is its bytes, up to the value of Content-Length."""

    __slots__ = ("headers", "method", "origin", "path", "wire")

    def __init__(self, method: str, origin: Origin, path: str, headers: dict[str, str]) -> None:
        self.method, self.origin, self.path, self.headers = method, origin, path, headers
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        self.wire = f"{method} {path} HTTP/1.1\r\n{lines}Content-Length: ".encode()

    @property
    def url(self) -> str:
        return f"{'https' if self.origin.secure else 'http'}://{self.origin.authority}{self.path}"

    def with_headers(self, more: Mapping[str, str]) -> "Request":
        return Request(self.method, self.origin, self.path, _merged(self.headers, more))

    def with_query(self, query: str) -> "Request":
        path = self.path + ("&" if "?" in self.path else "?") + query
        return Request(self.method, self.origin, path, self.headers)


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
        self._headers = {}
        for name, value in _merged(usual, headers).items():
            value = value.strip()
            _check_header(name, value, place)
            self._headers[name] = placeholders.text(value, f"{place}: headers", escape_for_header)
        # With no placeholder anywhere, this one request serves every conversation.
        self.constant: Request | None = None
        if all(isinstance(part, str) for part in (self._path, *self._headers.values())):
            self.constant = self.request(Conversation("", 0, 0, ""))

    def request(self, conversation: Conversation) -> Request:
        if self.constant:
            return self.constant
        headers = {name: fill(value, conversation) for name, value in self._headers.items()}
        return Request(self._method, self.origin, fill(self._path, conversation), headers)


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


def _merged(headers: Mapping[str, str], more: Mapping[str, str]) -> dict[str, str]:
    replaced = {name.lower() for name in more}
    kept = {name: value for name, value in headers.items() if name.lower() not in replaced}
    return {**kept, **more}
