"""The fast client: one keep-alive HTTP/1.1 connection, parsed by httptools."""

import asyncio
from time import perf_counter_ns
from typing import Any

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from loadeval.core.clock import NEVER
from loadeval.core.errors import TurnError
from loadeval.targets.transport.client import Settings, connect_error
from loadeval.targets.transport.request import Origin, Request
from loadeval.targets.transport.response import Head, Receiver, Response, Sink

MAX_HEAD_BYTES = 256 * 1024
_KNOWN_HEADS = 512
_IDLE_MARGIN_NS = 50_000_000


class Server:
    """What all users' connections have learnt about one origin."""

    def __init__(self, origin: Origin, settings: Settings) -> None:
        self.origin = origin
        self.settings = settings
        # Most servers send the same few heads over and over, so each is parsed only once.
        self.heads: dict[bytes, Head] = {}
        # A request that crosses the server's closing of an idle connection is lost, and may not
        # be sent again. So a connection is not used at about the idle time that ends it.
        self.safe_idle_ns = NEVER
        self._last_close = (NEVER, 0)

    def closed_idle(self, opened_ns: int, idle_ns: int, now_ns: int) -> None:
        then_ns, idle_then_ns = self._last_close
        # A restart closes every connection at once. A limit shows again on a newer connection.
        if opened_ns > then_ns and abs(idle_ns - idle_then_ns) < _IDLE_MARGIN_NS:
            self.safe_idle_ns = min(idle_ns, idle_then_ns) - _IDLE_MARGIN_NS
        if opened_ns > then_ns or then_ns == NEVER:
            self._last_close = (now_ns, idle_ns)


class FastClient:
    __slots__ = ("_connection", "_server", "ready_until_ns", "request")
    request: Any  # the open connection's method, to save a call on every turn

    def __init__(self, server: Server) -> None:
        self._server = server
        self._connection: _Connection | None = None
        self.ready_until_ns = 0

    async def connect(self) -> None:
        if self._connection and self._connection.outlived_idle_limit():
            return
        self.close()
        origin = self._server.origin
        context = self._server.settings.ssl_context() if origin.secure else None
        try:
            _, connection = await asyncio.get_running_loop().create_connection(
                lambda: _Connection(self, self._server), origin.host, origin.port, ssl=context
            )
        except (OSError, UnicodeError) as error:
            raise connect_error(error) from None
        self._connection, self.request = connection, connection.request
        connection.rest(perf_counter_ns())

    def close(self) -> None:
        if self._connection:
            self._connection.close()


class _Connection(asyncio.Protocol):
    # There is one for each of ten thousand users.
    __slots__ = (
        *("_client", "_closed", "_heads", "_idle_since_ns", "_meter", "_method", "_new_future"),
        *("_opened_ns", "_parser", "_retire_ns", "_server", "_sink", "_transport", "_waiter"),
    )
    _transport: asyncio.Transport

    def __init__(self, client: FastClient, server: Server) -> None:
        self._client, self._server = client, server
        self._heads, self._meter = server.heads, server.settings.meter
        self._new_future = asyncio.get_running_loop().create_future
        self._opened_ns = self._idle_since_ns = perf_counter_ns()
        self._retire_ns = self._opened_ns + server.settings.max_age_ns
        self._closed = False
        self._waiter: asyncio.Future[Response] | None = None
        self._sink: Sink | None = None
        self._method = ""
        self._parser: _Parser | None = None  # while a response is part-read

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def request(self, request: Request, body: bytes, sink: Sink | None) -> asyncio.Future[Response]:
        if self._closed:
            raise TurnError("closed", "the server closed the connection as it opened")
        data = b"%b%d\r\n\r\n%b" % (request.wire, len(body), body)
        self._meter.sent_bytes += len(data)
        self._transport.write(data)
        self._sink, self._method = sink, request.method
        self._waiter = waiter = self._new_future()
        return waiter

    def data_received(self, data: bytes) -> None:
        now = perf_counter_ns()
        self._meter.received_bytes += len(data)
        waiter = self._waiter
        if waiter is None or waiter.done():
            self.close()  # bytes that nobody asked for must not become the next reply
            return
        if self._parser is None:
            raw_head, found, body = data.partition(b"\r\n\r\n")
            head = self._heads.get(raw_head)
            if head is not None and head.length == len(body) and found and self._sink is None:
                self._waiter = None
                self.rest(now)
                waiter.set_result((head, body, now))
                return
            self._parser = _Parser(self._server, self._sink, self._method, raw_head)
        try:
            response = self._parser.feed(data, now)
        except TurnError as error:
            waiter.set_exception(error)
            self.close()
            return
        if response:
            if self._parser.reusable:
                self.rest(now)
            else:
                self.close()
            self._parser = self._waiter = None
            waiter.set_result(response)

    def rest(self, now_ns: int) -> None:
        self._idle_since_ns = now_ns
        until = now_ns + self._server.safe_idle_ns
        self._client.ready_until_ns = until if until < self._retire_ns else self._retire_ns

    def outlived_idle_limit(self) -> bool:
        now = perf_counter_ns()
        past = now - self._idle_since_ns > self._server.safe_idle_ns + 3 * _IDLE_MARGIN_NS
        return past and now < self._retire_ns and not self._closed

    def connection_lost(self, error: Exception | None) -> None:
        if self._closed:
            return
        self._closed = True
        self._client.ready_until_ns = 0
        now, waiter = perf_counter_ns(), self._waiter
        if waiter is None:
            self._server.closed_idle(self._opened_ns, now - self._idle_since_ns, now)
        elif not waiter.done():
            try:
                if error or not self._parser:
                    raise TurnError("closed", str(error or "the server closed the connection"))
                waiter.set_result(self._parser.finish_at_close(now))
            except TurnError as failure:
                waiter.set_exception(failure)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._client.ready_until_ns = 0
            self._transport.abort()


