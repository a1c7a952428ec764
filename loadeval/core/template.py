"""Text and JSON with {placeholders}, filled in from a conversation."""

import os
import re
from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any

import msgspec

from loadeval.core.conversation import Conversation
from loadeval.core.errors import InputError, suggest

Getter = Callable[[Conversation], Any]
# Any other brace is text, so GraphQL and JSON inside a string need no escapes. {{name}} is {name}.
_PLACEHOLDER = re.compile(r"\{(\{)?(\w+(?:\.[^{}\n]+)?)\}(?(1)\})")
_ATTRIBUTES = {
    "session": "session",
    "user": "user",
    "turn": "turn",
    "marker": "marker",
    "callback": "callback",
    "text": "message.text",
    "text2": "message.text2",
    "texts": "message.texts",
    "message": "message.in_one_text",
    "reply": "last_said",
}
# Each is the session's messages up to this place: with this turn's, or without it.
_HISTORIES = {"history": None, "earlier": -1}
# An object with only this key is sent as a text that holds the JSON of its value.
_AS_JSON_TEXT = "$json"


def _new_uuid() -> str:
    """A random UUID, of version 4. `str(uuid4())` takes twice as long, on every turn."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) % 4]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"


def _session_uuid(conversation: Conversation) -> Any:
    if "session_uuid" not in conversation.issued:
        conversation.issued = {**conversation.issued, "session_uuid": _new_uuid()}
    return conversation.issued["session_uuid"]


_MADE: dict[str, Getter] = {"uuid": lambda _: _new_uuid(), "session_uuid": _session_uuid}
FIXED_NAMES = (*_ATTRIBUTES, *_MADE, *_HISTORIES)
_encode = msgspec.json.Encoder().encode


def names_in(template: str) -> list[str]:
    return [name for escaped, name in _PLACEHOLDER.findall(template) if not escaped]


class Placeholders:
    """The names that a template may use: the fixed ones, tables' cells, and captured values."""

    def __init__(
        self,
        captured: Collection[str] = (),
        columns: Collection[str] = (),
        issued: Collection[str] = (),
    ) -> None:
        self._captured, self._issued = captured, issued
        # A target's requests may use {history}. This gives its messages, each as JSON.
        self.history: Callable[[Conversation], list[bytes]] | None = None
        # A task's columns may be named bare, as {food}, and in any letter case.
        self._columns = {name.casefold(): name for name in columns}

    def column(self, name: str) -> str | None:
        """The task's column that a placeholder stands for, if any."""
        return self._columns.get(name.removeprefix("task.").casefold())

    def getter(self, name: str, place: str) -> Getter:
        table, _, column = name.partition(".")
        if task_column := self.column(name):
            return _cell("task", task_column)
        if name in self._issued:
            # A set-up request may give the first value. Until there is one, it is null.
            return lambda conversation: conversation.issued.get(
                name, conversation.captured.get(name)
            )
        if name in self._captured:
            return _cell("captured", name)
        if name in _ATTRIBUTES:
            return attrgetter(_ATTRIBUTES[name])
        if name in _MADE:
            return _MADE[name]
        if name in _HISTORIES and (history := self.history):
            end = _HISTORIES[name]
            return lambda conversation: msgspec.Raw(
                b"[%b]" % b",".join(history(conversation)[:end])
            )
        if column and table in ("task", "case", "account"):
            return _cell(table, column)
        fixed = [*_ATTRIBUTES, *_MADE, *(_HISTORIES if self.history else ())]
        hint = suggest(name, [*self._columns.values(), *fixed, *self._captured, *self._issued])
        raise InputError(f"{place}: unknown placeholder {{{name}}}; {hint}")

    def text(self, template: str, place: str, escape: Callable[[str], str] = str) -> Getter | str:
        """A function of the conversation, or the text itself where it has no placeholder."""
        # Splitting gives the first text, then for each placeholder its escape, name and next text.
        pieces = _PLACEHOLDER.split(template)
        texts, getters = [pieces[0]], []
        for escaped, name, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            if escaped:
                texts[-1] += f"{{{name}}}{after}"
            else:
                getters.append(self.getter(name, place))
                texts.append(after)
        if not getters:
            return texts[0]
        start, rest = texts[0], list(zip(getters, texts[1:], strict=True))

        def filled(conversation: Conversation) -> str:
            text = start
            for get, after in rest:
                value = get(conversation)
                if type(value) is not int:  # A whole number is its own text, and needs no escape.
                    value = escape(value if type(value) is str else as_text(value))
                text = f"{text}{value}{after}"
            return text

        return filled


def _cell(table: str, key: str) -> Getter:
    """A missing cell is empty: one request may serve both the dialogues and a suite."""
    row_of, folded = attrgetter(table), key.casefold()

    def get(conversation: Conversation) -> Any:
        row = row_of(conversation)
        return row[key] if key in row else row.get(folded, "")

    return get


def as_text(value: Any) -> str:
    if type(value) is str:
        return value
    return "" if value is None else _encode(value).decode()


def fill(text: Getter | str, conversation: Conversation) -> str:
    return text if isinstance(text, str) else text(conversation)


class Body:
    """A JSON document with placeholders. One that is a whole string keeps its value's type.

    Values go into a parsed document, which the library then encodes: they cannot become syntax.
    """

    def __init__(self, template: Any, placeholders: Placeholders, place: str) -> None:
        # Each entry is a container, a key in it, and how to get the value that goes there.
        self._fillings: list[tuple[Any, Any, Getter]] = []
        # The document is copied, and put in a list so that its root has a container as well.
        self._root = [msgspec.json.decode(_encode(template))]
        self._find_placeholders(self._root, 0, placeholders, place)

    def _find_placeholders(
        self, parent: Any, key: Any, placeholders: Placeholders, place: str
    ) -> None:
        value = parent[key]
        if isinstance(value, dict) and list(value) == [_AS_JSON_TEXT]:
            inner = Body(value[_AS_JSON_TEXT], placeholders, place)
            self._fillings.append(
                (parent, key, lambda conversation: inner.json(conversation).decode())
            )
        elif isinstance(value, dict | list):
            for child in list(value) if isinstance(value, dict) else range(len(value)):
                self._find_placeholders(value, child, placeholders, place)
            if isinstance(value, list) and any(_is_history(item) for item in value):
                self._fillings.append((parent, key, _spliced(value)))
        elif isinstance(value, str):
            whole = _PLACEHOLDER.fullmatch(value)
            if whole and not whole[1]:
                self._fillings.append((parent, key, placeholders.getter(whole[2], place)))
            elif isinstance(text := placeholders.text(value, place), str):
                parent[key] = text
            else:
                self._fillings.append((parent, key, text))

    def document(self, conversation: Conversation) -> Any:
        """The filled document. The next call overwrites it."""
        for parent, key, get in self._fillings:
            parent[key] = get(conversation)
        return self._root[0]

    def json(self, conversation: Conversation) -> bytes:
        return _encode(self.document(conversation))


def _is_history(item: Any) -> bool:
    return item in ("{history}", "{earlier}")


def _spliced(items: list[Any]) -> Getter:
    """The messages of a history join the list that it stands in, as after a system message."""
    are_histories = list(map(_is_history, items))

    def get(_: Conversation) -> msgspec.Raw:
        encoded = zip(map(_encode, items), are_histories, strict=True)
        inner = (item[1:-1] if is_history else item for item, is_history in encoded)
        return msgspec.Raw(b"[%b]" % b",".join(filter(None, inner)))

    return get
