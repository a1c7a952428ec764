"""The slower HTTP client, on aiohttp, which can go through a proxy."""

import asyncio
from collections.abc import Callable
from time import perf_counter_ns
from typing import Any, cast

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from loadeval.targets.transport.addresses import address_of
from loadeval.targets.transport.aiohttp_session import (
    FAILURES,
    as_turn_error,
    connector_options,
    new_session,
)
from loadeval.targets.transport.body import BodyReader
from loadeval.targets.transport.client import Client, Server
from loadeval.targets.transport.request import Request
from loadeval.targets.transport.response import Response, Sink, head_of

_BYTES_AROUND_FIELD = len(": \r\n")


class AiohttpClient(Client):
    """It has a session to itself, so that no other user's request can take its connection."""

    def __init__(self, server: Server) -> None:
        super().__init__(server)
        self.request = self._request
        self._session: aiohttp.ClientSession | None = None
        self._transport: asyncio.Transport | None = None
        self._awaits_head = self._reads_body = False

    async def open_connection(self) -> None:
        """aiohttp cannot connect ahead of a request, so a first turn includes its connection."""
        if not self._session:
            settings = self.server.settings
            options = connector_options(settings, self.server.origin.secure, lambda: self.lookup)
            self._session = new_session(settings, _ReportingConnector(self._watch, **options))

    def abort_connection(self) -> None:
        if self._transport:
            self._transport.abort()
            self._transport = None

    async def close_session(self) -> None:
        self.close()
        if self._session:
            await self._session.close()

    async def _request(self, request: Request, body: bytes, sink: Sink | None) -> Response:
        assert self._session
        url = URL(request.url, encoded=True)
        self._awaits_head = True
        try:
            async with self._session.request(
                request.method, url, headers=request.headers, data=body, allow_redirects=False
            ) as response:
                self.server.meter.sent_bytes += len(request.wire) + len(body)
                self._reads_body = True
                return await self._read(response, sink)
        except BaseException as error:
            # aiohttp drops the connection now, which must not be taken for the server's doing.
            self.close()
            if isinstance(error, FAILURES):
                raise as_turn_error(error) from None
            raise
        finally:
            self._awaits_head = self._reads_body = False

    async def _read(self, response: aiohttp.ClientResponse, sink: Sink | None) -> Response:
        meter, fields = self.server.meter, response.raw_headers
        for name, value in fields:
            meter.received_bytes += len(name) + len(value) + _BYTES_AROUND_FIELD
        self.latest_head = head = head_of(response.status, fields, self.server.settings.encoding)
        body = BodyReader(head, self.server.settings.max_reply_bytes, sink)
        async for data in response.content.iter_any():
            meter.received_bytes += len(data)
            body.feed(data, perf_counter_ns())
        self.idle_since_ns = perf_counter_ns()
        if self._transport and self._transport.is_closing():
            self.note_closed()  # Otherwise aiohttp would reconnect by itself, to any address.
        return body.finish(self.idle_since_ns)

    def _watch(self, transport: asyncio.Transport) -> None:
        if transport is not self._transport:
            self._transport = transport
            transport.set_protocol(_CloseWatcher(transport, self._connection_lost))
            self.note_opened(address_of(transport))

    def _connection_lost(self, transport: asyncio.Transport) -> None:
        if transport is not self._transport:  # The tester has already given this one up.
            return
        self._transport = None
        if self._reads_body:
            self.note_closed()
        else:
            self.note_closed_between_replies(lost_request=self._awaits_head)


class _ReportingConnector(aiohttp.TCPConnector):
    """Tells which connection each request is about to go on."""

    def __init__(self, report: Callable[[asyncio.Transport], None], **options: Any) -> None:
        super().__init__(**options)
        self._report_transport = report

    async def connect(self, *args: Any, **keywords: Any) -> Connection:
        connection = await super().connect(*args, **keywords)
        # Bytes that came while a connection lay idle must not become the next reply.
        if connection.protocol and connection.protocol.should_close:
            connection.close()
            connection = await super().connect(*args, **keywords)
        if connection.transport:
            self._report_transport(connection.transport)
        return connection


class _CloseWatcher(asyncio.Protocol):
    """Stands before aiohttp's own protocol, which tells nobody when an idle connection closes."""

    def __init__(
        self, transport: asyncio.Transport, on_close: Callable[[asyncio.Transport], None]
    ) -> None:
        self._transport, self._on_close = transport, on_close
        self._inner = cast(asyncio.Protocol, transport.get_protocol())

    def data_received(self, data: bytes) -> None:
        self._inner.data_received(data)

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._on_close(self._transport)
        self._inner.connection_lost(error)