class _Parser:
    """Reads one response. The `on_` methods are httptools' callbacks."""

    def __init__(self, server: Server, sink: Sink | None, method: str, raw_head: bytes) -> None:
        self.reusable = False
        self._server, self._sink, self._method = server, sink, method
        self._raw_head: bytes | None = raw_head
        self._fields: list[tuple[bytes, bytes]] = []
        self._head: Head | None = None
        self._receiver: Receiver | None = None
        self._pieces: list[bytes] = []
        self._whole: int | None = None  # how many pieces the body had, once it is complete
        self._unread = 0  # bytes since the last that were body
        self.on_body = self._pieces.append
        self._parser = HttpResponseParser(self)

    def on_message_begin(self) -> None:
        self._fields = []
        self.reusable = False  # matters only for a second response to the one request

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields.append((name, value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 200:
            self._raw_head = None
        elif not self._head:
            self._head = Head(status, self._fields)
            if self._method == "HEAD":
                self._whole = 0

    def on_message_complete(self) -> None:
        if self._head and self._whole is None:
            self._whole = len(self._pieces)
            self.reusable = self._parser.should_keep_alive()

    def feed(self, data: bytes, now_ns: int) -> Response | None:
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self.reusable = False
            if self._whole is None:
                raise TurnError("protocol", f"not valid HTTP: {error}") from None
        self._unread = 0 if self._pieces else self._unread + len(data)
        if self._unread > MAX_HEAD_BYTES:
            raise TurnError("protocol", f"a head of more than {MAX_HEAD_BYTES:,} bytes")
        if not self._head:
            self._raw_head = None
            return None
        if not self._receiver:
            self._receiver = Receiver(self._head, self._server.settings.max_reply_bytes, self._sink)
        if self._pieces:
            self._receiver.feed(b"".join(self._pieces[: self._whole]), now_ns)
            self._pieces.clear()
        if self._whole is None:
            return None
        del self._parser  # it refers back to this object
        response = self._receiver.finish(now_ns)
        plain = not (self._sink or self._receiver.inflater or self._head.cookies)
        if plain and self.reusable and self._raw_head and b"content-length" in self._head.fields:
            heads = self._server.heads
            if len(heads) >= _KNOWN_HEADS:
                heads.clear()
            self._head.length = len(response[1])
            heads[self._raw_head] = self._head
        return response

    def finish_at_close(self, now_ns: int) -> Response:
        framing = {b"content-length", b"transfer-encoding"}
        if not self._receiver or framing & self._receiver.head.fields.keys():
            raise TurnError("closed", "the server closed the connection in mid-reply")
        return self._receiver.finish(now_ns)
