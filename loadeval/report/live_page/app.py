"""Answers requests for the live page, and passes all others to the metrics."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from ipaddress import ip_address
from threading import BoundedSemaphore
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from loadeval.core.addresses import Address
from loadeval.report.live_page.access import VARIABLE, Access
from loadeval.report.live_page.maker import PageMaker

_PATHS = ("/", "/report", "/report.html")
_MOST_WAITING = 32  # Each request that waits for the page holds a thread.
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("Referrer-Policy", "no-referrer"),  # The page links to traces, and its address has the token.
    ("X-Content-Type-Options", "nosniff"),
    ("Content-Security-Policy", "frame-ancestors 'none'"),  # The page itself has the rest.
    ("Cross-Origin-Resource-Policy", "same-origin"),
]
_EXTRA_HEADERS = {
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", "Bearer")],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "GET, HEAD")],
    HTTPStatus.SERVICE_UNAVAILABLE: [("Retry-After", "5")],
}
_NEEDS_TOKEN = "This page needs its token. Use the address that the run gave at its start."
_NEEDS_LOOPBACK = f"Open this page directly, as localhost or 127.0.0.1, or run with {VARIABLE} set."
_NO_LOAD = "The load has not begun, or has ended. An ended run has report.html in its folder."


class LivePage:
    def __init__(self, metrics: WSGIApplication, address: str, port: int, token: str) -> None:
        """`address` is the one that the server is bound to, and `token` may be empty."""
        self._metrics, self._access = metrics, Access(address, token)
        self._maker: PageMaker | None = None
        self._waiting = BoundedSemaphore(_MOST_WAITING)
        host = socket.gethostname() if ip_address(address).is_unspecified else address
        self.url = f"http://{Address(host, port)}/{self._access.query}"

    @contextmanager
    def made_by(self, maker: PageMaker) -> Iterator[None]:
        with closing(maker):
            self._maker = maker
            try:
                yield
            finally:
                self._maker = None

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] not in _PATHS:
            return self._metrics(request, respond)
        status, answer = self._answer(request)
        is_page = isinstance(answer, bytes)
        body = answer if isinstance(answer, bytes) else f"{answer}\n".encode()
        kind = ("Content-Type", f"text/{'html' if is_page else 'plain'}; charset=utf-8")
        headers = [kind, ("Content-Length", str(len(body))), *_EXTRA_HEADERS.get(status, ())]
        respond(f"{status.value} {status.phrase}", headers + _HEADERS)
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

    def _answer(self, request: WSGIEnvironment) -> tuple[HTTPStatus, bytes | str]:
        """The page, or a sentence that says why not."""
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, "Use GET."
        if not self._access.allows(request):
            if self._access.query:
                return HTTPStatus.UNAUTHORIZED, _NEEDS_TOKEN
            return HTTPStatus.FORBIDDEN, _NEEDS_LOOPBACK
        if not self._waiting.acquire(blocking=False):
            return HTTPStatus.SERVICE_UNAVAILABLE, "The page is being made. Try again in a moment."
        try:
            page = maker.page() if (maker := self._maker) else None
        finally:
            self._waiting.release()
        if page:
            return HTTPStatus.OK, page
        if not self._maker:
            return HTTPStatus.SERVICE_UNAVAILABLE, _NO_LOAD
        return HTTPStatus.INTERNAL_SERVER_ERROR, "The page could not be made. See loadeval.log."
