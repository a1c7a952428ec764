"""Reads a model's tool calls, JSON answer or bare label as intent, slots and entities."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from loadeval.core.conversation import REPLY_FIELDS, Reply
from loadeval.targets.mapping import ReplyMapping

_FENCED = re.compile(r"```(?:json)?\s*(\{.*?\})\s*```", re.DOTALL | re.IGNORECASE)
_decode_object = msgspec.json.Decoder(dict).decode
# Inside an answer, `error` is the model's word and not the server's.
_OWN_NAMES = {name: name for name in REPLY_FIELDS if name not in ("session", "error", "items")}


def json_object(text: str) -> dict[str, Any] | None:
    try:
        found: dict[str, Any] = _decode_object(text)
    except (ValueError, RecursionError):
        return None
    return found


class Meaning:
    def __init__(self, paths: dict[str, str] | None, function: str, has_tools: bool) -> None:
        """`function` is the suite's, or empty for dialogues."""
        self._mapping = ReplyMapping(paths or _OWN_NAMES)
        self._mapped, self._function, self._has_tools = bool(paths), function, has_tools

    def read(
        self, text: str, calls: Sequence[tuple[str, dict[str, Any]]], columns: Collection[str]
    ) -> Reply:
        """`columns` are the task's, which tell a JSON answer's slots from any other JSON."""
        document = _json_in(text) if "{" in text else None
        reply = Reply() if document is None else self._mapping.map(document)
        if reply.text is None:
            reply.text = text or None
        if document and reply.slots is None and not self._mapped:
            rest = {key: value for key, value in document.items() if key not in _OWN_NAMES}
            if self._function or {*map(str.casefold, rest)} & {*map(str.casefold, columns)}:
                reply.slots = rest
        given = [reply.slots] if type(reply.slots) is dict else []
        if calls:
            names = list(dict.fromkeys(name for name, _ in calls))
            reply.intent = names[0] if len(names) == 1 else names
            given += (arguments for _, arguments in calls)
            reply.slots = {k: v for slots in given for k, v in slots.items() if v is not None}
        elif document is None and text:
            self._read_label(text.strip().strip("\"'`*.。"), reply)
        if self._function and reply.entities is None and type(reply.slots) is dict:
            reply.entities = [
                {"entity": name, "value": item}
                for slots in given  # parallel calls may give one name different values
                for name, value in slots.items()
                for item in (value if type(value) is list else [value])
                if item not in (None, "")
            ]
        return reply

    def _read_label(self, label: str, reply: Reply) -> None:
        if self._function in ("intent", "rejection"):
            if self._has_tools:
                reply.rejected = True  # it chose no tool
            else:
                reply.intent = label
        elif self._function == "similarity":
            reply.score = label
        elif self._function == "sensitive" and label.casefold() in ("yes", "no", "true", "false"):
            reply.sensitive = label


def _json_in(text: str) -> dict[str, Any] | None:
    if (whole := json_object(text)) is not None:
        return whole
    fenced = _FENCED.match(text, max(text.find("```"), 0))
    return json_object(fenced[1]) if fenced else None
