"""Builds one workload's chat completion requests."""

from typing import Any

import msgspec

from loadeval.core.conversation import Conversation
from loadeval.scenario.chat import OpenAITarget
from loadeval.targets.kinds.openai.interpreter import AnswerInterpreter
from loadeval.targets.kinds.route import RouteSpec

_PATH = "/chat/completions"
# A request may limit the answer's tokens by any of these. The last two are those of llama.cpp and
# of Hugging Face's servers.
_LIMIT_KEYS = ("max_completion_tokens", "max_tokens", "n_predict", "max_new_tokens")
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
        # A limit that a placeholder fills is not known here, and stands as 0.
        limits = [request[key] for key in _LIMIT_KEYS if key in request]
        self.token_limit = min((one if type(one) is int else 0 for one in limits), default=None)

        function = spec.suite.function if spec.suite else ""
        self.interpreter = AnswerInterpreter(spec.reply_paths, spec.reader, function, bool(tools))
        self.seeks_sensitive_text = function == "sensitive"
        # This is set once an answer has closed reasoning that it never opened.
        self.begins_in_reasoning = False

    def encode_body(self, conversation: Conversation, history: list[msgspec.Raw]) -> bytes:
        request = self._body.document(conversation)
        messages = [*request.get("messages", ()), *history]
        return _encode({**request, **self._tools, "messages": messages})
