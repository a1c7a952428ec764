"""A Prometheus metrics page as a source."""

import urllib.request
from base64 import b64encode
from http.client import HTTPException, HTTPResponse
from time import monotonic
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.messages.phrase import phrase
from loadeval.monitor.page_source import MAX_BYTES, TIMEOUT_S, PageSource, cause_of
from loadeval.scenario.watch import Watch

_CHUNK_BYTES = 2**16


class MetricsSource(PageSource):
    def __init__(self, watch: Watch, clock: Clock) -> None:
        url = urlsplit(watch.url or "")
        login, _, address = url.netloc.rpartition("@")
        self._url = url._replace(netloc=address).geturl()
        self._headers = {"Accept": "text/plain"}
        if login:
            self._headers["Authorization"] = f"Basic {b64encode(unquote(login).encode()).decode()}"
        self._headers |= watch.headers
        super().__init__(watch, phrase("watched.metrics", address=address), clock)

    def fetch(self) -> bytes:
        try:
            return self._get()
        except HTTPError as error:
            error.close()
            raise InputError(f"HTTP {error.code}") from None
        except URLError as error:
            raise InputError(cause_of(error.reason)) from None
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(cause_of(error)) from None

    def _get(self) -> bytes:
        request = urllib.request.Request(self._url)
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)  # Credentials must follow no redirect.
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        # The socket's timeout is in real time, so this deadline is too, whatever the run's clock.
        deadline_s = monotonic() + TIMEOUT_S
        with without_proxy.open(request, timeout=TIMEOUT_S) as response:
            return _read_body(response, deadline_s)


def _read_body(response: HTTPResponse, deadline_s: float) -> bytes:
    body = bytearray()
    while len(body) <= MAX_BYTES and (chunk := response.read1(_CHUNK_BYTES)):
        body += chunk
        if monotonic() > deadline_s:  # A page that trickles in never trips the socket's timeout.
            raise TimeoutError
    # A page that was cut in the middle of a number would give a wrong one.
    if response.length and len(body) <= MAX_BYTES:
        raise InputError("the reply was cut short")
    return bytes(body)
