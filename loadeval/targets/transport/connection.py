"""The fast client: one keep-alive HTTP/1.1 connection. This is the hot path."""

import asyncio
from time import perf_counter_ns
from typing import Any

from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.targets.transport.addresses import address_of
from loadeval.targets.transport.client import Client, Server
from loadeval.targets.transport.request import Request
from loadeval.targets.transport.response import Response, Sink
from loadeval.targets.transport.response_parser import END_OF_HEAD, ResponseParser

# A head's date changes each second, so heads are kept no longer than that.
_KEEP_HEADS_NS = 1_000_000_000
# So many in that time show that they do not repeat, as with a request's id. None is then looked up.
_MAX_KNOWN_HEADS = 512


class FastClient(Client):
    __slots__ = ("_connection",)

    def __init__(self, server: Server) -> None:
        super().__init__(server)
        self._connection: _Connection | None = None

    async def open_connection(self) -> None:
        origin = self.server.origin
        context = self.server.settings.ssl_context() if origin.secure else None
        transport, connection = await self.lookup.connect(
            lambda: _Connection(self), origin.host, origin.port, context
        )
        self._connection, self.request = connection, connection.request
        if not connection.closed:
            self.note_opened(address_of(transport))

    def abort_connection(self) -> None:
        if self._connection:
            self._connection.close()


class _Connection(asyncio.Protocol):
    # Slots save memory, since there is one of these for each of ten thousand users.
    __slots__ = (
        *("_client", "_known_heads", "_meter", "_method", "_new_future", "_parser", "_sink"),
        *("_spare_parsers", "_transport", "_waiter", "closed"),
    )
    _transport: asyncio.Transport

    def __init__(self, client: FastClient) -> None:
        self.closed = False
        self._client = client
        self._known_heads, self._meter = client.server.known_heads, client.server.meter
        self._spare_parsers = client.server.spare_parsers
        self._new_future = asyncio.get_running_loop().create_future
        self._waiter: asyncio.Future[Response] | None = None
        self._sink: Sink | None = None
        self._method = ""
        self._parser: ResponseParser | None = None  # There is one while a response is part-read.

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def request(self, request: Request, body: bytes, sink: Sink | None) -> asyncio.Future[Response]:
        if self.closed:
            raise TurnError("closed", phrase("error.closed_opening"))
        data = b"%bContent-Length: %d\r\n\r\n%b" % (request.wire, len(body), body)
        self._meter.sent_bytes += len(data)
        self._transport.write(data)
        self._sink, self._method = sink, request.method
        self._waiter = waiter = self._new_future()
        return waiter

    def data_received(self, data: bytes) -> None:
        now_ns = perf_counter_ns()
        self._meter.received_bytes += len(data)
        waiter = self._waiter
        if waiter is None or waiter.done():
            self.close()  # Bytes that nobody asked for must not become the next reply.
            return
        parser, raw_head = self._parser, None
        if parser is None and len(self._known_heads) < _MAX_KNOWN_HEADS:
            # A whole response with a head that has been seen before needs no parser.
            raw_head, found, body = data.partition(END_OF_HEAD)
            head = self._known_heads.get(raw_head)
            if head is not None and head.length == len(body) and found and self._sink is None:
                self._waiter = None
                self._client.idle_since_ns = now_ns
                waiter.set_result((head, body, now_ns))
                return
        if parser is None:
            spare = self._spare_parsers
            parser = spare.pop() if spare else ResponseParser(self._client.server.settings)
        try:
            response = parser.feed(data, now_ns, self._method, self._sink)
        except TurnError as error:
            response = None
            waiter.set_exception(error)
            self.close()
        if not response:
            self._parser, self._client.latest_head = parser, parser.head
            return
        self._parser = self._waiter = None
        waiter.set_result(response)
        if not parser.reusable:
            parser.discard()
            self.close()
            return
        self._spare_parsers.append(parser)
        self._client.idle_since_ns = now_ns
        server, head = self._client.server, response[0]
        if now_ns > server.heads_expire_ns:
            self._known_heads.clear()
            server.heads_expire_ns = now_ns + _KEEP_HEADS_NS
        # The head is remembered only if all that followed it was handed on exactly as it came.
        if raw_head and head.raw == raw_head and response[1] == body and not head.terms.compression:
            head.length = len(body)
            self._known_heads[raw_head] = head

    def connection_lost(self, error: Exception | None) -> None:
        if self.closed:
            return
        self.closed = True
        waiter, parser = self._waiter, self._parser
        if parser:
            self._client.note_closed()
        else:
            self._client.note_closed_between_replies(lost_request=waiter is not None)
        if waiter is None or waiter.done():
            return
        try:
            if error or not parser:
                raise TurnError("closed", str(error) if error else phrase("error.closed"))
            waiter.set_result(parser.finish_at_close(perf_counter_ns()))
        except TurnError as failure:
            waiter.set_exception(failure)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._client.note_closed()
            self._transport.abort()
