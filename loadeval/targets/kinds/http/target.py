"""The target, and its two channels: one that only maps a JSON reply, and one that does the rest."""

from asyncio import CancelledError
from functools import partial
from time import perf_counter_ns

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.messages.phrase import phrase
from loadeval.scenario.protocols import NamedTarget
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import HttpTarget
from loadeval.targets.base import Channel
from loadeval.targets.incomplete import BrokenOff, count_cut, count_if_broken_off
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.http.route import HttpRoute
from loadeval.targets.kinds.http.streamed import StreamedReply
from loadeval.targets.kinds.model.endings import (
    BLOCKED,
    BROKEN_OFF,
    CONTENT_FILTER,
    CUT,
    is_from_filter,
    met_limit,
)
from loadeval.targets.kinds.model.interpreter import ParsedCall
from loadeval.targets.kinds.model.rules import AnswerRules
from loadeval.targets.kinds.over_http import ChannelOverHttp, TargetOverHttp
from loadeval.targets.kinds.route import build_routes
from loadeval.targets.mapping import parse_json
from loadeval.targets.transport.request import Request


class Http(TargetOverHttp):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, HttpTarget)
        is_named = isinstance(spec, NamedTarget)
        self.routes = build_routes(scenario, partial(HttpRoute, meter), takes_batches=not is_named)
        self.filter_errors = spec.filter_errors if isinstance(spec, NamedTarget) else []
        self.rules = AnswerRules(scenario, spec.final_tools)
        super().__init__(scenario, meter, (route.endpoint for route in self.routes.values()))

    def channel(self) -> Channel:
        if any(route.streams or route.reads_more_than_text for route in self.routes.values()):
            return StreamChannel(self)
        return _WholeReplyChannel(self)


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


class StreamChannel(ChannelOverHttp):
    """It reads a reply that comes whole as a stream of one event."""

    def __init__(self, target: Http) -> None:
        super().__init__(target)
        self._routes, self._rules, self._meter = target.routes, target.rules, target.meter
        self.timer, self._filter_errors = ChunkTimer(target.meter), target.filter_errors

    async def send(self, conversation: Conversation) -> Reply:
        route = self._routes[conversation.workload]
        self.timer.start_turn()
        request = route.constant_request or route.request(conversation)
        return await self.read_stream(conversation, route, request, route.encode_body(conversation))

    async def review(self, conversation: Conversation) -> None:
        self._rules.review(conversation, self._routes[conversation.workload].carries_slots)

    async def read_stream(
        self, conversation: Conversation, route: HttpRoute, request: Request, body: bytes
    ) -> Reply:
        """Sends the request and reads its answer. The caller has started the timer."""
        streamed, mapped = StreamedReply(route, conversation, self.timer), None
        details = streamed.details
        try:
            _, whole_body, ended_ns = await self.fetch(
                conversation, request, body, streamed.feed if route.streams else None
            )
            mapped = self._finish(route, streamed, whole_body, ended_ns)
        except CancelledError:
            self._close(route, streamed, len(body))
            if route.streams:
                self.timer.note_timeout()
            raise
        except TurnError as error:
            if not (route.is_named and is_from_filter(error, self._filter_errors)):
                count_if_broken_off(self._meter.window, error, streamed.has_begun)
                if streamed.has_begun:
                    self._close(route, streamed, len(body))
                raise
            details.finish_reason, ended_ns = CONTENT_FILTER, perf_counter_ns()
        text, reason = self._close(route, streamed, len(body)), details.finish_reason
        calls = list(map(ParsedCall.of, details.calls))
        if reason in BLOCKED:
            reply, calls = Reply(), []
            if conversation.history:  # A blocked message would get each later one blocked too.
                conversation.history.pop()
        else:
            reply = route.reply_of(conversation, mapped, text, calls, streamed.found)
        reply.raw, reply.ended_ns = reply.raw or streamed.raw(), ended_ns
        if reason in CUT:
            at_own_limit = met_limit(reason, details.usage(), route.token_limit)
            count_cut(self._meter.window, reason, at_own_limit)
            reply.was_cut = not at_own_limit
        may_have_reasoned = not (reply.error or reply.unread or streamed.answer.was_replaced)
        only_reasoning = (
            streamed.written().strip() if may_have_reasoned and reply.is_empty() else ""
        )
        self._rules.apply(conversation, reply, reason, calls, only_reasoning or None)
        if session := reply.session or streamed.found.get("session"):
            conversation.session = str(session)
        return reply

    def _finish(
        self, route: HttpRoute, streamed: StreamedReply, whole_body: bytes, ended_ns: int
    ) -> Reply | None:
        """Returns what the `reply` paths make of an answer that came whole, for `kind: http`."""
        mapped = None
        try:
            is_whole = not route.streams or (whole_body and route.dialect.format != "text")
            document = parse_json(whole_body) if is_whole else None
        except TurnError:
            if not route.streams or route.dialect.format == "sse":
                raise
            is_whole = False  # Some servers label their lines of JSON as one document.
        if is_whole:
            mapped = None if route.is_named else route.read(whole_body, ended_ns)
            streamed.add_whole(whole_body, document, mapped.written() if mapped else "")
        else:
            streamed.finish(whole_body, ended_ns)
        if (reason := streamed.details.finish_reason) in BROKEN_OFF:
            raise BrokenOff(
                "target_error", phrase("error.its_finish_reason", reason=reason), reason
            )
        if not route.reader.flags.error(streamed.found.get("error")):
            streamed.check_end()
        return mapped

    def _close(self, route: HttpRoute, streamed: StreamedReply, sent_bytes: int) -> str:
        """Times and counts what came, and returns the answer in it."""
        text, window, details = streamed.close(), self._meter.window, streamed.details
        if route.counts_tokens:
            usage = details.usage()
            usage.count(window)
            usage.count_writing(window, streamed.answer.writing_ns, bool(streamed.reasoning))
            if not (usage.prompt_tokens and usage.completion_tokens):
                usage.count_estimate(window, sent_bytes, len(streamed.written().encode()))
        if details.finish_reason:
            self._rules.finish_reasons.count(window, details.finish_reason)
        return text
