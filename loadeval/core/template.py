"""Text and JSON with {placeholders}, filled in from a conversation."""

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
}
_encode = msgspec.json.Encoder().encode


def names_in(template: str) -> list[str]:
    return [name for escaped, name in _PLACEHOLDER.findall(template) if not escaped]


class Placeholders:
    """The names that a template may use: the fixed ones, tables' cells, and captured values."""

    def __init__(self, captured: Collection[str] = (), columns: Collection[str] = ()) -> None:
        self._captured = captured
        # A task's columns may be named bare, as {food}, and in any letter case.
        self._columns = {name.casefold(): name for name in columns}

    def column(self, name: str) -> str | None:
        """The task's column that a placeholder stands for, if any."""
        return self._columns.get(name.removeprefix("task.").casefold())

    def getter(self, name: str, place: str) -> Getter:
        table, _, column = name.partition(".")
        if task_column := self.column(name):
            return _cell("task", task_column)
        if name in self._captured:
            return _cell("captured", name)
        if name in _ATTRIBUTES:
            return attrgetter(_ATTRIBUTES[name])
        if column and table in ("task", "case", "account"):
            return _cell(table, column)
        hint = suggest(name, [*self._columns.values(), *_ATTRIBUTES, *self._captured])
        raise InputError(f"{place}: unknown placeholder {{{name}}}; {hint}")

    def text(self, template: str, place: str, escape: Callable[[str], str] = str) -> Getter | str:
        """A function of the conversation, or the text itself where it has no placeholder."""
        # The text is turned once into a layout for `%`, which is the fastest way to fill it in.
        # Splitting gives the first text, then for each placeholder its escape, name and next text.
        pieces = _PLACEHOLDER.split(template)
        layout, getters = pieces[0].replace("%", "%%"), []
        for escaped, name, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            if escaped:
                layout += "{" + name.replace("%", "%%") + "}"
            else:
                getters.append(self.getter(name, place))
                layout += "%s"
            layout += after.replace("%", "%%")
        if not getters:
            return layout % ()
        return lambda conversation: (
            layout % tuple([escape(as_text(get(conversation))) for get in getters])
        )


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
        if isinstance(value, dict | list):
            for child in list(value) if isinstance(value, dict) else range(len(value)):
                self._find_placeholders(value, child, placeholders, place)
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
