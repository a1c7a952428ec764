"""A label's entities, however an annotation tool wrote them. All here raise ValueError."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from loadeval.core.case import Entity
from loadeval.core.matching import comparable
from loadeval.datasets.cases.cells import FROM_TEXT
from loadeval.datasets.cases.markup import MARK, read_marks
from loadeval.datasets.cases.offsets import Span, span_of
from loadeval.datasets.cases.tags import TAG, tagged_case, token_starts
from loadeval.datasets.tables.not_data import is_none_mark

_NATIVE_KEYS = frozenset(Entity.__struct_fields__)
# These keys are in lower case, with no underscores. Of several, the first counts.
_TYPE_KEYS = "entity slot slotname type entitytype label labels category tag name"
_VALUE_KEYS = ("value", "slotvalue", "entityvalue")
# Unlike a value, which may be normalised, these are the words as they stand in the text.
_WORDS_KEYS = ("text", "matchtext", "word", "mention")


def are_native(written: Any, text: str) -> bool:
    """Whether they need no reading. Most files are so written, and may hold millions."""
    try:
        for item in written:
            if None in (item["entity"], item["value"]) or not _NATIVE_KEYS.issuperset(item):
                return False
            if "end" in item and text[item["start"] : item["end"]] != item["value"]:
                return False
    except (TypeError, KeyError):
        return False
    return type(written) is list


def read_entities(written: Any, text: str, tokens: Sequence[str] | None) -> list[Entity]:
    """`tokens` are the row's own, which tags and a `span` count."""
    if isinstance(written, str):
        written = _from_text(written.strip(), text)
    if isinstance(written, dict):
        written = [written] if _is_one_entity(written) else list(_from_slots(written))
    if not isinstance(written, list):
        raise ValueError("expected a list of entities, or an object of slots")
    if written and isinstance(written[0], str) and TAG.fullmatch(written[0]):
        by_character = not tokens and len(written) == len(text) != len(text.split())
        tagged = tagged_case(
            tokens or (text if by_character else text.split()), list(map(str, written)), text
        )
        return _moved_into(text, tagged.text, tagged.entities or [])
    return [entity for item in written for entity in _from_item(item, text, tokens)]


def _from_text(cell: str, text: str) -> Any:
    if comparable(cell) == comparable(text):
        return []
    if MARK.search(cell) and not re.match(r"""\[\s*[\[{(]|\{""", cell):
        marked = read_marks(cell)
        return _moved_into(text, marked.text, marked.entities or [])
    if cell and all(map(TAG.fullmatch, cell.split())):
        return cell.split()
    try:
        written = FROM_TEXT["entities"](cell)
    except ValueError:
        raise ValueError(
            "expected JSON, pairs like `city: Rome`, or the text with marks like [city : Rome]"
        ) from None
    if isinstance(written, dict) and cell[0] != "{":
        return {name: _typed_values(held, text) for name, held in written.items()}
    return written


def _typed_values(held: Any, text: str) -> Any:
    """`city: 北京、上海` lists two cities, unless the text shows that it may be one name."""
    if not isinstance(held, str) or len(parts := re.split(r"\s*[、|｜]\s*", held)) == 1:
        return held
    if held in text:
        raise ValueError(
            "a value may be one name or a list; repeat the type for each, or write JSON"
        )
    return parts


def _moved_into(text: str, copy: str, entities: list[Entity]) -> list[Entity]:
    """A marked or tokenised copy of the text may differ from it in its spaces and its case."""
    if copy == text:
        return entities
    places = token_starts(copy.lower(), text.lower()) if len(text.lower()) == len(text) else None
    moved = []
    for entity in entities:
        assert entity.start is not None
        assert entity.end is not None
        words = copy[entity.start : entity.end]
        if places and len(places) == len(copy):
            start, end = places[entity.start], places[entity.end - 1] + 1
            value = text[start:end] if entity.value == words else entity.value
            moved.append(replace(entity, value=value, start=start, end=end))
        elif comparable(words) in comparable(text):
            moved.append(replace(entity, start=None, end=None))
        else:
            raise ValueError(f"the words of entity '{entity.entity}' are not in the text")
    return moved


def _is_one_entity(written: Mapping[str, Any]) -> bool:
    """Slots may be called `type` or `start` too, so an object is taken for slots if in doubt."""
    has_offsets = type(written.get("start")) is type(written.get("end")) is int
    return (
        "entity" in written
        or written.keys() == {"type", "value"}
        or (has_offsets and "label" in written)
    )


def _from_slots(slots: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Each type has a value, a list of them or, as in CLUENER, the places of each of its words."""
    for name, held in slots.items():
        for item in held if isinstance(held, list) else [held]:
            if not isinstance(item, dict):
                if item not in (None, "") and not is_none_mark(str(item)):
                    yield {"entity": name, "value": item}
            elif item.keys() & {*_VALUE_KEYS, "text"} and not isinstance(item.get("text"), list):
                yield item | {"entity": name}
            else:
                for words, places in convert(item, dict[str, list[Span]]).items():
                    for start, end in places:
                        yield {"entity": name, "text": words, "start": start, "end": end}


def _from_item(item: Any, text: str, tokens: Sequence[str] | None) -> list[Entity]:
    match item:
        case Entity():
            return [item]
        case [int(start), int(end), str(name)] | [str(name), int(start), int(end)]:
            item = {"entity": name, "startoffset": start, "endoffset": end}
        case [str(name), str() | int() | float() as value]:
            item = {"entity": name, "value": value}
    if not isinstance(item, dict):
        raise ValueError("expected each entity to be an object, or [start, end, type]")
    keys = {
        str(key).lower().replace("_", ""): held for key, held in item.items() if held is not None
    }
    names = [keys[key] for key in _TYPE_KEYS.split() if key in keys]
    value, words = _first(keys, _VALUE_KEYS), _first(keys, _WORDS_KEYS)
    if value is words is None and "entity" in keys and "type" in keys and str(names[0]) in text:
        words = names.pop(0)  # Some tools keep the words under `entity`, beside their `type`.
    if not names:
        raise ValueError("an entity needs its type, under `entity`, `type` or `label`")
    span = span_of(keys, text, tokens, value, words)
    if span is None and value is words is None:
        raise ValueError(f"entity '{names[0]}' needs a `value`, or `start` and `end`")
    fields = {
        "value": words if value is None else value,
        "role": keys.get("role") or None,
        "group": keys.get("group"),
    }
    if span:
        fields["start"], fields["end"] = span
    kinds = names[0] if isinstance(names[0], list) else names[:1]
    entities = [convert(fields | {"entity": kind}, Entity, strict=False) for kind in kinds]
    # LUIS nests the parts of an entity inside it.
    return entities + read_entities(keys.get("children", []), text, tokens)


def _first(keys: Mapping[str, Any], names: Sequence[str]) -> Any:
    return next((keys[name] for name in names if name in keys), None)
