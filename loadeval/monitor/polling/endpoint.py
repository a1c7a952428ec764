"""Gets a page from a watch's URL, within limits and with its credentials kept out of errors."""

import urllib.request
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse
from time import monotonic
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlencode, urlsplit

from loadeval.core.errors import InputError
from loadeval.monitor.command import cause_of
from loadeval.monitor.polling.polled_source import MAX_BYTES, TIMEOUT_S
from loadeval.scenario.secrets import basic_credentials

_CHUNK_BYTES = 2**16


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str], accept: str) -> None:
        parts = urlsplit(url)
        login, _, self.address = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=self.address, fragment="").geturl()
        self._headers = {"Accept": accept}
        if login:
            user, _, password = map(unquote, login.partition(":"))
            self._headers["Authorization"] = f"Basic {basic_credentials(user, password)}"
        self._headers |= headers

    def get(self, **query: str) -> bytes:
        """The body, or enough of it to pass MAX_BYTES. Raises InputError with the cause alone."""
        try:
            return self._get(f"{self._url}?{urlencode(query)}" if query else self._url)
        except HTTPError as error:
            error.close()
            raise InputError(f"HTTP {error.code}") from None
        except URLError as error:
            raise InputError(cause_of(error.reason)) from None
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(cause_of(error)) from None

    def _get(self, url: str) -> bytes:
        request = urllib.request.Request(url)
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
