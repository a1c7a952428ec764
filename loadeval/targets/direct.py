"""Decodes a reply's JSON straight into a Reply, where the mapping is simple enough."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

import msgspec

from loadeval.core.conversation import REPLY_FIELDS, Reply
from loadeval.targets.path import Steps, steps_in
from loadeval.targets.reply.reader import ReplyReader

# Every item up to an index needs a field of its own, so a higher one is left to the slower way.
_MOST_ITEMS = 16
_UNMAPPED = "unmapped"  # Each struct has an attribute of this name, which is None.


def direct_decoder(
    paths: Mapping[str, str], reader: ReplyReader
) -> Callable[[bytes], Reply] | None:
    """Where each path is only keys and indexes, msgspec decodes their values and skips the rest.

    The decoder raises ValueError for a reply of any other shape than the paths expect.
    """
    steps = {name: steps_in(path) for name, path in paths.items()}
    if not all(its and isinstance(its[0], str) for its in steps.values()):
        return None
    keys = {name: str(its[0]) for name, its in steps.items() if len(its) == 1}
    try:
        if len(set(keys.values())) == len(paths):
            return msgspec.json.Decoder(reader.plain_reply(keys)).decode
        return _nested_decoder(steps, reader.plain_reply({name: name for name in paths}))
    except ValueError:  # No struct fits the paths, as when a key has a quote in it.
        return None


def _nested_decoder(steps: Mapping[str, Steps], reply: type[Reply]) -> Callable[[bytes], Reply]:
    types = {field.name: field.type for field in msgspec.structs.fields(reply)}
    document, attributes = _struct_for({name: (steps[name], types[name]) for name in steps})
    decode = msgspec.json.Decoder(document).decode
    # A Reply takes its fields by their places, so those before the last mapped one are all given.
    names = REPLY_FIELDS[: max(1, *map(REPLY_FIELDS.index, steps)) + 1]
    values_in = attrgetter(*(attributes.get(name, _UNMAPPED) for name in names))
    return lambda raw: reply(*values_in(decode(raw)))


def _struct_for(wanted: Mapping[str, tuple[Steps, Any]]) -> tuple[Any, dict[str, str]]:
    """Takes the steps to each value and its type. Gives a struct, and each value's place in it."""
    keys = list(dict.fromkeys(steps[0] for steps, _ in wanted.values()))
    indexes = [key for key in keys if isinstance(key, int)]
    if indexes:
        if len(indexes) < len(keys) or not 0 <= min(indexes) <= max(indexes) < _MOST_ITEMS:
            raise ValueError
        keys = list(range(max(indexes) + 1))
    fields: dict[str, tuple[str, Any, Any]] = {}
    attributes: dict[str, str] = {}
    for place, key in enumerate(keys):
        field = f"at{place}"
        below = {name: (to[1:], kind) for name, (to, kind) in wanted.items() if to[0] == key}
        if below and all(steps for steps, _ in below.values()):
            inner, inside = _struct_for(below)
            fields[field] = (field, inner, inner())
            attributes |= {name: f"{field}.{attribute}" for name, attribute in inside.items()}
        elif len(below) > 1:
            raise ValueError  # One value cannot be decoded to two types.
        else:
            fields[field] = (field, next((kind for _, kind in below.values()), Any), None)
            attributes |= dict.fromkeys(below, field)
    struct = msgspec.defstruct(
        "Document",
        fields.values(),
        namespace={_UNMAPPED: None},
        rename=None if indexes else dict(zip(fields, map(str, keys), strict=True)),
        array_like=bool(indexes),
        frozen=True,
        gc=False,
    )
    return struct, attributes
