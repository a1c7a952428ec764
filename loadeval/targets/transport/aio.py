"""The aiohttp client, for proxies, with its defaults that distort a test turned off."""

import asyncio
from time import perf_counter_ns
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from loadeval.core.clock import NEVER
from loadeval.core.errors import TurnError
from loadeval.targets.transport.client import Settings, connect_error
from loadeval.targets.transport.connection import MAX_HEAD_BYTES
from loadeval.targets.transport.request import Origin, Request
from loadeval.targets.transport.response import Head, Receiver, Response, Sink

_closing: set[asyncio.Task[None]] = set()


class _Connector(aiohttp.TCPConnector):
    async def connect(self, *args: Any, **keywords: Any) -> Connection:
        """Bytes that came while a connection lay idle must not become the next reply."""
        connection = await super().connect(*args, **keywords)
        if connection.protocol and connection.protocol.should_close:
            connection.close()
            return await super().connect(*args, **keywords)
        return connection


def new_session(settings: Settings, secure: bool, **options: Any) -> aiohttp.ClientSession:
    connector = _Connector(
        limit=0,
        use_dns_cache=False,
        keepalive_timeout=86400,
        ssl=settings.ssl_context() if secure else True,
    )
    session = aiohttp.ClientSession(
        connector=connector,
        proxy=settings.proxy,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
        max_line_size=MAX_HEAD_BYTES,
        max_field_size=MAX_HEAD_BYTES,
        **options,
    )
    # It would silently send a GET or PUT again, and has no public switch for that.
    session._retry_connection = False
    return session


def close_soon(session: aiohttp.ClientSession) -> None:
    task = asyncio.create_task(session.close())
    _closing.add(task)
    task.add_done_callback(_closing.discard)


def aiohttp_error(error: Exception) -> TurnError:
    if isinstance(error, aiohttp.ClientSSLError):
        return TurnError("tls", str(error.__cause__))
    if isinstance(error, aiohttp.ClientConnectorError):
        return connect_error(error.os_error)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return TurnError("connect", f"the proxy answered HTTP {error.status}")
    if isinstance(error, aiohttp.ClientResponseError):
        return TurnError("protocol", f"not valid HTTP: {error.message}")
    return TurnError("closed", type(error).__name__)


class AioClient:
    def __init__(self, origin: Origin, settings: Settings) -> None:
        self._origin, self._settings = origin, settings
        self._session: aiohttp.ClientSession | None = None
        self.ready_until_ns = 0

    async def connect(self) -> None:
        """aiohttp cannot connect ahead of a request, so a first turn includes its connection."""
        self.close()
        self._session = new_session(self._settings, self._origin.secure)
        self.ready_until_ns = min(perf_counter_ns() + self._settings.max_age_ns, NEVER)

    async def request(self, request: Request, body: bytes, sink: Sink | None) -> Response:
        assert self._session
        meter = self._settings.meter
        url = URL(request.url, encoded=True)
        try:
            async with self._session.request(
                request.method, url, headers=request.headers, data=body, allow_redirects=False
            ) as response:
                meter.sent_bytes += len(request.wire) + len(body)
                meter.received_bytes += sum(len(k) + len(v) + 4 for k, v in response.raw_headers)
                head = Head(response.status, response.raw_headers)
                receiver = Receiver(head, self._settings.max_reply_bytes, sink)
                async for data in response.content.iter_any():
                    meter.received_bytes += len(data)
                    receiver.feed(data, perf_counter_ns())
                return receiver.finish(perf_counter_ns())
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise aiohttp_error(error) from None

    def close(self) -> None:
        if self._session:
            close_soon(self._session)
        self._session, self.ready_until_ns = None, 0
