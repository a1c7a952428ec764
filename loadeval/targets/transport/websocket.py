"""WebSocket connections. They carry frames, and know nothing of turns.

The sans-I/O layer of `websockets` reads and writes the frames, so a connection needs no task, and a
frame reaches its sink in the call that receives it.
"""

import asyncio
import logging
from collections.abc import Sequence
from time import perf_counter_ns
from typing import NoReturn, Protocol

from websockets import protocol as sans_io
from websockets.exceptions import PayloadTooBig
from websockets.frames import CloseCode, Frame, Opcode

from loadeval.core.conversation import Conversation
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.messages.phrase import phrase
from loadeval.targets.transport.addresses import Lookup, address_of
from loadeval.targets.transport.cookies import store_cookies
from loadeval.targets.transport.errors import too_large
from loadeval.targets.transport.handshake import Handshake
from loadeval.targets.transport.request import Request
from loadeval.targets.transport.settings import ConnectionSettings

# A server has this long to answer our closing frame with its own.
_CLOSE_WITHIN_S = 1.0
# A server that pings and never reads must not fill the tester's memory with pongs.
_MOST_UNSENT_BYTES = 1 << 20
_TEXT, _BINARY, _CONTINUATION, _CLOSE = Opcode.TEXT, Opcode.BINARY, Opcode.CONT, Opcode.CLOSE
_CLIENT, _OPEN = sans_io.Side.CLIENT, sans_io.State.OPEN
_LOGGER = logging.getLogger("websockets.client")


class FrameSink(Protocol):
    ended: asyncio.Future[None]  # It is done once `end` has been called.

    def feed(self, frame: bytes, now_ns: int) -> None: ...

    def end(self, error: TurnError | None) -> None:
        """No more frames will come. `error` is None where the tester gave the connection up."""


class WebSocketTransport:
    """What all users' connections share."""

    def __init__(
        self, settings: ConnectionSettings, meter: Meter, tasks: asyncio.TaskGroup
    ) -> None:
        self.settings, self.meter, self.tasks = settings, meter, tasks

    async def connect(
        self,
        request: Request,
        protocols: Sequence[str],
        sink: FrameSink,
        conversation: Conversation,
    ) -> "WebSocketConnection":
        host, handshake = request.origin.host, Handshake()
        lookup = Lookup(conversation.addresses.get(host))
        await handshake.open(request, protocols, lookup, self.settings, self.meter.clock)
        if address := address_of(handshake.transport):
            conversation.addresses[host] = address
        if handshake.sets_cookies:
            store_cookies(conversation, request, handshake.head, self.meter)
        connection = WebSocketConnection(handshake.transport, sink, self)
        handshake.hand_over(connection)
        return connection


class WebSocketConnection(asyncio.Protocol):
    """It reads while the user thinks too, to answer pings and to see frames that come late."""

    def __init__(
        self, transport: asyncio.Transport, sink: FrameSink, shared: WebSocketTransport
    ) -> None:
        self._transport, self._sink, self._shared, self._meter = (
            transport,
            sink,
            shared,
            shared.meter,
        )
        limit = shared.settings.max_reply_bytes
        self._frames = sans_io.Protocol(_CLIENT, state=_OPEN, max_size=limit, logger=_LOGGER)
        self._fragments = bytearray()
        self._is_text = self._is_finishing = self._has_ended = False

    async def send(self, frame: bytes) -> None:
        """A failure is told to the sink, where the turn's reply is awaited."""
        if self._has_ended or self._is_finishing:
            self._sink.end(TurnError("closed", phrase("error.closed")))
            return
        self._meter.sent_bytes += len(frame)
        self._frames.send_text(frame)
        self._write(self._frames.data_to_send())

    async def finish(self) -> None:
        """Sends a closing frame, and reads on until the server's own.

        The frames that come in between may show that the last turn was ended too early.
        """
        if self._has_ended:
            return
        self._is_finishing = True
        self._send_closing_frame()
        timer = asyncio.get_running_loop().call_later(_CLOSE_WITHIN_S, self.close)
        try:
            await self._sink.ended
        finally:
            timer.cancel()

    def close(self) -> None:
        self._end(None)

    def data_received(self, data: bytes) -> None:
        now_ns, frames = perf_counter_ns(), self._frames
        if self._has_ended:
            return
        frames.receive_data(data)
        answers = frames.data_to_send()
        if answers and self._transport.get_write_buffer_size() < _MOST_UNSENT_BYTES:
            self._write(answers)
        try:
            for frame in frames.events_received():
                self._read(frame, now_ns)  # type: ignore[arg-type]
        except TurnError as error:
            self._end(error)
        except Exception as bug:  # The loop would only log it, and the run would go on.
            self._shared.tasks.create_task(_fail_with(bug))
        if isinstance(fault := frames.parser_exc, PayloadTooBig):
            self._end(too_large(self._shared.settings.max_reply_bytes))
        elif fault:
            self._end(TurnError("protocol", str(fault)))

    def connection_lost(self, error: Exception | None) -> None:
        if not self._has_ended:
            self._end(TurnError("closed", phrase("error.closed")))

    def _read(self, frame: Frame, now_ns: int) -> None:
        opcode, data = frame.opcode, frame.data
        if opcode is _TEXT or opcode is _BINARY:
            self._is_text = opcode is _TEXT
        elif opcode is not _CONTINUATION:
            if opcode is _CLOSE:
                self._end(None if self._is_finishing else self._closing_error())
            return
        if not frame.fin:
            self._fragments += data
            return
        if self._fragments:
            data, self._fragments = self._fragments + data, bytearray()
        message = bytes(data)
        if self._is_text and not message.isascii():
            try:
                message.decode()
            except UnicodeDecodeError as error:
                raise TurnError("protocol", str(error)) from None
        self._meter.received_bytes += len(message)
        self._sink.feed(message, now_ns)

    def _closing_error(self) -> TurnError:
        closing = self._frames.close_rcvd
        assert closing
        code_and_reason = f"{closing.code:d} {closing.reason}".rstrip()
        detail = phrase("error.with_reply", cause=phrase("error.closed"), reply=code_and_reason)
        return TurnError("closed", detail)

    def _end(self, error: TurnError | None) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._sink.end(error)
            self._send_closing_frame()
            self._transport.close()

    def _send_closing_frame(self) -> None:
        if self._frames.state is _OPEN:
            self._frames.send_close(CloseCode.NORMAL_CLOSURE)
            self._write(self._frames.data_to_send())

    def _write(self, frames: list[bytes]) -> None:
        if not self._transport.is_closing():  # If it is, `connection_lost` will tell the sink.
            self._transport.write(b"".join(frames))


async def _fail_with(error: Exception) -> NoReturn:
    raise error
