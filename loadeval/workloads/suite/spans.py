"""Entities, keywords and triples as sets, so that order and repeats change no score."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from loadeval.core.case import Entity
from loadeval.core.text import Synonyms
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.values import listed, name, pick, plain

Items = dict[tuple[Any, ...], str]  # what is compared, and its type as it was written

_TYPE_KEYS = ("entity", "type", "slot", "label", "name")
_VALUE_KEYS = ("value", "text", "word")
_TRIPLE_KEYS = (("subject", "head"), ("relation", "predicate"), ("object", "tail"))
_UNITS = {"code_points": ("utf-32-le", 4), "utf16": ("utf-16-le", 2), "utf8": ("utf-8", 1)}


class Spans:
    """Each method takes a label or a reply's value, and the text that was sent."""

    def __init__(self, suite: Suite, synonyms: Mapping[str, Sequence[str]]) -> None:
        self._by_span = suite.entity_match == "span"
        self._offsets = suite.offsets
        self._synonyms = Synonyms({plain(k): [*map(plain, v)] for k, v in synonyms.items()})

    def value(self, value: Any) -> str:
        return self._synonyms.canonical(plain(value))

    def both(self, part: str, wanted: Any, given: Any, text: str) -> tuple[Items, Items]:
        """The label's items and the reply's, for one of entities, keywords and triples."""
        if part == "entities" and None not in map(_start, listed(wanted) + listed(given)):
            return self.entities(wanted, text, apart=True), self.entities(given, text, apart=True)
        read = getattr(self, part)
        return read(wanted, text), read(given, text)

    def keywords(self, keywords: Any, text: str) -> Items:
        return {(self.value(name(keyword)),): "" for keyword in listed(keywords)}

    def triples(self, triples: Any, text: str) -> Items:
        items: Items = {}
        for triple in listed(triples):
            if isinstance(triple, dict):
                triple = [pick(triple, keys) for keys in _TRIPLE_KEYS]
            parts = triple if isinstance(triple, list | tuple) else [triple]
            items[tuple(map(self.value, parts))] = ""
        return items

    def entities(self, entities: Any, text: str, apart: bool = False) -> Items:
        """`apart` counts a value once for each place in the text where it was found."""
        places: dict[tuple[str, str], set[int | None]] = defaultdict(set)
        if isinstance(entities, dict) and "entity" not in entities:  # {type: value or values}
            entities = [
                {"entity": kind, "value": value}
                for kind, values in entities.items()
                for value in listed(values)
            ]
        items: Items = {}
        for entity in listed(entities):
            if isinstance(entity, Entity):
                kind, value, start, end = entity.entity, entity.value, entity.start, entity.end
            elif isinstance(entity, dict):
                kind, value = name(pick(entity, _TYPE_KEYS)), pick(entity, _VALUE_KEYS)
                start, end = entity.get("start"), entity.get("end")
                if self._by_span or value is None:
                    start, end = self._code_points(text, start, end, value)
            else:
                kind, value, start, end = "", entity, None, None
            if start is not None and end is not None and value is None:
                value = text[start:end]
            if start is not None and end is not None and self._by_span:
                span = text[start:end]  # a space at its edge is no part of an entity
                items[plain(kind), end - len(span.lstrip()), start + len(span.rstrip())] = kind
            else:
                key = plain(kind), self.value(value)
                places[key].add(_start(entity) if apart else None)
                items[(*key, len(places[key]))] = kind
        return items

    def _code_points(
        self, text: str, start: Any, end: Any, value: Any
    ) -> tuple[int, int] | tuple[None, None]:
        """Java and JavaScript count an emoji as two, and Go counts bytes. The value shows which."""
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end):
            return None, None
        readings = []
        for unit in (self._offsets, *_UNITS):
            codec, width = _UNITS[unit]
            encoded = text.encode(codec)
            first, last = (
                len(encoded[: at * width].decode(codec, "ignore")) for at in (start, end)
            )
            readings.append((first, last) if end * width <= len(encoded) else None)
            if readings[-1] and (value is None or plain(text[first:last]) == plain(value)):
                return first, last
        return readings[0] or (None, None)


def _start(entity: Any) -> int | None:
    start = entity.get("start") if isinstance(entity, dict) else getattr(entity, "start", None)
    return start if isinstance(start, int) else None
