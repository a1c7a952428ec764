"""The spellings of slots, entities and triples. Each reader raises ValueError for any other."""

import re
from typing import Any

from loadeval.core.case import Entity
from loadeval.messages.phrase import phrase
from loadeval.targets.path import compile_path
from loadeval.targets.reply.values import (
    SLOT_NAME_KEYS,
    UnreadableValue,
    as_name,
    first_of,
    keyed,
    listed,
)

# A slot holds what a system has understood, and only without that the words that it heard.
_UNDERSTOOD_KEYS = ("interpretedvalue", "normalizedword", "normalizedvalue", "normvalue")
_alexa_resolution = compile_path("resolutions.resolutionsPerAuthority[].values[].value.name | [0]")
_VALUE_KEYS = (
    *("values", "value", "slotvalue", "entityvalue", *_UNDERSTOOD_KEYS, "text", "word", "mention"),
    *("originalvalue", "originalword", "rawvalue", "sourcetext"),
)
_DENIED = ("DENIED", "Denied", "denied")
_TYPE_KEYS = (
    *("slotname", "entity", "entitytype", "entitygroup", "type", "slot", "label", "category"),
    *("tag", "name"),
)
_START_KEYS = ("start", "beginoffset", "startoffset", "begin", "offset")
_END_KEYS = ("end", "endoffset")
_TRIPLE_KEYS = (("subject", "head"), ("relation", "predicate"), ("object", "tail"))
_TOKEN_TAG = re.compile(r"[BI]-.")
OUTSIDE_TAG = "O"  # Taggers give this to each word that is no entity.
SINGLE_VALUES = (str, int, float, bool)


def read_slots(value: Any) -> dict[str, Any]:
    """A slot whose value is not understood is left as it came, since no task may need it."""
    if isinstance(value, dict):
        return {
            slot: held if type(held) is str else _slot_value(held, slot)
            for slot, held in value.items()
        }
    if not isinstance(value, list):
        raise ValueError
    values: dict[str, list[Any]] = {}
    for row in value:
        slot, held = _slot_row(row)
        values.setdefault(slot, []).extend(listed(_slot_value(held, slot)))
    return {slot: held[0] if len(held) == 1 else held for slot, held in values.items()}


def _slot_row(row: Any) -> tuple[str, Any]:
    """A row of the patent's two-column matrix, or an object that names its slot."""
    if isinstance(row, list) and len(row) == 2 and isinstance(row[0], str):
        return row[0], row[1]
    if not isinstance(row, dict):
        raise ValueError
    if len(row) == 1 and (key := next(iter(row))) != "name":
        return key, row[key]
    fields = keyed(row)
    if fields.keys().isdisjoint(_VALUE_KEYS) and not _is_unfilled(fields):
        raise ValueError
    return as_name(first_of(fields, SLOT_NAME_KEYS)), row


def _is_unfilled(fields: dict[str, Any]) -> bool:
    """Alexa and others list an empty slot by its name alone."""
    return "name" in fields and fields.keys() <= {"name", "confirmationstatus", "confirmed"}


def _slot_value(held: Any, slot: str = "") -> Any:
    if isinstance(held, list):
        return [value for item in held for value in listed(_slot_value(item))]
    if not isinstance(held, dict):
        return held
    fields = keyed(held)
    if not fields or (_is_unfilled(fields) and fields["name"] == slot):
        return None
    if not fields.keys().isdisjoint(_VALUE_KEYS):
        understood = first_of(fields, _UNDERSTOOD_KEYS)
        if "resolutions" in fields:
            understood = _alexa_resolution(fields)
        value = _slot_value(
            first_of(fields, _VALUE_KEYS) if understood in (None, "") else understood
        )
        # Were it read as empty, an earlier reply's value would stand for it.
        is_denied = value is not None and fields.get("confirmationstatus") in _DENIED
        return f"{value} (denied)" if is_denied else value
    # Dialogflow wraps some values, as in {"name": "Bo"} for a person.
    return _slot_value(*held.values()) if len(held) == 1 else held


def read_entities(value: Any) -> list[Entity]:
    if not isinstance(value, dict) or _is_one_entity(keyed(value)):
        return [one for item in listed(value) if (one := _entity(item)).entity != OUTSIDE_TAG]
    return [
        _entity({"entity": kind} | (item if isinstance(item, dict) else {"value": item}))
        for kind, items in value.items()
        for item in listed(items)
        if item not in (None, "")
    ]


def _is_one_entity(fields: dict[str, Any]) -> bool:
    """Any other object leads from each type to its value or values."""
    return "entity" in fields or ("type" in fields and not fields.keys().isdisjoint(_VALUE_KEYS))


def _entity(item: Any) -> Entity:
    if isinstance(item, list) and list(map(type, item)) == [int, int, str]:
        return Entity(item[2], None, item[0], item[1])  # spaCy and doccano write spans so.
    if not isinstance(item, dict):
        raise ValueError
    fields = keyed(item)
    if fields.get("type") in ("value", "interval") and "name" in fields:
        # Wit's `type` is the form of the value, and its role repeats the name where it has none.
        fields["entity"] = fields["name"]
        fields["role"] = None if fields.get("role") == fields["name"] else fields.get("role")
    if fields.keys().isdisjoint(_VALUE_KEYS) and first_of(fields, ("type", "label")):
        # With another key for the type, these two hold the words, as they do in LUIS.
        fields["value"] = fields.pop("entity", None) or fields.pop("name", None)
    kind = as_name(first_of(fields, _TYPE_KEYS))
    if _TOKEN_TAG.match(kind):
        raise UnreadableValue(phrase("unread.token_tags"))
    values = (_slot_value(fields[key]) for key in _VALUE_KEYS if key in fields)
    value = next((value for value in values if isinstance(value, SINGLE_VALUES)), None)
    start, end = _offsets(fields)
    if value is None and start is None:
        raise ValueError
    role, group = (fields.get(key) for key in ("role", "group"))
    role, group = (None if part is None else as_name(part) for part in (role, group))
    return Entity(kind, value, start, end, role, group)


def _offsets(fields: dict[str, Any]) -> tuple[int, int] | tuple[None, None]:
    match first_of(fields, _START_KEYS), first_of(fields, _END_KEYS), fields:
        case (int(start), int(end), _) | (_, _, {"location": [int(start), int(end)]}):
            return start, end
        case int(start), _, {"length": int(length)}:
            return start, start + length
    return None, None


def read_triples(value: Any) -> list[tuple[str, str, str]]:
    is_one = isinstance(value, list) and value and isinstance(value[0], str)
    triples = []
    for triple in [value] if is_one else listed(value):
        if isinstance(triple, dict):
            triple = [first_of(keyed(triple), keys) for keys in _TRIPLE_KEYS]
        if not isinstance(triple, list) or len(triple) != len(_TRIPLE_KEYS):
            raise ValueError
        subject, relation, target = (as_name(_slot_value(part)) for part in triple)
        triples.append((subject, relation, target))
    return triples
