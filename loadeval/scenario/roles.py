"""Finds what each key's text is for, and which syntax it must have, from the key's type."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin

from msgspec import Struct, structs

from loadeval.scenario.base import Role
from loadeval.scenario.expressions import Syntax, TextOrPattern

URL_KEYS = ("url", "proxy", "webhook")
# These keys mean the same in whichever section they appear, so none has to declare them.
_SHARED_KEYS: dict[str, object] = {
    **dict.fromkeys(URL_KEYS, Role.URL),
    "headers": Role.SENT,
    "request": Role.SENT,
    "command": Role.COMMAND,
    "name": Role.SETTING,
    "gauges": Role.SETTING,
    "match": TextOrPattern,
}


class TextRule(NamedTuple):
    """It holds for the key's own text, or for each text in its list or mapping."""

    role: Role = Role.SETTING
    syntax: Syntax | None = None


@cache
def rules_of(section: type[Struct]) -> dict[str, TextRule]:
    """By key. Text that declares nothing is free text, so a new key cannot leak by oversight."""
    rules = {}
    for field in structs.fields(section):
        parts = [*_parts(field.type), *_parts(_SHARED_KEYS.get(field.name))]
        usual_role = Role.TEXT if str in parts or Any in parts else Role.SETTING
        role = next((part for part in parts if isinstance(part, Role)), usual_role)
        syntax = next((part for part in parts if isinstance(part, Syntax)), None)
        rules[field.encode_name] = TextRule(role, syntax)
    return rules


def _parts(annotation: object) -> Iterator[object]:
    """The annotation and all within it, except for the keys of a mapping, which are not values."""
    yield annotation
    arguments = get_args(annotation)
    for argument in arguments[1:] if get_origin(annotation) is dict else arguments:
        yield from _parts(argument)
