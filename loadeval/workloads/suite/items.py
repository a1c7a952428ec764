"""Entities, keywords and triples as sets of items, so that order and repeats change no score."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from loadeval.core.case import Entity
from loadeval.core.matching import Matcher, comparable
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.values import listed, name, pick

# Each key is what is compared. Its value is an entity's type as it was written, or else "".
Items = dict[Hashable, str]

_TYPE_KEYS = ("entity", "type", "slot", "label", "name")
_VALUE_KEYS = ("value", "text", "word")
_TRIPLE_KEYS = (("subject", "head"), ("relation", "predicate"), ("object", "tail"))
# For each way to count offsets, this gives a codec and the bytes of it that count as one.
_OFFSET_UNITS = {"code_points": ("utf-32-le", 4), "utf16": ("utf-16-le", 2), "utf8": ("utf-8", 1)}


class ItemReader:
    def __init__(self, suite: Suite, matcher: Matcher) -> None:
        self._by_span = suite.entity_match == "span"
        self._offset_unit = suite.offsets
        self._key = matcher.key

    def read(self, part: str, label: Any, answer: Any, text: str) -> tuple[Items, Items]:
        """The items of a label and of an answer to `text`. `part` is one of `EXTRACTIONS`."""
        if part == "keywords":
            return self._keywords(label), self._keywords(answer)
        if part == "triples":
            return self._triples(label), self._triples(answer)
        # Only where both sides give offsets can a value in two places be told from a repeat.
        by_place = None not in map(_start, listed(label) + listed(answer))
        return self._entities(label, text, by_place), self._entities(answer, text, by_place)

    def _keywords(self, keywords: Any) -> Items:
        return {self._key(name(keyword)): "" for keyword in listed(keywords)}

    def _triples(self, triples: Any) -> Items:
        items: Items = {}
        for triple in listed(triples):
            if isinstance(triple, dict):
                triple = [pick(triple, keys) for keys in _TRIPLE_KEYS]
            parts = triple if isinstance(triple, list | tuple) else [triple]
            items[tuple(map(self._key, parts))] = ""
        return items

    def _entities(self, entities: Any, text: str, by_place: bool) -> Items:
        """`by_place` counts a value once for each place in the text where it was found."""
        places: dict[Hashable, set[int | None]] = defaultdict(set)
        items: Items = {}
        for written in _entity_list(entities):
            entity = self._entity(written, text)
            kind, value, start, end = entity.entity, entity.value, entity.start, entity.end
            if start is not None and end is not None:
                span = text[start:end]
                if self._by_span:
                    # A space at its edge is no part of an entity.
                    start, end = end - len(span.lstrip()), start + len(span.rstrip())
                    items[comparable(kind), start, end] = kind
                    continue
                if value is None:
                    value = span
            key = comparable(kind), self._key(value)
            places[key].add(_start(written) if by_place else None)
            items[key, len(places[key])] = kind
        return items

    def _entity(self, written: Any, text: str) -> Entity:
        """A label is an `Entity` already. A reply has an object, or only a value."""
        if isinstance(written, Entity):
            return written
        if not isinstance(written, dict):
            return Entity("", written)
        kind, value = name(pick(written, _TYPE_KEYS)), pick(written, _VALUE_KEYS)
        if not self._by_span and value is not None:
            return Entity(kind, value)
        offsets = self._code_points(text, written.get("start"), written.get("end"), value)
        return Entity(kind, value, *offsets) if offsets else Entity(kind, value)

    def _code_points(
        self, text: str, start: object, end: object, value: object
    ) -> tuple[int, int] | None:
        """Java and JavaScript count an emoji as two, and Go counts bytes. The value shows which."""
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end):
            return None
        for unit in (self._offset_unit, *_OFFSET_UNITS):
            if offsets := _as_code_points(text, start, end, unit):
                first, last = offsets
                if value is None or comparable(text[first:last]) == comparable(value):
                    return offsets
        # The target has reworded the value, so only the suite's `offsets` can say how it counts.
        return _as_code_points(text, start, end, self._offset_unit)


def _as_code_points(text: str, start: int, end: int, unit: str) -> tuple[int, int] | None:
    """None if offsets in that unit would lie outside the text."""
    codec, width = _OFFSET_UNITS[unit]
    encoded = text.encode(codec)
    if end * width > len(encoded):
        return None
    before, through = encoded[: start * width], encoded[: end * width]
    return len(before.decode(codec, "ignore")), len(through.decode(codec, "ignore"))


def _entity_list(entities: Any) -> list[Any]:
    """Some targets give a mapping from each type to its value or values, in place of a list."""
    if isinstance(entities, dict) and "entity" not in entities:
        return [
            {"entity": kind, "value": value}
            for kind, values in entities.items()
            for value in listed(values)
        ]
    return listed(entities)


def _start(entity: object) -> int | None:
    start = entity.get("start") if isinstance(entity, dict) else getattr(entity, "start", None)
    return start if isinstance(start, int) else None
