"""Typed results as JSON, in which every phrase is an English sentence with its times in UTC."""

import json
from enum import Enum
from typing import Any

from msgspec import UNSET, Struct

from loadeval.messages.phrase import Phrase, render


def as_json(result: object, *, ensure_ascii: bool = True) -> str:
    return json.dumps(as_plain(result), ensure_ascii=ensure_ascii, indent=2)


def as_plain(value: object) -> Any:
    """Like msgspec's `to_builtins`, which has no way to write a struct as a text."""
    if isinstance(value, Phrase):
        return render(value, "en", in_utc=True)
    if isinstance(value, Struct):
        return as_plain(fields_of(value))
    if isinstance(value, dict):
        return {as_plain(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    return value.value if isinstance(value, Enum) else value


def fields_of(struct: Struct) -> dict[str, object]:
    """The fields that are set, under the names that they have in JSON."""
    names = zip(struct.__struct_fields__, struct.__struct_encode_fields__, strict=True)
    values = {key: getattr(struct, name) for name, key in names}
    return {key: value for key, value in values.items() if value is not UNSET}
