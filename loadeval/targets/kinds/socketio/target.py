"""The target, its defaults for Rasa's channel, and a channel that speaks in events."""

import asyncio
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from loadeval.core.conversation import Conversation, Reply
from loadeval.messages.phrase import phrase
from loadeval.scenario.chat import WebSocketTarget
from loadeval.scenario.socketio import SocketIoTarget
from loadeval.targets.base import Channel
from loadeval.targets.framing.websocket_turns import TurnFraming
from loadeval.targets.kinds.route import RouteSpec
from loadeval.targets.kinds.socketio.connection import SocketIoSession
from loadeval.targets.kinds.websocket.route import WebSocketRoute
from loadeval.targets.kinds.websocket.target import (
    FrameConnection,
    WebSocket,
    WebSocketChannel,
    explaining_timeout,
)
from loadeval.targets.transport.request import Request

_USUAL_PATH = "/socket.io"
_HANDSHAKE_QUERY = "EIO=4&transport=websocket"
_RASA_EVENT, _RASA_HELLO_EVENT = "user_uttered", "session_request"
_RASA_REQUEST = {"session_id": "{session}", "message": "{text}"}
_RASA_HELLO = {"session_id": "{session}"}
_RASA_REPLY = {"text": "text", "buttons": "quick_replies", "error": "error"}
# It only repeats the id that the hello gave.
_RASA_CONFIRMATION = "session_confirm"


class _SocketIoRoute(WebSocketRoute):
    def __init__(self, target: WebSocketTarget, spec: RouteSpec) -> None:
        assert isinstance(target, SocketIoTarget)
        self.hello_event, self.dropped_event = target.hello_event, ""
        if not target.event:
            spec.request = _RASA_REQUEST if spec.request is None else spec.request
            spec.reply_paths = spec.reply_paths or _RASA_REPLY
            self.hello_event = target.hello_event or _RASA_HELLO_EVENT
            target = structs.replace(target, hello=target.hello or _RASA_HELLO)
            if not (target.greeting or target.greeting_end):
                self.dropped_event = _RASA_CONFIRMATION
        super().__init__(target, spec)
        self.event = target.event or _RASA_EVENT
        self.namespace, self.ack_ends_turn = target.namespace, target.ack_ends_turn
        self.auth = spec.body(target.auth, "auth")

    def address(self, url: str) -> str:
        parts = urlsplit(url)
        path = (parts.path.rstrip("/") or _USUAL_PATH) + "/"
        query = "&".join(filter(None, (parts.query, _HANDSHAKE_QUERY)))
        return parts._replace(path=path, query=query).geturl()


class SocketIo(WebSocket):
    route_class = _SocketIoRoute

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        self.tasks = tasks
        await super().start(tasks)

    def channel(self) -> Channel:
        return _SocketIoChannel(self)


class _SocketIoChannel(WebSocketChannel):
    _target: SocketIo
    _route: _SocketIoRoute

    async def open_connection(
        self, request: Request, framing: TurnFraming, conversation: Conversation
    ) -> FrameConnection:
        target, route = self._target, self._route
        assert target.transport
        session = SocketIoSession(framing, route.namespace, target.tasks, route.dropped_event)
        session.socket = await target.transport.connect(
            request, target.spec.protocols, session, conversation
        )
        return _Connection(session, route)

    async def say_hello(self, conversation: Conversation) -> None:
        assert isinstance(self._connection, _Connection)
        session, route = self._connection.session, self._route
        # The template's own document is overwritten by the next user, so this is a copy.
        await session.join(msgspec.json.decode(route.auth.json(conversation)))
        if route.hello_event:
            data = route.hello and route.hello.document(conversation)
            await session.emit(route.hello_event, data)

    async def send(self, conversation: Conversation) -> Reply:
        if not (conversation.trial and self._route.ack_ends_turn):
            return await super().send(conversation)
        cause = phrase("error.no_ack")
        async with explaining_timeout(self._target.spec.timeout, lambda: cause):
            return await super().send(conversation)


class _Connection:
    """A `FrameConnection` whose every frame is the data of a turn's event."""

    def __init__(self, session: SocketIoSession, route: _SocketIoRoute) -> None:
        self.session, self._route = session, route

    async def send(self, frame: bytes) -> None:
        route = self._route
        await self.session.ask(route.event, msgspec.json.decode(frame), route.ack_ends_turn)

    async def finish(self) -> None:
        await self.session.leave()
        await self.session.socket.finish()

    def close(self) -> None:
        self.session.socket.close()
