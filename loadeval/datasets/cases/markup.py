"""Texts that carry their own entities, as marks or as labelled segments."""

import re
from typing import Any

import msgspec

from loadeval.core.case import Case, Entity

# The marks are [type : words], as MASSIVE and SLURP write them, and Rasa's [words](type) and
# [words]{"entity": "type"}.
MARK = re.compile(
    r"\[(?P<type>[^\W\d][\w.-]*) : (?P<words>[^\[\]]+)\]"
    r'|\[(?P<marked>[^\[\]]+)\](?:\((?P<name>[\w-]+)(?::(?!//)(?P<value>[^()]+))?\)|(?P<json>\{"[^{}]+\}))'
)
# A rare text may happen to look marked. If one in this many does, the marks may be labels.
_TEXTS_FOR_EACH_MARKED_ONE = 10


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
    text, read_to = "", 0
    entities = []
    for mark in MARK.finditer(marked):
        text += marked[read_to : mark.start()]
        words = (mark["words"] or mark["marked"]).strip()
        label = Entity(mark["type"] or mark["name"], mark["value"])
        if mark["json"]:
            label = msgspec.json.decode(mark["json"], type=Entity)
        value = words if label.value is None else label.value
        end = len(text) + len(words)
        entities.append(msgspec.structs.replace(label, value=value, start=len(text), end=end))
        text += words
        read_to = mark.end()
    return Case(text + marked[read_to:], entities=entities)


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
