"""The target, and its channel, which keeps a session's history and answers tool calls."""

from asyncio import CancelledError
from functools import partial
from typing import Any

import msgspec

from loadeval.core.conversation import DIALOGUES, Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import Body, Placeholders, as_text
from loadeval.scenario.chat import OpenAITarget
from loadeval.scenario.dialogues import TOKEN_LIMIT
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel
from loadeval.targets.incomplete import count_cut, count_if_broken_off
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.openai.completion import Completion
from loadeval.targets.kinds.openai.history import (
    AssistantMessage,
    ChatMessage,
    FunctionCall,
    ToolCall,
    ToolResult,
    UserMessage,
)
from loadeval.targets.kinds.openai.interpreter import ParsedCall, json_object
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
        self.has_shown_slots = False
        super().__init__(scenario, meter, (route.endpoint for route in self.routes.values()))

    def channel(self) -> Channel:
        return _OpenAIChannel(self)


class _OpenAIChannel(ChannelOverHttp):
    def __init__(self, target: OpenAI) -> None:
        super().__init__(target)
        self._target = target
        self._timer = ChunkTimer(target.meter)
        self._history: list[ChatMessage] = []
        self._was_cut = False  # An answer in this conversation met a token limit of the server's.

    async def send(self, conversation: Conversation) -> Reply:
        target, message = self._target, conversation.message
        route = target.routes[conversation.workload]
        if conversation.turn == 1:
            self._history = []
        if not conversation.replies:
            self._was_cut = False
        said = message.text if message.text2 is None else f"{message.text}\n{message.text2}"
        self._history.append(UserMessage(said))
        answer_start = len(self._history)

        texts: list[str] = []
        calls: list[ParsedCall] = []
        self._timer.start_turn()
        for _ in range(MAX_TOOL_ROUNDS):
            completion, ended_ns = await self._complete(conversation, route)
            if text := "".join(completion.texts):
                texts.append(text)
            new_calls = self._add_to_history(conversation, text, completion)
            calls += new_calls
            if not any(call.name in target.tool_results for call in new_calls):
                break
        else:
            raise TurnError("bad_reply", f"still calling tools after {MAX_TOOL_ROUNDS} rounds")

        reply = route.interpreter.read("\n".join(texts), calls, conversation.task)
        if completion.refused or completion.finish_reason == "content_filter":
            reply.rejected = True
        if any(call.name in target.final_tools for call in calls):
            reply.done = True
        answer = self._history[answer_start:]
        reply.raw = _encode({"messages": answer, "finish_reason": completion.finish_reason})
        reply.ended_ns = ended_ns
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
        body = route.encode_body(conversation, self._history)
        try:
            _, whole_body, ended_ns = await self.fetch(
                conversation, request, body, completion.feed if route.streams else None
            )
            completion.finish(whole_body, ended_ns, meter)
        except CancelledError:
            if route.streams:
                self._timer.note_timeout()
            raise
        except TurnError as error:
            count_if_broken_off(meter.window, error, completion.has_begun)
            raise
        if reason := completion.cut_reason():
            at_own_limit = completion.met_limit(route.token_limit)
            count_cut(meter.window, reason, at_own_limit)
            self._was_cut = self._was_cut or not at_own_limit
        return completion, ended_ns

    def _add_to_history(
        self, conversation: Conversation, text: str, completion: Completion
    ) -> list[ParsedCall]:
        """Adds the answer, with the result that servers demand for each call. Returns the calls."""
        history, parsed_calls = self._history, []
        message = AssistantMessage(text)
        history.append(message)
        for call in completion.calls.values():
            # Broken arguments are a wrong answer. Sent back, they would fail the next request.
            parsed = json_object("".join(call.arguments).strip() or "{}")
            name = f"{call.name} (bad JSON)" if parsed is None else call.name
            arguments = parsed or {}
            parsed_calls.append(ParsedCall(name, arguments))

            call_id = call.id or f"call{len(history):05}"
            function = FunctionCall(call.name, as_text(arguments))
            message.tool_calls.append(ToolCall(call_id, "function", function))
            canned = self._target.tool_results.get(call.name)
            result = as_text(canned.document(conversation)) if canned else "ok"
            history.append(ToolResult(call_id, result))
        return parsed_calls
