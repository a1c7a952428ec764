"""WebSocket connections, on aiohttp. They carry frames, and know nothing of turns."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from time import perf_counter_ns
from typing import Any, Protocol

import aiohttp
from aiohttp import WSCloseCode, WSMsgType
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from loadeval.core.conversation import Conversation
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.messages.phrase import phrase
from loadeval.targets.transport.addresses import Lookup, address_of
from loadeval.targets.transport.aiohttp_session import (
    FAILURES,
    as_turn_error,
    connector_options,
    new_session,
)
from loadeval.targets.transport.cookies import store_cookies
from loadeval.targets.transport.request import Request
from loadeval.targets.transport.response import head_of
from loadeval.targets.transport.settings import ConnectionSettings

# A server has this long to answer our closing frame with its own.
_CLOSE_WITHIN_S = 1.0
_TIMEOUTS = aiohttp.ClientWSTimeout(ws_close=_CLOSE_WITHIN_S)
_SWITCHING_PROTOCOLS = 101
# This much of the page that refuses a handshake is enough to show why.
_REFUSAL_BYTES = 4096
# `ws_connect` does not give out the handshake's response, so the middleware leaves it here.
_handshake: ContextVar[aiohttp.ClientResponse] = ContextVar("handshake")
# All users share one connector, which finds the look-up for the session at hand here.
_lookup: ContextVar[Lookup] = ContextVar("lookup")


class FrameSink(Protocol):
    ended: asyncio.Future[None]  # It is done once `end` has been called.

    def feed(self, frame: bytes, now_ns: int) -> None: ...

    def end(self, error: TurnError | None) -> None:
        """No more frames will come. `error` is None where the tester gave the connection up."""


class WebSocketTransport:
    """What all users' connections share."""

    def __init__(
        self, settings: ConnectionSettings, meter: Meter, secure: bool, tasks: asyncio.TaskGroup
    ) -> None:
        self._settings, self._meter, self._tasks = settings, meter, tasks
        connector_class = aiohttp.TCPConnector if secure or settings.proxy else _DirectConnector
        connector = connector_class(**connector_options(settings, secure, _lookup.get))
        self._session = new_session(settings, connector, self._accept_only_upgrades)

    async def connect(
        self,
        request: Request,
        protocols: Sequence[str],
        sink: FrameSink,
        conversation: Conversation,
    ) -> "WebSocketConnection":
        host = request.origin.host
        _lookup.set(Lookup(conversation.addresses.get(host)))
        try:
            socket = await self._session.ws_connect(
                URL(request.url, encoded=True),
                headers=request.headers,
                protocols=protocols,
                timeout=_TIMEOUTS,
                autoclose=False,
                max_msg_size=self._settings.max_reply_bytes + 1,
            )
        except FAILURES as error:
            raise as_turn_error(error) from None
        handshake = _handshake.get()
        if handshake.connection and handshake.connection.transport:
            conversation.addresses[host] = address_of(handshake.connection.transport)
        if "Set-Cookie" in handshake.headers:
            head = head_of(handshake.status, handshake.raw_headers)
            store_cookies(conversation, request, head, self._meter)
        return WebSocketConnection(socket, handshake, sink, self._meter, self._tasks)

    async def close(self) -> None:
        await self._session.close()

    async def _accept_only_upgrades(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Left to itself, aiohttp would follow a redirect, and take the load to another host."""
        response = await send(request)
        if response.status == _SWITCHING_PROTOCOLS:
            _handshake.set(response)
            return response
        try:
            refusal = await response.content.read(_REFUSAL_BYTES)
        finally:
            response.close()
        head_of(response.status, response.raw_headers).check_status(refusal, self._meter.clock)
        raise TurnError("protocol", phrase("error.not_websocket", status=response.status))


class _DirectConnector(aiohttp.TCPConnector):
    """Connects through the event loop itself, as the fast HTTP client does.

    aiohttp's way, made for racing several addresses, adds a large part to a dialogue's CPU time.
    Despite its name, `_create_connection` is the method that its manual has subclasses override.
    """

    async def _create_connection(
        self, req: aiohttp.ClientRequest, *args: Any, **keywords: Any
    ) -> ResponseHandler:
        loop, host, port = asyncio.get_running_loop(), req.url.raw_host, req.url.port
        assert host and port
        _, protocol = await _lookup.get().connect(lambda: ResponseHandler(loop), host, port, None)
        return protocol


class WebSocketConnection:
    def __init__(
        self,
        socket: aiohttp.ClientWebSocketResponse,
        handshake: aiohttp.ClientResponse,
        sink: FrameSink,
        meter: Meter,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._socket, self._handshake, self._sink, self._meter = socket, handshake, sink, meter
        self._sent_closing_frame = False
        self._reader = tasks.create_task(self._read())

    async def send(self, frame: bytes) -> None:
        """A failure is told to the sink, where the turn's reply is awaited."""
        self._meter.sent_bytes += len(frame)
        try:
            await self._socket.send_frame(frame, WSMsgType.TEXT)
        except FAILURES:
            self._sink.end(TurnError("closed", phrase("error.closed")))

    async def finish(self) -> None:
        """Sends a closing frame, and reads on until the server's own.

        aiohttp's `close` would discard the frames that come in between, and they may show that
        the last turn was ended too early.
        """
        if self._reader.done():
            return
        timer = asyncio.get_running_loop().call_later(_CLOSE_WITHIN_S, self._sink.end, None)
        self._sent_closing_frame = True
        try:
            with suppress(*FAILURES):  # The server may have closed it first.
                await self._socket.send_frame(WSCloseCode.OK.to_bytes(2), WSMsgType.CLOSE)
                await self._sink.ended
        finally:
            timer.cancel()

    def close(self) -> None:
        self._sink.end(None)
        self._reader.cancel()

    async def _read(self) -> None:
        """It runs while the user thinks too, to answer pings and to see frames that come late."""
        socket, sink = self._socket, self._sink
        try:
            while (message := await socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
                frame = message.data.encode() if type(message.data) is str else message.data
                now_ns = perf_counter_ns()
                self._meter.received_bytes += len(frame)
                sink.feed(frame, now_ns)
            sink.end(_closing_error(message))
        except FAILURES as error:
            sink.end(as_turn_error(error))
        finally:
            if self._sent_closing_frame:
                self._handshake.close()  # The socket's own `close` would send a second one.
            else:
                await socket.close()


def _closing_error(message: aiohttp.WSMessage) -> TurnError:
    if isinstance(message.data, aiohttp.WebSocketError):
        too_large = message.data.code == WSCloseCode.MESSAGE_TOO_BIG
        return TurnError("too_large" if too_large else "protocol", str(message.data))
    detail = phrase("error.closed")
    if message.type is WSMsgType.CLOSE:
        code_and_reason = f"{message.data} {message.extra}".rstrip()
        detail = phrase("error.with_reply", cause=detail, reply=code_and_reason)
    return TurnError("closed", detail)
