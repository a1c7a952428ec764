"""Joins the pieces in which a message is streamed: its tool calls, and fields of any name."""

from collections.abc import Iterable
from itertools import chain, groupby
from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.template import as_text

Fields = dict[str, Any]  # Servers add fields of their own, so a message is free-form JSON.
# The pieces of these are always joined. Any other text that repeats in each chunk is kept once.
_STREAMED_TEXTS = frozenset(("text", "thinking", "reasoning", "reasoning_content", "summary"))
_decode_object = msgspec.json.Decoder(dict).decode


def joined_fields(pieces: Iterable[Fields]) -> Fields:
    by_name: dict[str, list[Any]] = {}
    for piece in pieces:
        for name, value in piece.items():
            if value is not None:
                by_name.setdefault(name, []).append(value)
    return {name: _joined(name, values) for name, values in by_name.items()}


def _joined(name: str, values: list[Any]) -> Any:
    types = set(map(type, values))
    if types == {str} and (name in _STREAMED_TEXTS or len(set(values)) > 1):
        return "".join(values)
    if types == {dict} and len(values) > 1:
        return joined_fields(values)
    if types == {list} and len(values) > 1:
        runs = groupby(chain.from_iterable(values), _part_of)
        return [_joined(name, list(run)) for _, run in runs]
    return values[-1]


def _part_of(item: Any) -> object:
    """It is equal for neighbours in a list that are pieces of one text."""
    if type(item) is dict and ("index" in item or _STREAMED_TEXTS.intersection(item)):
        return item.get("type"), item.get("index"), item.get("id")
    return object()


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: Any = None  # This is text, though a few servers send the object.


class _CallPiece(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    type: Any = None
    function: _Function | None = None


class RawCall(Struct):
    """A tool call as it came, still in pieces."""

    id: str = ""
    name: str = ""
    arguments: list[str] = []
    other_fields: list[Fields] = []  # Gemini's thought signature is one.

    def parsed_arguments(self) -> Fields | None:
        try:
            parsed: Fields = _decode_object("".join(self.arguments).strip() or "{}")
        except (ValueError, RecursionError):
            return None
        return parsed


class ToolCalls:
    def __init__(self) -> None:
        self.calls: list[RawCall] = []
        # This holds the latest call by index and id. None stands for any.
        self._latest: dict[tuple[int | None, str | None], RawCall] = {}

    def add(self, fields: Fields, is_whole: bool) -> None:
        piece = msgspec.convert(fields, _CallPiece)
        function, call_id = piece.function or _Function(), piece.id or None
        arguments = as_text(function.arguments)
        call = self._latest.get((piece.index, call_id))
        if not call and not function.name:  # Some servers give each piece an id of its own.
            call = self._latest.get((piece.index, None))
        if is_whole or not call or _begins_another(call, function.name, arguments):
            self.calls.append(call := RawCall())
        call.id, call.name = call.id or call_id or "", call.name or function.name or ""
        if arguments:
            call.arguments.append(arguments)
        if others := fields.keys() - _CallPiece.__struct_fields__:
            call.other_fields.append({name: fields[name] for name in sorted(others)})
        for index in piece.index, None:
            self._latest[index, call_id] = self._latest[index, None] = call


def _begins_another(call: RawCall, name: str | None, arguments: str) -> bool:
    """Some servers give parallel calls one index and no ids, so only their contents differ."""
    if not (name and call.name):
        return False
    has_ended = bool(call.arguments) and call.arguments[-1].rstrip().endswith("}")
    return name != call.name or (has_ended and arguments.lstrip().startswith("{"))
