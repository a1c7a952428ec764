"""The messages of a session's history, in the shape in which they are sent back to the model."""

from msgspec import Struct


class UserMessage(Struct, tag_field="role", tag="user"):
    content: str


class FunctionCall(Struct):
    name: str
    arguments: str


class ToolCall(Struct):
    id: str
    type: str
    function: FunctionCall


class AssistantMessage(Struct, tag_field="role", tag="assistant", omit_defaults=True):
    content: str
    tool_calls: list[ToolCall] = []


class ToolResult(Struct, tag_field="role", tag="tool"):
    tool_call_id: str
    content: str


ChatMessage = UserMessage | AssistantMessage | ToolResult
