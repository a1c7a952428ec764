"""What the scenario says about how to connect, for HTTP and WebSocket alike."""

import ssl

from loadeval.core.clock import NEVER
from loadeval.core.errors import InputError
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import NetworkTarget, Tls


class ConnectionSettings:
    def __init__(self, scenario: Scenario) -> None:
        target = scenario.target
        self.max_reply_bytes = target.max_reply_bytes
        # A target that is not on the network may still log in over HTTP, with these defaults.
        self.max_age_ns = NEVER
        self.proxy: str | None = None
        self.encoding: str | None = None
        self.use_aiohttp = False
        self._tls = Tls()
        if isinstance(target, NetworkTarget):
            if target.max_connection_age:
                self.max_age_ns = int(target.max_connection_age * 1e9)
            self.proxy, self.encoding = target.proxy, target.encoding
            self.use_aiohttp = bool(target.proxy) or target.client == "aiohttp"
            self._tls = target.tls
        self._path = scenario.path
        self._context: ssl.SSLContext | None = None

    def ssl_context(self) -> ssl.SSLContext:
        """It is made on first use, because reading the system's certificates takes a while."""
        if not self._context:
            self._context = self._new_ssl_context()
        return self._context

    def _new_ssl_context(self) -> ssl.SSLContext:
        tls, path = self._tls, self._path
        try:
            context = ssl.create_default_context(cafile=tls.ca and path(tls.ca))
            if tls.cert:
                # With no password given, OpenSSL would ask the terminal for an encrypted key's.
                key = tls.key and path(tls.key)
                context.load_cert_chain(path(tls.cert), key, password=lambda: "")
        except OSError as error:
            files = ", ".join(filter(None, (tls.ca, tls.cert, tls.key)))
            raise InputError(f"target.tls: cannot use {files}: {error.strerror}") from None
        if not tls.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context
