"""Entities, keywords and triples as sets of items, so that order and repeats change no score."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from loadeval.core.case import Case, Entity
from loadeval.core.conversation import Reply
from loadeval.core.matching import Matcher, comparable, values_in
from loadeval.scenario.suite import Suite

# Each key is what is compared. Its value is an entity's type as it was written, or else "".
Items = dict[Hashable, str]

# For each way to count offsets, this gives a codec and the bytes of it that count as one.
_OFFSET_UNITS = {"code_points": ("utf-32-le", 4), "utf16": ("utf-16-le", 2), "utf8": ("utf-8", 1)}


def extracted(reply: Reply, part: str) -> Any:
    """What a reply holds for one of `EXTRACTIONS`. Its slots stand in for missing entities."""
    if part != "entities" or reply.entities is not None or reply.slots is None:
        return getattr(reply, part)
    return [Entity(slot, value) for slot, held in reply.slots.items() for value in values_in(held)]


class ItemReader:
    def __init__(self, suite: Suite, matcher: Matcher, cases: Sequence[Case]) -> None:
        self._by_span = suite.entity_match == "span"
        self._offset_unit = suite.offsets
        self._key = matcher.key
        # Only these types are judged by role and group, since most files cannot state either.
        self._types_with_roles = {
            comparable(entity.entity)
            for case in cases
            for turn in (case, *(case.turns or ()))
            for entity in turn.entities or ()
            if entity.role or entity.group
        }

    def read(self, part: str, label: Any, answer: Any, text: str) -> tuple[Items, Items]:
        """The items of a label and of an answer to `text`. `part` is one of `EXTRACTIONS`."""
        label, answer = label or [], answer or []
        if part == "keywords":
            return self._keywords(label), self._keywords(answer)
        if part == "triples":
            return self._triples(label), self._triples(answer)
        # Only where both sides give offsets can a value in two places be told from a repeat.
        by_place = all(entity.start is not None for entity in (*label, *answer))
        wanted = [(entity, _offsets(entity)) for entity in label]
        given = [(entity, self._code_points(entity, text)) for entity in answer]
        return self._entities(wanted, text, by_place), self._entities(given, text, by_place)

    def _keywords(self, keywords: list[Any]) -> Items:
        return {self._key(keyword): "" for keyword in keywords}

    def _triples(self, triples: list[Any]) -> Items:
        return {tuple(map(self._key, triple)): "" for triple in triples}

    def _entities(
        self, entities: list[tuple[Entity, tuple[int, int] | None]], text: str, by_place: bool
    ) -> Items:
        """`by_place` counts a value once for each place in the text where it was found."""
        places: dict[Hashable, set[int | None]] = defaultdict(set)
        items: Items = {}
        for entity, offsets in entities:
            kind, value = entity.entity, entity.value
            if self._types_with_roles and comparable(kind) in self._types_with_roles:
                kind = entity.label
            if offsets:
                start, end = offsets
                span = text[start:end]
                if self._by_span:
                    # A space at its edge is no part of an entity.
                    start, end = end - len(span.lstrip()), start + len(span.rstrip())
                    items[comparable(kind), start, end] = kind
                    continue
                if value is None:
                    value = span
            key = comparable(kind), self._key(value)
            places[key].add(entity.start if by_place else None)
            items[key, len(places[key])] = kind
        return items

    def _code_points(self, entity: Entity, text: str) -> tuple[int, int] | None:
        """Java and JavaScript count an emoji as two, and Go counts bytes. The value shows which."""
        value, sent = entity.value, _offsets(entity)
        if not sent or (value is not None and not self._by_span):
            return None
        for unit in (self._offset_unit, *_OFFSET_UNITS):
            if offsets := _as_code_points(text, *sent, unit):
                first, last = offsets
                if value is None or comparable(text[first:last]) == comparable(value):
                    return offsets
        # The target has reworded the value, so only the suite's `offsets` can say how it counts.
        return _as_code_points(text, *sent, self._offset_unit)


def _offsets(entity: Entity) -> tuple[int, int] | None:
    start, end = entity.start, entity.end
    return (start, end) if start is not None and end is not None and 0 <= start < end else None


def _as_code_points(text: str, start: int, end: int, unit: str) -> tuple[int, int] | None:
    """None if offsets in that unit would lie outside the text."""
    codec, width = _OFFSET_UNITS[unit]
    encoded = text.encode(codec)
    if end * width > len(encoded):
        return None
    before, through = encoded[: start * width], encoded[: end * width]
    return len(before.decode(codec, "ignore")), len(through.decode(codec, "ignore"))
