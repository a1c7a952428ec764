"""A session's messages, in the shape in which they are sent back to the model."""

from collections.abc import Callable

import msgspec
from msgspec import Raw

from loadeval.targets.kinds.model.pieces import Fields, joined_fields
from loadeval.targets.kinds.openai.completion import Completion

# This stands for a tool's result that the scenario does not give, and for the model's answer to it.
ACKNOWLEDGED = "ok"
_encode = msgspec.json.Encoder().encode


class History:
    """The model's messages go back as they came, since servers check their own fields in them."""

    def __init__(self) -> None:
        self.messages: list[Raw] = []
        # This holds what was said since the user's last message, without the server's own fields.
        self.latest_answer: list[Fields] = []
        self._turn_start = 0
        self._acknowledgement: Fields | None = None

    def add_user(self, text: str) -> None:
        if self._acknowledgement:  # Mistral refuses a user's message straight after a tool's.
            self._add(self._acknowledgement)
        self._acknowledgement, self.latest_answer, self._turn_start = None, [], len(self.messages)
        self._add({"role": "user", "content": text})

    def forget_turn(self) -> None:
        """A message that a filter has blocked would get each later one blocked too."""
        del self.messages[self._turn_start :]
        self._acknowledgement = None

    def add_answer(self, completion: Completion, result_of: Callable[[str], str]) -> None:
        """Adds the model's message, and the result that servers demand for each tool call."""
        calls, results = [], []
        for number, call in enumerate(completion.tool_calls.calls, len(self.messages) + 1):
            call_id = call.id or f"call{number:05}"
            # Sent back, arguments that are not JSON would fail the next request.
            arguments = "".join(call.arguments) if call.parsed_arguments() else "{}"
            function = {"name": call.name, "arguments": arguments}
            own_fields = joined_fields(call.other_fields)
            calls.append({"id": call_id, "type": "function", "function": function} | own_fields)
            result = result_of(call.name)
            results.append({"role": "tool", "tool_call_id": call_id, "content": result})
        shown: Fields = {"role": "assistant", "content": completion.text}
        if calls:
            shown["tool_calls"] = calls
        as_it_came = shown | completion.message()
        for message in as_it_came, *results:
            self._add(message)
        self.latest_answer += [shown, *results]
        self._acknowledgement = {"role": "assistant", "content": ACKNOWLEDGED} if calls else None
        if self._acknowledgement and "reasoning_content" in as_it_came:
            # DeepSeek demands the field in each message of a turn that has called a tool.
            self._acknowledgement["reasoning_content"] = ""

    def _add(self, message: Fields) -> None:
        self.messages.append(Raw(_encode(message)))
