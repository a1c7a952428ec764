"""One Socket.IO session on a WebSocket.

python-socketio reads and writes the packets. Its own client is not used, since that starts tasks
which nobody owns, and reports every failure to connect as the same error.
"""

import asyncio
import json
from types import SimpleNamespace
from typing import Any

import msgspec

from loadeval.core.conversation import excerpt
from loadeval.core.errors import InputError, TurnError
from loadeval.core.template import as_text
from loadeval.messages.phrase import phrase
from loadeval.targets.framing.websocket_turns import TurnFraming, named_frame
from loadeval.targets.kinds.websocket.target import FrameConnection

try:
    from socketio import packet
except ImportError:
    raise InputError("kind: socketio needs an extra: pip install 'loadeval[socketio]'") from None

# Engine.IO, the layer below, starts each frame with one of these.
_OPEN, _CLOSE, _PING, _PONG, _MESSAGE = b"0", b"1", b"2", b"3", b"4"
_ACK_EVENT = "ack"  # An acknowledgement that holds data is shown to the paths under this name.
_ERROR_EVENT = "error"


def _parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text)  # A server in Python may send NaN, which is no JSON.


class _Packet(packet.Packet):  # type: ignore[misc]
    """The library's own reader of JSON makes a new decoder for each packet."""

    json = SimpleNamespace(loads=_parse, dumps=json.dumps)


class SocketIoSession:
    """It is the WebSocket's `FrameSink`, and passes each event on to the framing."""

    socket: FrameConnection

    def __init__(
        self, framing: TurnFraming, namespace: str, tasks: asyncio.TaskGroup, dropped_event: str
    ) -> None:
        self.ended = framing.ended
        self._framing, self._namespace, self._tasks = framing, namespace, tasks
        self._dropped_event = dropped_event
        self._is_open, self._is_joined = asyncio.Event(), asyncio.Event()
        self._error: TurnError | None = None
        self._last_id = 0
        self._ack_ends_turn = False
        self._attachments_left = 0

    async def join(self, auth: dict[str, Any]) -> None:
        await self._is_open.wait()
        await self._send(packet.CONNECT, auth)
        await self._is_joined.wait()
        if self._error:
            raise self._error

    async def emit(self, event: str, data: Any) -> None:
        await self._send(packet.EVENT, [event] if data is None else [event, data])

    async def ask(self, event: str, data: Any, ack_ends_turn: bool) -> None:
        """Emits the event, and asks the server to acknowledge it."""
        self._last_id, self._ack_ends_turn = self._last_id + 1, ack_ends_turn
        if ack_ends_turn:
            self._framing.hold()
        await self._send(packet.EVENT, [event, data], self._last_id)

    async def leave(self) -> None:
        await self._send(packet.DISCONNECT, None)

    def feed(self, frame: bytes, now_ns: int) -> None:
        kind = frame[:1]
        if self._attachments_left:
            self._attachments_left -= 1  # A binary attachment holds no text to judge.
        elif kind == _MESSAGE:
            try:
                self._read(_Packet(binary=False, encoded_packet=frame[1:].decode()), now_ns)
            except (ValueError, TypeError, LookupError, RecursionError):
                self.end(TurnError("protocol", phrase("error.not_packet", reply=excerpt(frame))))
        elif kind == _PING:
            self._tasks.create_task(self.socket.send(_PONG + frame[1:]))
        elif kind == _OPEN:
            self._is_open.set()
        elif kind == _CLOSE:
            self.end(TurnError("closed", phrase("error.session_ended")))
        elif not kind.isdigit():
            self.end(TurnError("protocol", phrase("error.not_packet", reply=excerpt(frame))))

    def end(self, error: TurnError | None) -> None:
        self._error = self._error or error
        self._is_open.set()
        self._is_joined.set()
        self._framing.end(error)

    def _read(self, received: _Packet, now_ns: int) -> None:
        kind, data = received.packet_type, received.data
        self._attachments_left = received.attachment_count
        if (received.namespace or "/") != self._namespace:
            return
        if kind in (packet.EVENT, packet.BINARY_EVENT):
            if data[0] != self._dropped_event:
                self._pass_on(data[0], data[1:], now_ns)
            if received.id is not None:
                self._tasks.create_task(self._send(packet.ACK, [], received.id))
        elif kind in (packet.ACK, packet.BINARY_ACK) and received.id == self._last_id:
            # Node's servers often put an error, which is null, before the data.
            if arguments := [argument for argument in data or () if argument is not None]:
                self._pass_on(_ACK_EVENT, arguments, now_ns)
            if self._ack_ends_turn:
                self._framing.release(or_else=TurnError("empty", phrase("error.only_ack")))
        elif kind == packet.CONNECT:
            self._is_joined.set()
        elif kind == packet.CONNECT_ERROR:
            cause = excerpt(as_text(data).encode())
            self.end(TurnError("target_error", phrase("error.session_refused", reply=cause)))
        elif kind == packet.DISCONNECT:
            self.end(TurnError("closed", phrase("error.session_ended")))

    def _pass_on(self, event: str, arguments: list[Any], now_ns: int) -> None:
        data = arguments[0] if len(arguments) == 1 else arguments
        feed = self._framing.feed_error if event == _ERROR_EVENT else self._framing.feed
        feed(named_frame(event, data), now_ns)

    async def _send(self, kind: int, data: Any, ack_id: int | None = None) -> None:
        encoded = _Packet(kind, data, self._namespace, ack_id, binary=False).encode()
        await self.socket.send(_MESSAGE + encoded.encode())
