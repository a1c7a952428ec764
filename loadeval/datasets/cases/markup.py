"""Texts that carry their own entities, as marks or as labelled segments."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from loadeval.core.case import Case, Entity, Value

# The marks are [type : words], as MASSIVE and SLURP write them, and Rasa's [words](type) and
# [words]{"entity": "type"}.
MARK = re.compile(
    r"\[(?P<type>[^\W\d][\w.-]*) : (?P<words>[^\[\]]+)\]"
    r'|\[(?P<marked>[^\[\]]+)\](?:\((?P<name>[\w-]+)(?::(?!//)(?P<value>[^()]+))?\)|(?P<json>\{"[^{}]+\}))'
)
# A rare text may happen to look marked. If one in this many does, the marks may be labels.
_TEXTS_FOR_EACH_MARKED_ONE = 10


class _Annotation(msgspec.Struct):
    entity: str
    value: Value | bool | None = None
    role: str | int | None = None
    group: str | int | None = None


class _Segment(msgspec.Struct):
    text: str
    # Snips and Dialogflow each name the slot, and beside it the type of its value.
    slot_name: str | None = None
    entity: str | None = None
    alias: str | None = None
    meta: str | None = None


# An object with one of these keys is a part of a text, and not a whole one.
SEGMENT_KEYS = {*_Segment.__struct_fields__, "userDefined", "type"} - {"text"}


def are_labels(marked: list[str], texts: int, may_be_plain: bool) -> bool:
    """Whether the marks in these texts, out of so many, are labels.

    `[docs](help)` is also Markdown's link. Where the texts may be plain, that form is taken for a
    label only if some type is given to different words.
    """
    if not marked or len(marked) * _TEXTS_FOR_EACH_MARKED_ONE < texts:
        return False
    marks = {(mark["name"], mark["marked"]) for text in marked for mark in MARK.finditer(text)}
    types = {name for name, _ in marks}
    return not may_be_plain or None in types or len(types) < len(marks)


def read_marks(marked: str) -> Case:
    """The text without its marks, and their entities. Raises ValueError for a broken mark."""
    text, entities = cut_marks(marked, MARK, trims_words=True)
    return Case(text, entities=[with_value(entity, text, {}) for entity in entities])


def cut_marks(
    marked: str, pattern: re.Pattern[str], trims_words: bool = False
) -> tuple[str, list[Entity]]:
    """The plain text and its entities, each with a value only if its mark gives one.

    `pattern` has the groups of MARK, and may lack those of MASSIVE's form.
    """
    text, read_to = "", 0
    entities = []
    for found in pattern.finditer(marked):
        mark = found.groupdict()
        text += marked[read_to : found.start()]
        words = mark.get("words") or mark["marked"]
        words = words.strip() if trims_words else words
        labels = [_Annotation(mark.get("type") or mark["name"], mark["value"])]
        if written := mark["json"]:
            listed = f"[{written}]" if written.startswith("{") else written
            labels = msgspec.json.decode(listed, type=list[_Annotation])
        start, end = len(text), len(text) + len(words)
        for label in labels:
            role, group = (None if one is None else str(one) for one in (label.role, label.group))
            entities.append(Entity(label.entity, label.value, start, end, role, group))
        text += words
        read_to = found.end()
    return text + marked[read_to:], entities


def with_value(entity: Entity, text: str, synonyms: Mapping[str, Value | bool]) -> Entity:
    """An entity that was given no value has its own words, or what they are a synonym of."""
    if entity.value is not None:
        return entity
    words = text[entity.start : entity.end]
    return msgspec.structs.replace(entity, value=synonyms.get(words.casefold(), words))


def join_segments(segments: Any) -> Case:
    """Raises ValueError unless each segment is an object with a `text`."""
    text = ""
    entities = []
    for segment in msgspec.convert(segments, list[_Segment]):
        name, words = segment.slot_name or segment.entity or segment.alias, segment.text.strip()
        # Dialogflow gives the type `@sys.ignore` to words that its author has unmarked.
        if name and words and segment.meta != "@sys.ignore":
            start = len(text) + segment.text.index(words)
            entities.append(Entity(name, words, start, start + len(words)))
        text += segment.text
    return Case(text, entities=entities)
