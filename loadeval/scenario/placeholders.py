"""Finds the {placeholders} that a scenario uses."""

from collections.abc import Iterator

from msgspec import Struct, structs

from loadeval.core.template import names_in


def placeholders_in(part: object) -> list[str]:
    """Their names, in order, from every text of a scenario or of any part of one."""
    return [name for text in _texts_in(part) for name in names_in(text)]


def columns_in(part: object, table: str) -> list[str]:
    """The columns named as `{table.column}`, where `table` is task, case or account."""
    prefix = f"{table}."
    return [name.removeprefix(prefix) for name in placeholders_in(part) if name.startswith(prefix)]


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Struct):
        yield from _texts_in(structs.astuple(value))
    elif isinstance(value, dict):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)
