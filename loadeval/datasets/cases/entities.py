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
from loadeval.datasets.cases.tags import TAG, tagged_case, token_starts
from loadeval.datasets.tables.not_data import is_none_mark

_NATIVE_KEYS = frozenset(Entity.__struct_fields__)
# These keys are in lower case, with no underscores. Of several, the first counts.
_TYPE_KEYS = "entity slot slotname type entitytype label labels category tag name"
_VALUE_KEYS = ("value", "slotvalue", "entityvalue")
# Unlike a value, which may be normalised, these are the words as they stand in the text.
_WORDS_KEYS = ("text", "matchtext", "word", "mention")
# Each is the key of a start and of an end, and what to add to make the end one past the last
# character. That is None where tools differ, so that only the entity's words can show it.
_OFFSET_KEYS = (
    ("start", "end", 0),
    ("start", "exclusiveend", 0),
    ("begin", "end", 0),
    ("startoffset", "endoffset", 0),
    ("startchar", "endchar", 0),
    ("startpos", "endpos", 1),
    ("startindex", "endindex", None),
    ("startidx", "endidx", None),
)
_PAST_UTF16 = re.compile("[\U00010000-\U0010ffff]")
Span = tuple[int, int]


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


def read_entities(written: Any, text: str, tokens: Sequence[str] | None = None) -> list[Entity]:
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
    span = _span(keys, text, tokens, value, words)
    if span is None and value is words is None:
        raise ValueError(f"entity '{names[0]}' needs a `value`, or `start` and `end`")
    fields = {"value": words if value is None else value, "role": keys.get("role") or None}
    fields |= {"group": keys.get("group"), **dict(zip(("start", "end"), span or (), strict=False))}
    kinds = names[0] if isinstance(names[0], list) else names[:1]
    entities = [convert(fields | {"entity": kind}, Entity, strict=False) for kind in kinds]
    # LUIS nests the parts of an entity inside it.
    return entities + read_entities(keys.get("children", []), text, tokens)


def _first(keys: Mapping[str, Any], names: Sequence[str]) -> Any:
    return next((keys[name] for name in names if name in keys), None)


def _span(
    keys: Mapping[str, Any], text: str, tokens: Sequence[str] | None, value: Any, words: Any
) -> Span | None:
    for start_key, end_key, to_add in _OFFSET_KEYS:
        if start_key in keys and end_key in keys:
            start, end = convert((keys[start_key], keys[end_key]), Span, strict=False)
            is_native = (start_key, end_key) == ("start", "end")
            return _settle(text, start, end, to_add, value, words, is_native)
    if "offset" in keys and "length" in keys:
        start, length = convert((keys["offset"], keys["length"]), Span)
        return _settle(text, start, start + length, 0, value, words)
    if "span" in keys and value is words is None:
        places = convert(keys["span"], list[int])
        starts = token_starts([token.lower() for token in tokens or ()], text.lower())
        if not (tokens and starts and places):
            raise ValueError("a `span` may count tokens or characters; it needs the row's `tokens`")
        if places != list(range(len(tokens)))[places[0] : places[-1] + 1]:
            raise ValueError("a `span` must list the places of tokens that follow one another")
        return starts[places[0]], starts[places[-1]] + len(tokens[places[-1]])
    if isinstance(pair := _first(keys, ("span", "offset")), list) and len(pair) == 2:
        return _holding(words or value, text, *convert(pair, Span))
    return None


def _settle(
    text: str,
    start: int,
    end: int,
    to_add: int | None,
    value: Any,
    words: Any,
    is_native: bool = False,
) -> Span:
    """The offsets in code points, with the end one past the last."""
    if span := _holding(value if words is None else words, text, start, end):
        return span
    if words is not None:
        raise ValueError("an entity's offsets hold other words than its own")
    if to_add is None:
        raise ValueError("an entity's end may or may not be part of it; give its words as `text`")
    end += to_add
    spans = {(start, end)} if 0 <= start < end <= len(text) else set()
    if _PAST_UTF16.search(text, 0, end) and (other := _in_units(text, start, end, "utf-16-le")):
        # A browser counts an emoji as two. The count that cuts no word in half is the one meant.
        spans.add(other)
        spans = {span for span in spans if _is_whole(text, *span)} or spans
    if len(spans) > 1 and not is_native:
        raise ValueError(
            "offsets after an emoji may count code points or UTF-16 units; "
            "give the entity's words as `text`"
        )
    if not spans:
        raise ValueError("an entity has offsets outside the text")
    return max(spans)


def _holding(words: Any, text: str, start: int, end: int) -> Span | None:
    """The first way to count the offsets, with or without the end, that finds these words."""
    if words is not None:
        for codec in ("utf-32-le", "utf-16-le", "utf-8"):
            for span in (_in_units(text, start, end + extra, codec) for extra in (0, 1)):
                if span and comparable(text[slice(*span)]) == comparable(words):
                    return span
    return None


def _in_units(text: str, start: int, end: int, codec: str) -> Span | None:
    """Offsets that count the codec's units, as code points. None if they fit no characters."""
    width, encoded = len(" ".encode(codec)), text.encode(codec)
    if not 0 <= start < end <= len(encoded) // width:
        return None
    try:
        return len(encoded[: start * width].decode(codec)), len(
            encoded[: end * width].decode(codec)
        )
    except UnicodeError:
        return None


def _is_whole(text: str, start: int, end: int) -> bool:
    edges = (text[max(at - 1, 0) : at + 1] for at in (start, end))
    cuts_a_word = any(re.fullmatch("[A-Za-z0-9]{2}", edge) for edge in edges)
    return not cuts_a_word and text[start:end] == text[start:end].strip()
