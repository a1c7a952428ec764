"""Reads a model's tool calls, JSON answer or bare label as intent, slots and entities."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from loadeval.core.conversation import Reply
from loadeval.targets.mapping import ReplyMapping, own_name_paths

_FENCED_OBJECT = re.compile(r"```(?:json)?\s*(\{.*?\})\s*```", re.DOTALL | re.IGNORECASE)
_decode_object = msgspec.json.Decoder(dict).decode
# Inside an answer, `error` is the model's word and not the server's.
_OWN_NAMES = own_name_paths("session", "error", "items")
# Models put these round a label: quotes, Markdown and a full stop.
_DECORATION = "\"'`*.。"


class ParsedCall(NamedTuple):
    name: str
    arguments: dict[str, Any]


def json_object(text: str) -> dict[str, Any] | None:
    try:
        found: dict[str, Any] = _decode_object(text)
    except (ValueError, RecursionError):
        return None
    return found


class AnswerInterpreter:
    def __init__(self, paths: dict[str, str] | None, function: str, has_tools: bool) -> None:
        """`function` is the suite's, or empty for dialogues."""
        self._mapping = ReplyMapping(paths or _OWN_NAMES)
        self._has_paths, self._function, self._has_tools = bool(paths), function, has_tools

    def read(self, text: str, calls: Sequence[ParsedCall], task_columns: Collection[str]) -> Reply:
        document = _json_in(text) if "{" in text else None
        reply = Reply() if document is None else self._mapping.map(document)
        if reply.text is None:
            reply.text = text or None
        if document and reply.slots is None and not self._has_paths:
            reply.slots = self._other_keys_as_slots(document, task_columns)
        slot_sets = [reply.slots] if type(reply.slots) is dict else []
        if calls:
            names = list(dict.fromkeys(call.name for call in calls))
            reply.intent = names[0] if len(names) == 1 else names
            slot_sets += [call.arguments for call in calls]
            reply.slots = {
                name: value
                for slots in slot_sets
                for name, value in slots.items()
                if value is not None
            }
        elif document is None and text:
            self._read_label(text.strip().strip(_DECORATION), reply)
        if self._function and reply.entities is None and type(reply.slots) is dict:
            reply.entities = _as_entities(slot_sets)
        return reply

    def _other_keys_as_slots(
        self, document: dict[str, Any], task_columns: Collection[str]
    ) -> dict[str, Any] | None:
        """In a dialogue, only a key named like a column tells slots from any other JSON."""
        others = {key: value for key, value in document.items() if key not in _OWN_NAMES}
        columns = {column.casefold() for column in task_columns}
        if self._function or any(key.casefold() in columns for key in others):
            return others
        return None

    def _read_label(self, label: str, reply: Reply) -> None:
        if self._function in ("intent", "rejection"):
            if self._has_tools:
                reply.rejected = True  # The model chose no tool.
            else:
                reply.intent = label
        elif self._function == "similarity":
            reply.score = label
        elif self._function == "sensitive" and label.casefold() in ("yes", "no", "true", "false"):
            reply.sensitive = label


def _as_entities(slot_sets: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The sets are read one by one, since parallel calls may give one name different values."""
    entities = []
    for slots in slot_sets:
        for name, value in slots.items():
            items = value if type(value) is list else [value]
            entities += [
                {"entity": name, "value": item} for item in items if item not in (None, "")
            ]
    return entities


def _json_in(text: str) -> dict[str, Any] | None:
    if (whole := json_object(text)) is not None:
        return whole
    # Only the first fence is tried, since a search from every fence could take quadratic time.
    fenced = _FENCED_OBJECT.match(text, max(text.find("```"), 0))
    return json_object(fenced[1]) if fenced else None
