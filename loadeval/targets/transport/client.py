"""What the two clients share: their interface, their settings and their error kinds."""

import errno
import socket
import ssl
from collections.abc import Awaitable
from typing import Protocol

from loadeval.core.clock import NEVER
from loadeval.core.errors import TESTER_LIMIT, InputError, TurnError
from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import NetworkTarget, Tls
from loadeval.targets.transport.request import Request
from loadeval.targets.transport.response import Response, Sink

_OUR_LIMITS = (errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS, errno.ENOMEM)


class Client(Protocol):
    """One user's connection to one origin. It turns a request into a response, once."""

    ready_until_ns: int  # after this moment, call `connect` before the next request

    async def connect(self) -> None: ...

    def request(self, request: Request, body: bytes, sink: Sink | None) -> Awaitable[Response]: ...

    def close(self) -> None: ...


class Settings:
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        target = scenario.target
        network = target if isinstance(target, NetworkTarget) else None
        age = network and network.max_connection_age
        self.meter = meter
        self.max_reply_bytes = target.max_reply_bytes
        self.max_age_ns = int(age * 1e9) if age else NEVER
        self.proxy = network.proxy if network else None
        self.use_aiohttp = bool(network and (network.proxy or network.client == "aiohttp"))
        self._scenario = scenario
        self._tls = network.tls if network else Tls()
        self._context: ssl.SSLContext | None = None

    def ssl_context(self) -> ssl.SSLContext:
        """Made on first use: reading the system's certificates takes a while."""
        if not self._context:
            tls, path = self._tls, self._scenario.path
            try:
                context = ssl.create_default_context(cafile=tls.ca and path(tls.ca))
                if tls.cert:
                    context.load_cert_chain(path(tls.cert), tls.key and path(tls.key), lambda: "")
            except OSError as error:
                files = ", ".join(filter(None, (tls.ca, tls.cert, tls.key)))
                raise InputError(f"target.tls: cannot use {files}: {error.strerror}") from None
            if not tls.verify:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            self._context = context
        return self._context


def connect_error(error: BaseException) -> TurnError:
    """The kind of a failure to connect."""
    if isinstance(error, ssl.SSLError):
        return TurnError("tls", str(error))
    if getattr(error, "errno", None) in _OUR_LIMITS:
        return TurnError(TESTER_LIMIT, str(error))
    if isinstance(error, socket.gaierror | UnicodeError):
        return TurnError("dns", str(error))
    # A name with several addresses fails with one error that lists them all.
    refused = isinstance(error, ConnectionRefusedError) or f"{errno.ECONNREFUSED}]" in str(error)
    return TurnError("refused" if refused else "connect", str(error) or type(error).__name__)
