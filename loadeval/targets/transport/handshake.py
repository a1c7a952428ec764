"""Opens a connection and upgrades it to a WebSocket, through a proxy if there is one."""

import asyncio
import os
import re
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha1
from typing import Any
from urllib.parse import unquote, urlsplit

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from loadeval.core.addresses import Address
from loadeval.core.clock import Clock
from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.scenario.secrets import basic_credentials
from loadeval.targets.transport.addresses import Lookup
from loadeval.targets.transport.errors import connect_error
from loadeval.targets.transport.request import Request, origin_of, request_of, usual_headers
from loadeval.targets.transport.response import MAX_HEAD_BYTES, Head, head_of
from loadeval.targets.transport.settings import ConnectionSettings

_SWITCHING_PROTOCOLS = 101
_UPGRADE_FIELDS = (
    b"Upgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %b\r\n"
)
# Headers that were copied from a browser may hold these too, and none may be sent twice.
_GIVEN_UPGRADE_FIELDS = re.compile(
    rb"\n(?i:upgrade|connection|sec-websocket-version|sec-websocket-key):[^\r]*\r"
)
# By RFC 6455, the key has 16 bytes, and the server answers with a digest of it and this text.
_KEY_BYTES, _KEY_SUFFIX = 16, b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
# This much of the page that refuses a handshake is enough to show why.
_REFUSAL_BYTES = 4096


class Handshake(asyncio.Protocol):
    """A connection's protocol until `hand_over`. The `on_` methods are httptools' callbacks."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self._answered: asyncio.Future[None] | None = None
        self._parser: HttpResponseParser | None = None
        self._after_upgrade: bytes | None = None  # A server may send frames with its response.
        self._is_lost = False

    @property
    def head(self) -> Head:
        return head_of(self._status, self._fields)

    @property
    def sets_cookies(self) -> bool:
        return b"set-cookie" in dict(self._fields)

    async def open(
        self,
        request: Request,
        protocols: Sequence[str],
        lookup: Lookup,
        settings: ConnectionSettings,
        clock: Clock,
    ) -> None:
        """Sends the request once and follows no redirect, which could take the load elsewhere."""
        key = b64encode(os.urandom(_KEY_BYTES))
        if protocols:
            request = request.with_headers({"Sec-WebSocket-Protocol": ",".join(protocols)})
        first_hop = origin_of(urlsplit(settings.proxy)) if settings.proxy else request.origin
        tls = settings.ssl_context() if first_hop.secure else None
        await lookup.connect(lambda: self, first_hop.host, first_hop.port, tls)
        try:
            if settings.proxy:
                request = await self._through_proxy(request, settings)
            await self._ask(_GIVEN_UPGRADE_FIELDS.sub(b"", request.wire) + _UPGRADE_FIELDS % key)
            self._check_upgrade(key, clock)
        except BaseException:
            self.transport.abort()
            raise

    def hand_over(self, protocol: asyncio.Protocol) -> None:
        """What has come already is passed on only once the caller has had time to expect it."""
        if self._after_upgrade or self._is_lost:
            asyncio.get_running_loop().call_soon(self._pass_on, protocol)
        else:
            self.transport.set_protocol(protocol)

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        if self._after_upgrade is not None:
            self._after_upgrade += data
        elif self._parser:
            try:
                self._parser.feed_data(data)
            except HttpParserUpgrade as upgrade:
                self._after_upgrade = data[upgrade.args[0] :]
            except HttpParserError as error:
                self._settle(TurnError("protocol", phrase("error.not_http", detail=str(error))))
            self._room -= len(data)
            if self._room < 0:
                self._settle(TurnError("protocol", phrase("error.large_head", size=MAX_HEAD_BYTES)))

    def connection_lost(self, error: Exception | None) -> None:
        self._is_lost = True
        if self._parser:
            self._settle(None if self._status else TurnError("closed", phrase("error.closed")))

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        if not self._parser:
            return
        status = self._parser.get_status_code()
        if status < 200 and status != _SWITCHING_PROTOCOLS:
            self._fields.clear()  # It is an interim head, such as `103 Early Hints`.
            return
        self._status = status
        if status < 300:  # Only a refusal has a body worth waiting for.
            self._settle(None)

    def on_body(self, body: bytes) -> None:
        self._refusal += body
        self._settle(None)

    def on_message_complete(self) -> None:
        if self._status:
            self._settle(None)

    def _ask(self, head: bytes) -> asyncio.Future[None]:
        if self._is_lost or self.transport.is_closing():
            raise TurnError("closed", phrase("error.closed_opening"))
        self._fields: list[tuple[bytes, bytes]] = []
        self._status, self._refusal, self._room = 0, b"", MAX_HEAD_BYTES
        self._parser = HttpResponseParser(self)
        self._answered = asyncio.get_running_loop().create_future()
        self.transport.write(head + b"\r\n")
        return self._answered

    def _settle(self, error: TurnError | None) -> None:
        self._parser = None  # It refers back to this object, which would wait for the collector.
        if self._answered and not self._answered.done():
            if error:
                self._answered.set_exception(error)
            else:
                self._answered.set_result(None)

    def _check_upgrade(self, key: bytes, clock: Clock) -> None:
        if self._status != _SWITCHING_PROTOCOLS:
            self.head.check_status(self._refusal[:_REFUSAL_BYTES], clock)
            raise TurnError("protocol", phrase("error.not_websocket", status=self._status))
        fields = dict(self._fields)
        upgrade, accept = fields.get(b"upgrade", b""), fields.get(b"sec-websocket-accept", b"")
        if self._after_upgrade is None or upgrade.strip().lower() != b"websocket":
            raise TurnError("protocol", phrase("error.not_websocket", status=self._status))
        if accept.strip() != b64encode(sha1(key + _KEY_SUFFIX).digest()):
            raise TurnError("protocol", phrase("error.not_http", detail="Sec-WebSocket-Accept"))

    async def _through_proxy(self, request: Request, settings: ConnectionSettings) -> Request:
        """Returns the request to send. A proxy passes on a plain one, and tunnels one over TLS."""
        proxy, origin, login = urlsplit(settings.proxy or ""), request.origin, {}
        if proxy.username or proxy.password:
            credentials = unquote(proxy.username or ""), unquote(proxy.password or "")
            login["Proxy-Authorization"] = f"Basic {basic_credentials(*credentials)}"
        if not origin.secure:
            return request_of(request.method, origin, request.url, request.headers | login)
        far_end = str(Address(origin.host, origin.port))
        tunnel = request_of("CONNECT", origin, far_end, usual_headers(origin) | login)
        await self._ask(tunnel.wire)
        if self._status != 200:
            raise TurnError("connect", phrase("error.proxy", status=self._status))
        import aiofastnet  # The event loop could not start TLS inside a proxy's own TLS.

        loop, tls = asyncio.get_running_loop(), settings.ssl_context()
        try:
            self.transport = await aiofastnet.start_tls(
                loop, self.transport, self, tls, server_hostname=origin.host
            )
        except OSError as error:
            raise connect_error(error) from None
        return request

    def _pass_on(self, protocol: asyncio.Protocol) -> None:
        if not self._is_lost:
            self.transport.set_protocol(protocol)
        protocol.data_received(self._after_upgrade or b"")
        if self._is_lost:
            protocol.connection_lost(None)
