"""The target, and its channel, which opens and closes a connection with each session."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Protocol

from loadeval.core.conversation import Conversation, Reply, excerpt
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.chat import WebSocketTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel, Target
from loadeval.targets.framing.websocket_turns import GREETING, Frame, TurnFraming
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.route import build_routes
from loadeval.targets.kinds.websocket.route import WebSocketRoute
from loadeval.targets.transport.cookies import with_cookies
from loadeval.targets.transport.request import Request
from loadeval.targets.transport.settings import ConnectionSettings
from loadeval.targets.transport.signing import load_signer
from loadeval.targets.transport.websocket import WebSocketTransport

# The trial waits this long for frames that the scenario has not mentioned.
_LISTEN_FOR_GREETING_S = 0.2
LISTEN_AFTER_LAST_TURN_S = 1.0
# The trial gives up at this share of the timeout, just ahead of the worker, to say why.
_TRIAL_TIMEOUT_SHARE = 0.9


@asynccontextmanager
async def explaining_timeout(timeout_s: float, cause: Callable[[], Phrase]) -> AsyncIterator[None]:
    """For a turn of the trial, where a timeout is more likely a mistake in the scenario."""
    try:
        async with asyncio.timeout(timeout_s * _TRIAL_TIMEOUT_SHARE):
            yield
    except TimeoutError:
        raise TurnError("timeout", cause()) from None


class FrameConnection(Protocol):
    """One session's connection. It hands what it receives to the session's `TurnFraming`."""

    async def send(self, frame: bytes) -> None: ...

    async def finish(self) -> None:
        """Ends it politely, and reads what the server still has to say."""

    def close(self) -> None: ...


class WebSocket(Target):
    route_class = WebSocketRoute

    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, WebSocketTarget)
        self.spec, self.meter = spec, meter
        self.signer = load_signer(scenario, meter)
        self.routes = build_routes(scenario, partial(self.route_class, spec))
        dialogues = scenario.dialogues
        self.one_dialogue_per_session = not dialogues or dialogues.dialogues_per_session == 1
        self.transport: WebSocketTransport | None = None
        self._settings = ConnectionSettings(scenario)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        if any(route.endpoint.origin.secure for route in self.routes.values()):
            self._settings.ssl_context()  # A fault in its files is the scenario's, not a turn's.
        self.transport = WebSocketTransport(self._settings, self.meter, tasks)

    def channel(self) -> Channel:
        return WebSocketChannel(self)


class WebSocketChannel(Channel):
    # These belong to the current session, and are set by `begin`.
    _route: WebSocketRoute
    _framing: TurnFraming
    _connection: FrameConnection

    def __init__(self, target: WebSocket) -> None:
        self._target = target
        self._timer = ChunkTimer(target.meter) if target.spec.pieces else None
        self._is_connected = False
        self._handshake: Request | None = None
        self._last_frame = b""

    async def begin(self, conversation: Conversation) -> None:
        self.reset()
        self._route = self._target.routes[conversation.workload]
        result = "failed"
        try:
            await self._connect(conversation)
            await self._exchange_greetings(conversation)
            await self._listen_in_trial(conversation, _LISTEN_FOR_GREETING_S)
            result = "ok"
        finally:
            self._target.meter.window.count("untimed_requests", ("connect", result))

    async def send(self, conversation: Conversation) -> Reply:
        answer = self._framing.expect(conversation.turn)
        if self._timer:
            self._timer.start_turn()
        self._last_frame = self._route.body.json(conversation)
        await self._connection.send(self._last_frame)
        try:
            frames = await answer
        except asyncio.CancelledError:
            if self._timer:
                self._timer.note_timeout()
            raise
        reply = self._route.reply_from(frames)
        if reply.session:
            conversation.session = reply.session
        if conversation.trial and reply.is_empty() and not (reply.error or reply.unread):
            await self._listen_in_trial(conversation, LISTEN_AFTER_LAST_TURN_S)
            if self._route.rules.first_frame_ends_turn and self._framing.has_strays:
                raise TurnError("empty", phrase("error.early_frame", reply=excerpt(reply.raw)))
        return reply

    async def review(self, conversation: Conversation) -> None:
        """Frames left over show that the turns were not told apart, and so were mistimed."""
        if conversation.error:
            return
        await self._listen_in_trial(conversation, LISTEN_AFTER_LAST_TURN_S)
        if self._target.one_dialogue_per_session:
            await self.end(conversation)
        self._framing.check_for_strays()

    async def end(self, conversation: Conversation) -> None:
        if self._is_connected and not conversation.error:
            await self._connection.finish()
        self.reset()

    def reset(self) -> None:
        if self._is_connected:
            self._is_connected = False
            self._connection.close()

    def last_request(self) -> str:
        if not self._handshake:
            return ""
        return f"ws{self._handshake.url.removeprefix('http')}\n{self._last_frame.decode()}"

    async def open_connection(
        self, request: Request, framing: TurnFraming, conversation: Conversation
    ) -> FrameConnection:
        """A kind that carries its frames in another way overrides this."""
        target = self._target
        assert target.transport
        return await target.transport.connect(request, target.spec.protocols, framing, conversation)

    async def say_hello(self, conversation: Conversation) -> None:
        if self._route.hello:
            self._last_frame = self._route.hello.json(conversation)
            await self._connection.send(self._last_frame)

    async def _connect(self, conversation: Conversation) -> None:
        target = self._target
        request = self._route.endpoint.request(conversation)
        if conversation.cookies:
            request = with_cookies(request, conversation.cookies, target.meter.clock)
        if target.signer:
            request = target.signer.sign(request, b"")
        self._handshake, self._last_frame = request, b""
        on_frame = self._time_piece if self._timer else None
        framing = self._framing = TurnFraming(self._route.rules, target.meter, on_frame)
        self._connection = await self.open_connection(request, framing, conversation)
        self._is_connected = True

    async def _exchange_greetings(self, conversation: Conversation) -> None:
        route, spec = self._route, self._target.spec
        greeting = self._framing.expect(GREETING) if spec.greeting or spec.greeting_end else None
        await self.say_hello(conversation)
        if route.server_issues_session:
            conversation.session = ""
        if greeting:
            reply = conversation.greeting = route.reply_from(await greeting)
            conversation.session = reply.session or conversation.session
            if reply.error:
                raise TurnError("target_error", reply.error)

    async def _listen_in_trial(self, conversation: Conversation, seconds: float) -> None:
        """Under load, a greeting or a "one moment" could pass for the reply and never be caught."""
        if conversation.trial and self._route.rules.first_frame_ends_turn:
            # The timeout covers this call too, and the listening must not be what uses it up.
            seconds = min(seconds, self._target.spec.timeout / 2)
            await asyncio.wait([self._framing.ended], timeout=seconds)

    def _time_piece(self, frame: Frame) -> None:
        if self._timer and self._route.merging.text(frame.document):
            self._timer.note_pieces(1, frame.at_ns)
