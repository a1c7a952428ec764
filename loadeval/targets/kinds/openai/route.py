"""Builds one workload's chat completion requests."""

from typing import Any

import msgspec

from loadeval.core.conversation import Conversation
from loadeval.scenario.chat import OpenAITarget
from loadeval.targets.kinds.model.endings import token_limit_in
from loadeval.targets.kinds.model.interpreter import AnswerInterpreter
from loadeval.targets.kinds.route import RouteSpec

_PATH = "/chat/completions"
_encode = msgspec.json.Encoder().encode


class OpenAIRoute:
    def __init__(self, target: OpenAITarget, spec: RouteSpec) -> None:
        api_key = {"Authorization": f"Bearer {target.api_key}"} if target.api_key else {}
        url = spec.url_below(target.url, _PATH, usual_path=_PATH)
        self.endpoint = spec.endpoint("POST", url, api_key | target.headers)

        request: dict[str, Any] = {"model": target.model, "stream": target.stream, "messages": []}
        if target.system:
            request["messages"] = [{"role": "system", "content": target.system}]
        added = spec.added_keys()
        self.streams = bool(added.get("stream", target.stream))
        if self.streams:
            request["stream_options"] = {"include_usage": True}
        request |= added
        # Tools are kept out of the template, since braces in their texts are no placeholders.
        tools = request.pop("tools", target.tools)
        self._tools = {"tools": msgspec.Raw(_encode(tools))} if tools else {}
        request = {key: value for key, value in request.items() if value is not None}
        self._body = spec.body(request, "system or request")
        self.token_limit = token_limit_in(request)

        function = spec.suite.function if spec.suite else ""
        self.interpreter = AnswerInterpreter(spec.reply_paths, spec.reader, function, bool(tools))
        # This is set once an answer has closed reasoning that it never opened.
        self.begins_in_reasoning = False

    def encode_body(self, conversation: Conversation, history: list[msgspec.Raw]) -> bytes:
        request = self._body.document(conversation)
        messages = [*request.get("messages", ()), *history]
        return _encode({**request, **self._tools, "messages": messages})
