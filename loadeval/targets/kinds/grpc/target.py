"""The target, and its channel, which makes a call for each turn or holds one for each session."""

import asyncio
from time import perf_counter_ns
from typing import Any, cast

from grpc import aio

from loadeval.core.conversation import Conversation, Reply, excerpt, is_set
from loadeval.core.errors import UNANSWERED, InputError, TurnError
from loadeval.core.meter import Meter
from loadeval.messages.phrase import phrase
from loadeval.scenario.grpc import GrpcTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel
from loadeval.targets.framing.websocket_turns import Frame
from loadeval.targets.incomplete import ERROR_EVENT, NO_END
from loadeval.targets.kinds.grpc import connection, schema
from loadeval.targets.kinds.grpc.codec import Codec
from loadeval.targets.kinds.grpc.route import GrpcRoute
from loadeval.targets.kinds.grpc.status import turn_error
from loadeval.targets.kinds.websocket.route import WebSocketRoute
from loadeval.targets.kinds.websocket.target import WebSocket, WebSocketChannel
from loadeval.targets.mapping import parse_json
from loadeval.targets.transport.errors import too_large
from loadeval.targets.transport.request import Origin, Request
from loadeval.targets.transport.websocket import FrameSink


class Grpc(WebSocket):
    route_class = cast(type[WebSocketRoute], GrpcRoute)

    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        super().__init__(scenario, meter)
        spec = scenario.target
        assert isinstance(spec, GrpcTarget)
        self.grpc_routes = cast(dict[str, GrpcRoute], self.routes)
        self.connections: set[aio.Channel] = set()
        secure = any(route.endpoint.origin.secure for route in self.routes.values())
        self.connector = connection.Connector(spec, scenario, secure)
        self._reflection_lock = asyncio.Lock()
        if spec.proto:
            methods = schema.methods_in_file(scenario.path(spec.proto))
            for route in self.grpc_routes.values():
                route.describe(methods, meter)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        self.tasks = tasks

    def channel(self) -> Channel:
        return _GrpcChannel(self)

    async def stop(self) -> None:
        for channel in self.connections:
            await channel.close()

    async def reflect(
        self, route: GrpcRoute, channel: aio.Channel, conversation: Conversation
    ) -> None:
        """A user asks, since a worker may start during an outage and asking may need a login."""
        async with self._reflection_lock:
            if route.codec:
                return
            metadata = connection.metadata_of(route.endpoint.request(conversation))
            try:
                route.describe(await schema.methods_by_reflection(channel, metadata), self.meter)
            except aio.AioRpcError as error:
                raise turn_error(error, self.spec.max_reply_bytes) from None
            except InputError as error:
                # Once the trial has passed, this is the server's lapse and must not end the run.
                raise TurnError("setup", str(error)) from None


class _GrpcChannel(WebSocketChannel):
    _target: Grpc
    _route: GrpcRoute

    def __init__(self, target: Grpc) -> None:
        super().__init__(target)
        self._connections: dict[Origin, aio.Channel] = {}
        self._was_unanswered = False

    async def begin(self, conversation: Conversation) -> None:
        route = self._route = self._target.grpc_routes[conversation.workload]
        channel = await self._connection_to(route.endpoint.origin)
        try:
            if not route.codec:
                await self._target.reflect(route, channel, conversation)
        except TurnError:
            self._was_unanswered = True
            raise
        if route.holds_stream:
            await super().begin(conversation)
        elif route.server_issues_session:
            conversation.session = ""

    async def send(self, conversation: Conversation) -> Reply:
        try:
            if self._route.holds_stream:
                return await super().send(conversation)
            reply = await self._call(conversation)
        except TurnError as error:
            self._was_unanswered = error.kind in UNANSWERED
            raise
        except asyncio.CancelledError:
            self._was_unanswered = True
            raise
        conversation.session = reply.session or conversation.session
        return reply

    async def review(self, conversation: Conversation) -> None:
        if self._route.holds_stream:
            await super().review(conversation)

    def last_request(self) -> str:
        codec = self._route.codec if self._last_frame else None
        return f"{codec.path}\n{self._last_frame.decode()}" if codec else ""

    async def open_connection(
        self, request: Request, framing: FrameSink, conversation: Conversation
    ) -> connection.SessionStream:
        target, codec = self._target, self._route.codec
        assert codec
        start = self._connections[request.origin].stream_stream(codec.path, bytes, bytes)
        call = start(metadata=connection.metadata_of(request))
        most_bytes = target.spec.max_reply_bytes
        return connection.SessionStream(call, codec, framing, most_bytes, target.tasks)

    async def _connection_to(self, origin: Origin) -> aio.Channel:
        """grpcio waits up to two minutes to connect again, which would lengthen every outage."""
        while self._was_unanswered and self._connections:
            _, old = self._connections.popitem()
            self._target.connections.discard(old)
            await old.close()
        if not (channel := self._connections.get(origin)):
            channel = self._connections[origin] = self._target.connector.channel_to(origin)
            self._target.connections.add(channel)
        self._was_unanswered = True  # It stays so if the timeout ends the wait.
        await connection.try_to_connect(channel)
        self._was_unanswered = False
        return channel

    async def _call(self, conversation: Conversation) -> Reply:
        route, codec = self._route, self._route.codec
        assert codec
        self._last_frame = route.body.json(conversation)
        message, channel = codec.encode(self._last_frame), self._connections[route.endpoint.origin]
        metadata = connection.metadata_of(route.endpoint.request(conversation))
        try:
            if codec.streams_back:
                call = channel.unary_stream(codec.path, bytes, bytes)(message, metadata=metadata)
                return await self._read_stream(call, codec)
            response = await channel.unary_unary(codec.path, bytes, bytes)(
                message, metadata=metadata
            )
        except aio.AioRpcError as error:
            raise turn_error(error, self._target.spec.max_reply_bytes) from None
        ended_ns = perf_counter_ns()
        return route.read(codec.decode(response), ended_ns)

    async def _read_stream(self, call: "aio.UnaryStreamCall[Any, bytes]", codec: Codec) -> Reply:
        """The turn lasts until the call ends, since its status may still say that it failed."""
        rules, frames, size = self._route.rules, [], 0
        if self._timer:
            self._timer.start_turn()
        try:
            async for response in call:
                now_ns, raw = perf_counter_ns(), codec.decode(response)
                frame = Frame(raw, now_ns, parse_json(raw))
                if not (rules.ignore and is_set(rules.ignore(frame.document))):
                    frames.append(frame)
                    self._time_piece(frame)
                    if (size := size + len(raw)) > rules.max_reply_bytes:
                        raise too_large(rules.max_reply_bytes)
        except aio.AioRpcError:
            if frames:
                self._target.meter.window.count("incomplete_answers", ("broken_off", ERROR_EVENT))
            raise
        except asyncio.CancelledError:
            if self._timer:
                self._timer.note_timeout()
            raise
        finally:
            call.cancel()
        ended_ns = perf_counter_ns()
        if not frames:
            raise TurnError("empty", phrase("error.no_response"))
        reply = self._route.reply_from(frames)
        reply.ended_ns = ended_ns
        if rules.end and not reply.error and not any(is_set(rules.end(f.document)) for f in frames):
            self._target.meter.window.count("incomplete_answers", ("broken_off", NO_END))
            raise TurnError("bad_reply", phrase("error.stream_early", reply=excerpt(reply.raw)))
        return reply
