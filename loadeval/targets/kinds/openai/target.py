"""`kind: openai`: chat completions, with history, a system prompt and tools."""

from asyncio import CancelledError
from typing import Any

import msgspec

from loadeval.core.conversation import DIALOGUES, Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import Body, Placeholders, as_text
from loadeval.scenario.chat import OpenAITarget
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.targets.base import Channel, Target
from loadeval.targets.fixed import added_request, below, suites_by_workload
from loadeval.targets.framing.sse import ChunkTimer
from loadeval.targets.kinds.openai.answer import Answer
from loadeval.targets.kinds.openai.meaning import Meaning, json_object
from loadeval.targets.transport.agent import Web, WebChannel
from loadeval.targets.transport.request import Endpoint

MAX_TOOL_ROUNDS = 10
_PATH = "/chat/completions"
_encode = msgspec.json.Encoder().encode


class _Route:
    def __init__(self, spec: OpenAITarget, suite: Suite | None, names: Placeholders) -> None:
        place = f"suite '{suite.name}'" if suite else "target"
        key = {"Authorization": f"Bearer {spec.api_key}"} if spec.api_key else {}
        url = below(spec.url, _PATH, suite, _PATH)
        self.endpoint = Endpoint("POST", url, key | spec.headers, names, place)
        request: dict[str, Any] = {"model": spec.model, "stream": spec.stream, "messages": []}
        if spec.system:
            request["messages"] = [{"role": "system", "content": spec.system}]
        added = added_request(spec, suite)
        self.streams = bool(added.get("stream", spec.stream))
        if self.streams:
            request["stream_options"] = {"include_usage": True}
        request |= added
        tools = request.pop("tools", spec.tools)
        request = {key: value for key, value in request.items() if value is not None}
        self._body = Body(request, names, f"{place}: system or request")
        self._tools = {"tools": msgspec.Raw(_encode(tools))} if tools else {}
        paths = (suite and suite.reply) or spec.reply
        self.meaning = Meaning(paths, suite.function if suite else "", bool(tools))

    def encode(self, conversation: Conversation, history: list[Any]) -> bytes:
        request = self._body.document(conversation)
        messages = [*request.get("messages", ()), *history]
        return _encode({**request, **self._tools, "messages": messages})


class OpenAI(Target):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, OpenAITarget)
        names = Placeholders(scenario.captured)
        self.web = Web(scenario, meter)
        self.routes = {s: _Route(spec, x, names) for s, x in suites_by_workload(scenario).items()}
        self.results = {
            tool: Body(result, names, f"target.tool_results.{tool}")
            for tool, result in spec.tool_results.items()
        }
        self.final_tools = frozenset(spec.final_tools)
        self.has_shown_slots = False

    def channel(self) -> Channel:
        return OpenAIChannel(self)


class OpenAIChannel(WebChannel):
    def __init__(self, target: OpenAI) -> None:
        super().__init__(target.web)
        self._target, self._meter = target, target.web.meter
        self._pace = ChunkTimer(self._meter)
        self._history: list[Any] = []

    async def open(self, conversation: Conversation) -> None:
        for origin in {route.endpoint.origin for route in self._target.routes.values()}:
            await self.connect(origin)

    async def send(self, conversation: Conversation) -> Reply:
        target, message = self._target, conversation.message
        route = target.routes[conversation.workload]
        if conversation.turn == 1:
            self._history = []
        history, start = self._history, len(self._history) + 1
        said = message.text if message.text2 is None else f"{message.text}\n{message.text2}"
        history.append({"role": "user", "content": said})
        texts: list[str] = []
        calls: list[tuple[str, dict[str, Any]]] = []
        self._pace.start()
        for _ in range(MAX_TOOL_ROUNDS):
            answer, ended_ns = await self._complete(conversation, route)
            text = "".join(answer.texts)
            texts += [text] if text else []
            calls += (new := self._remember(conversation, text, answer))
            if not any(name in target.results for name, _ in new):
                break
        else:
            raise TurnError("bad_reply", f"still calling tools after {MAX_TOOL_ROUNDS} rounds")
        reply = route.meaning.read("\n".join(texts), calls, conversation.task)
        if answer.refused or answer.finish_reason == "content_filter":
            reply.rejected = True
        if any(name in target.final_tools for name, _ in calls):
            reply.done = True
        reply.raw = _encode({"messages": history[start:], "finish_reason": answer.finish_reason})
        reply.ended_ns = ended_ns
        return reply

    async def _complete(self, conversation: Conversation, route: _Route) -> tuple[Answer, int]:
        answer = Answer(self._pace)
        request, body = (
            route.endpoint.request(conversation),
            route.encode(conversation, self._history),
        )
        try:
            _, whole, ended_ns = await self.fetch(
                conversation, request, body, answer.feed if route.streams else None
            )
        except CancelledError:
            if route.streams:
                self._pace.timed_out()
            raise
        answer.finish(whole, ended_ns, self._meter)
        return answer, ended_ns

    def _remember(
        self, conversation: Conversation, text: str, answer: Answer
    ) -> list[tuple[str, dict[str, Any]]]:
        """Adds the answer to the history, with the result that servers demand for every call."""
        history, calls = self._history, []
        message: dict[str, Any] = {"role": "assistant", "content": text}
        history.append(message)
        for call in answer.calls.values():
            # Broken arguments are a wrong answer. Sent back, they would fail the next request.
            parsed = json_object("".join(call.arguments).strip() or "{}")
            arguments = parsed or {}
            calls.append((f"{call.name} (bad JSON)" if parsed is None else call.name, arguments))
            call_id = call.id or f"call{len(history):05}"
            function = {"name": call.name, "arguments": as_text(arguments)}
            message.setdefault("tool_calls", []).append(
                {"id": call_id, "type": "function", "function": function}
            )
            canned = self._target.results.get(call.name)
            result = as_text(canned.document(conversation)) if canned else "ok"
            history.append({"role": "tool", "tool_call_id": call_id, "content": result})
        return calls

    async def review(self, conversation: Conversation) -> None:
        """A model shows slots only now and then: each turn is judged by the next showing."""
        if conversation.workload != DIALOGUES:
            return
        held: dict[str, Any] = {}
        waiting: list[Reply] = []
        for reply in conversation.replies:
            waiting.append(reply)
            if type(reply.slots) is dict:
                self._target.has_shown_slots = True
                held = held | {k: v for k, v in reply.slots.items() if v is not None}
                for earlier in waiting:
                    earlier.slots = held
                waiting.clear()
        # Once the model is known to show slots, a dialogue with none has missed them.
        for reply in waiting if self._target.has_shown_slots else ():
            reply.slots = held
