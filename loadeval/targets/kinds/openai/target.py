"""The target, and its channel, which keeps a session's history and answers tool calls."""

from asyncio import CancelledError
from functools import partial
from time import perf_counter_ns

import msgspec

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.reasoning import began_in_reasoning
from loadeval.core.template import Body, Placeholders, as_text
from loadeval.messages.phrase import phrase
from loadeval.scenario.chat import OpenAITarget
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel
from loadeval.targets.incomplete import count_cut, count_if_broken_off
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.model.endings import (
    BLOCKED,
    CONTENT_FILTER,
    CUT,
    is_from_filter,
    met_limit,
)
from loadeval.targets.kinds.model.interpreter import ParsedCall
from loadeval.targets.kinds.model.rules import AnswerRules
from loadeval.targets.kinds.openai.completion import Completion
from loadeval.targets.kinds.openai.history import ACKNOWLEDGED, History
from loadeval.targets.kinds.openai.route import OpenAIRoute
from loadeval.targets.kinds.over_http import ChannelOverHttp, TargetOverHttp
from loadeval.targets.kinds.route import build_routes

# A model that still calls tools after this many requests in one turn is taken to be looping.
MAX_TOOL_ROUNDS = 10
_encode = msgspec.json.Encoder().encode


class OpenAI(TargetOverHttp):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, OpenAITarget)
        self.routes = build_routes(scenario, partial(OpenAIRoute, spec), takes_batches=False)
        placeholders = Placeholders(scenario.captured)
        self.tool_results = {
            tool: Body(result, placeholders, f"target.tool_results.{tool}")
            for tool, result in spec.tool_results.items()
        }
        self.filter_errors = spec.filter_errors
        self.rules = AnswerRules(scenario, spec.final_tools)
        super().__init__(scenario, meter, (route.endpoint for route in self.routes.values()))

    def channel(self) -> Channel:
        return _OpenAIChannel(self)


class _OpenAIChannel(ChannelOverHttp):
    def __init__(self, target: OpenAI) -> None:
        super().__init__(target)
        self._target = target
        self._timer = ChunkTimer(target.meter)
        self._history = History()
        self._was_cut = False  # A token limit has made this turn's answer wrong.

    async def send(self, conversation: Conversation) -> Reply:
        target = self._target
        route = target.routes[conversation.workload]
        if conversation.turn == 1:
            self._history = History()
        self._was_cut = False
        self._history.add_user(conversation.message.in_one_text)

        texts: list[str] = []
        calls: list[ParsedCall] = []
        self._timer.start_turn()
        for _ in range(MAX_TOOL_ROUNDS):
            completion, ended_ns = await self._complete(conversation, route)
            if completion.answer:
                texts.append(completion.answer)
            new_calls = list(map(ParsedCall.of, completion.tool_calls.calls))
            calls += new_calls
            is_blocked = completion.finish_reason in BLOCKED
            if is_blocked or not any(call.name in target.tool_results for call in new_calls):
                break
        else:
            raise TurnError("bad_reply", phrase("error.tool_rounds", count=MAX_TOOL_ROUNDS))

        reply = route.interpreter.read("\n".join(texts), calls, conversation.task)
        reason = completion.finish_reason
        reply.raw = _encode({"messages": self._history.latest_answer, "finish_reason": reason})
        reply.ended_ns, reply.was_cut = ended_ns, self._was_cut
        has_reasoned = completion.has_reasoning_apart or completion.text.strip()
        only_reasoning = completion.text if has_reasoned and not (texts or calls) else None
        target.rules.apply(conversation, reply, reason, calls, only_reasoning)
        if is_blocked:
            self._history.forget_turn()
        elif completion.refused:
            reply.rejected = True
        return reply

    async def review(self, conversation: Conversation) -> None:
        self._target.rules.review(conversation)

    async def _complete(
        self, conversation: Conversation, route: OpenAIRoute
    ) -> tuple[Completion, int]:
        """Makes one request. Returns its completion, and perf_counter_ns at its last byte."""
        self._timer.start_request()
        completion, meter = Completion(self._timer), self._target.meter
        request = route.endpoint.request(conversation)
        body = route.encode_body(conversation, self._history.messages)
        try:
            _, whole_body, ended_ns = await self.fetch(
                conversation, request, body, completion.feed if route.streams else None
            )
            completion.finish(whole_body, ended_ns)
        except CancelledError:
            self._close(completion, route, len(body))
            if route.streams:
                self._timer.note_timeout()
            raise
        except TurnError as error:
            if not is_from_filter(error, self._target.filter_errors):
                has_begun = completion.stream.has_begun
                count_if_broken_off(meter.window, error, has_begun)
                if has_begun or completion.finish_reason:
                    self._close(completion, route, len(body))
                raise
            completion.finish_reason, ended_ns = CONTENT_FILTER, perf_counter_ns()
        self._close(completion, route, len(body))
        if completion.finish_reason in CUT:
            at_own_limit = met_limit(completion.finish_reason, completion.usage, route.token_limit)
            count_cut(meter.window, completion.finish_reason, at_own_limit)
            self._was_cut = self._was_cut or not at_own_limit
        try:
            self._history.add_answer(completion, partial(self._tool_result, conversation))
        except RecursionError:
            raise TurnError("bad_reply", phrase("error.too_deep")) from None
        return completion, ended_ns

    def _close(self, completion: Completion, route: OpenAIRoute, sent_bytes: int) -> None:
        """Times and counts what the model wrote, and takes the answer out of it."""
        window, reason = self._target.meter.window, completion.finish_reason
        has_closed_reasoning = began_in_reasoning(completion.text)
        route.begins_in_reasoning |= has_closed_reasoning
        was_stopped = reason in CUT or (not reason and route.streams)
        completion.answer = completion.stream.close(
            is_all_reasoning=route.begins_in_reasoning and was_stopped and not has_closed_reasoning
        )
        completion.count_tokens(window, sent_bytes)
        if reason:
            self._target.rules.finish_reasons.count(window, reason)

    def _tool_result(self, conversation: Conversation, tool: str) -> str:
        canned = self._target.tool_results.get(tool)
        return as_text(canned.document(conversation)) if canned else ACKNOWLEDGED
