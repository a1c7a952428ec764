"""The target, and its channel, which keeps a session's history and answers tool calls."""

from asyncio import CancelledError
from functools import partial
from time import perf_counter_ns
from typing import Any

import msgspec

from loadeval.core.conversation import DIALOGUES, Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.reasoning import began_in_reasoning
from loadeval.core.template import Body, Placeholders, as_text
from loadeval.scenario.chat import OpenAITarget
from loadeval.scenario.dialogues import TOKEN_LIMIT
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel
from loadeval.targets.incomplete import count_cut, count_if_broken_off
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.openai.completion import Completion
from loadeval.targets.kinds.openai.endings import (
    BLOCKED,
    CONTENT_FILTER,
    CUT,
    FinishReasons,
    is_from_filter,
)
from loadeval.targets.kinds.openai.history import ACKNOWLEDGED, History
from loadeval.targets.kinds.openai.interpreter import ParsedCall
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
        self.final_tools = frozenset(spec.final_tools)
        self.unjudged = frozenset(scenario.unjudged)
        self.finish_reasons = FinishReasons()
        self.has_shown_slots = False
        super().__init__(scenario, meter, (route.endpoint for route in self.routes.values()))

    def channel(self) -> Channel:
        return _OpenAIChannel(self)


class _OpenAIChannel(ChannelOverHttp):
    def __init__(self, target: OpenAI) -> None:
        super().__init__(target)
        self._target = target
        self._timer = ChunkTimer(target.meter)
        self._history = History()
        self._was_cut = False  # A token limit has made an answer in this conversation wrong.

    async def send(self, conversation: Conversation) -> Reply:
        target, message = self._target, conversation.message
        route = target.routes[conversation.workload]
        if conversation.turn == 1:
            self._history = History()
        if not conversation.replies:
            self._was_cut = False
        said = message.text if message.text2 is None else f"{message.text}\n{message.text2}"
        self._history.add_user(said)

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
            raise TurnError("bad_reply", f"still calling tools after {MAX_TOOL_ROUNDS} rounds")

        reply = route.interpreter.read("\n".join(texts), calls, conversation.task)
        reason = completion.finish_reason
        reply.raw = _encode({"messages": self._history.latest_answer, "finish_reason": reason})
        reply.ended_ns = ended_ns
        if is_blocked:
            self._read_as_blocked(conversation, route, reply)
        elif completion.refused:
            reply.rejected = True
        elif not (texts or calls) and (completion.has_reasoning_apart or completion.text.strip()):
            if reason not in CUT:
                raise TurnError(
                    "empty", f"the model reasoned but gave no answer: {completion.text}"
                )
            # The server did as it was asked, so the turn has not failed. But it cannot be right.
            reply.text, reply.rejected, self._was_cut = "", False, True
        if any(call.name in target.final_tools for call in calls):
            reply.done = True
        return reply

    async def review(self, conversation: Conversation) -> None:
        """A model shows slots only now and then, so each turn is judged by the next showing."""
        if self._was_cut:
            conversation.outcome = TOKEN_LIMIT
        if conversation.workload != DIALOGUES:
            return
        slots: dict[str, Any] = {}
        not_yet_judged: list[Reply] = []
        for reply in conversation.replies:
            not_yet_judged.append(reply)
            if type(reply.slots) is dict:
                self._target.has_shown_slots = True
                shown = {name: value for name, value in reply.slots.items() if value is not None}
                slots = slots | shown
                for earlier in not_yet_judged:
                    earlier.slots = slots
                not_yet_judged.clear()
        # Once the model is known to show slots, a dialogue with none has missed them.
        if self._target.has_shown_slots:
            for reply in not_yet_judged:
                reply.slots = slots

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
            if not is_from_filter(error):
                has_begun = completion.stream.has_begun
                count_if_broken_off(meter.window, error, has_begun)
                if has_begun or completion.finish_reason:
                    self._close(completion, route, len(body))
                raise
            completion.finish_reason, ended_ns = CONTENT_FILTER, perf_counter_ns()
        self._close(completion, route, len(body))
        if completion.finish_reason in CUT:
            at_own_limit = completion.met_limit(route.token_limit)
            count_cut(meter.window, completion.finish_reason, at_own_limit)
            self._was_cut = self._was_cut or not at_own_limit
        try:
            self._history.add_answer(completion, partial(self._tool_result, conversation))
        except RecursionError:
            raise TurnError("bad_reply", "the message is nested too deeply") from None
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
            self._target.finish_reasons.count(window, reason)

    def _read_as_blocked(
        self, conversation: Conversation, route: OpenAIRoute, reply: Reply
    ) -> None:
        if conversation.workload in self._target.unjudged:
            # With no judge to count rejections, a filter that blocked every prompt would pass.
            raise TurnError("target_error", "a content filter blocked the prompt or its answer")
        self._history.forget_turn()
        reply.rejected, reply.unread = True, ()  # Whatever came before the block is no answer.
        if route.seeks_sensitive_text:
            reply.sensitive = True

    def _tool_result(self, conversation: Conversation, tool: str) -> str:
        canned = self._target.tool_results.get(tool)
        return as_text(canned.document(conversation)) if canned else ACKNOWLEDGED
