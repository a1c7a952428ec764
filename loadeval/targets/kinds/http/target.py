"""The target, and a channel for each way of replying: all at once, or as a stream."""

from asyncio import CancelledError
from functools import partial

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import HttpTarget
from loadeval.targets.base import Channel
from loadeval.targets.incomplete import count_if_broken_off
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.http.route import HttpRoute
from loadeval.targets.kinds.http.streamed import StreamDialect, StreamedReply
from loadeval.targets.kinds.over_http import ChannelOverHttp, TargetOverHttp
from loadeval.targets.kinds.route import build_routes


class Http(TargetOverHttp):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, HttpTarget)
        self.routes = build_routes(scenario, partial(HttpRoute, spec))
        self._stream = StreamDialect(spec.stream) if spec.stream else None
        super().__init__(scenario, meter, (route.endpoint for route in self.routes.values()))

    def channel(self) -> Channel:
        return _StreamChannel(self, self._stream) if self._stream else _WholeReplyChannel(self)


class _WholeReplyChannel(ChannelOverHttp):
    def __init__(self, target: Http) -> None:
        super().__init__(target)
        self._routes = target.routes

    async def send(self, conversation: Conversation) -> Reply:
        route = self._routes[conversation.workload]
        request = route.constant_request or route.request(conversation)
        _, body, ended_ns = await self.fetch(conversation, request, route.encode_body(conversation))
        reply = route.read(body, ended_ns)
        if reply.session:
            conversation.session = reply.session
        return reply


class _StreamChannel(ChannelOverHttp):
    def __init__(self, target: Http, dialect: StreamDialect) -> None:
        super().__init__(target)
        self._routes, self._dialect = target.routes, dialect
        self._meter, self._timer = target.meter, ChunkTimer(target.meter)

    async def send(self, conversation: Conversation) -> Reply:
        route = self._routes[conversation.workload]
        self._timer.start_turn()
        streamed = StreamedReply(self._dialect, route, self._timer)
        request = route.constant_request or route.request(conversation)
        try:
            _, whole_body, ended_ns = await self.fetch(
                conversation, request, route.encode_body(conversation), streamed.feed
            )
            reply = streamed.finish(whole_body, ended_ns)
        except CancelledError:
            self._timer.note_timeout()
            raise
        except TurnError as error:
            count_if_broken_off(self._meter.window, error, streamed.has_begun)
            raise
        if reply.session:
            conversation.session = reply.session
        return reply
