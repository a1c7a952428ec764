"""The texts inside a scenario or a part of one, and the {placeholders} that they use."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct, structs

from loadeval.core.template import names_in


def placeholders_in(part: object) -> list[str]:
    """Their names, in order, from every text of a scenario or of any part of one."""
    return [name for text in texts_in(part) for name in names_in(text)]


def columns_in(part: object, table: str) -> list[str]:
    """The columns named as `{table.column}`, where `table` is task, case or account."""
    prefix = f"{table}."
    return [name.removeprefix(prefix) for name in placeholders_in(part) if name.startswith(prefix)]


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Struct):
        yield from texts_in(structs.astuple(value))
    elif isinstance(value, dict):
        yield from texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)


def with_texts_changed(plain: Any, change: Callable[[str], str]) -> Any:
    """A copy of plain data, with `change` applied to every text that is not a key."""
    if isinstance(plain, dict):
        return {key: with_texts_changed(inner, change) for key, inner in plain.items()}
    if isinstance(plain, list):
        return [with_texts_changed(inner, change) for inner in plain]
    return change(plain) if isinstance(plain, str) else plain
