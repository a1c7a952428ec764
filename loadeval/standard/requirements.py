"""Test data against tables 1 and 2 of GB/T 41813.2. Only what the cases declare is counted."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from loadeval.core.case import Case
from loadeval.core.errors import suggest

MET, SHORT, NOT_DECLARED = "met", "short", "not declared"
TABLE_1 = {
    **dict.fromkeys(("word", "phrase", "sentence", "dialogue", "paragraph", "article"), 5),
    **dict.fromkeys(("sensitive", "named_entity"), 1000),
    **dict.fromkeys(("special_format", "language", "character_set", "symbol"), 5),
    **dict.fromkeys(("garbled", "unsupported_language"), 5),
}
_DEFINED = {"business": 200, "common": 3}
_UNDEFINED = {"undefined": 3, "undefined_common": 3}
CLASSES = (*TABLE_1, *_DEFINED, *_UNDEFINED, "small_talk", "abnormal")
_PLURALS = {f"{name}s".replace("tys", "ties"): name for name in CLASSES}
_NO_BUSINESS = frozenset({*_UNDEFINED, "small_talk", "abnormal", "garbled", "unsupported_language"})
MIN_LENGTH = 5  # characters: the mean of small talk, and each abnormal text
_BY_PEOPLE = re.compile(r"\b(people|human|real|asr)\b", re.IGNORECASE)
_BY_MODEL = re.compile(r"\b(model|llm|generated|synthetic)\b", re.IGNORECASE)


class DataInventory:
    """The distinct texts of each class and business, with their lengths."""

    def __init__(self) -> None:
        self.texts: dict[tuple[str, str | None], dict[Hashable, int]] = defaultdict(dict)
        self.sources: Counter[str | None] = Counter()
        self.unknown: Counter[str] = Counter()
        self.classless = 0

    def add(self, case: Case, key: Hashable, length: int, declare: Mapping[Any, str]) -> None:
        classes = _classes(case.class_ or declare.get("class", ""))
        self.classless += not classes
        self.sources[case.source or declare.get("source")] += 1
        # Some labels say the class themselves.
        labels = ("sensitive", case.sensitive), ("named_entity", case.entities)
        classes |= {name for name, label in (*labels, ("dialogue", case.turns)) if label}
        for name in classes:
            if name not in CLASSES:
                self.unknown[name] += 1
            elif name != "abnormal" or length >= MIN_LENGTH:
                self.texts[name, None][key] = length
        if business := case.business or declare.get("business"):
            names = _UNDEFINED.keys() & classes
            if not case.reject and not classes & _NO_BUSINESS:
                names = {"business", *(classes & {"common"})}
            for name in names:
                self.texts[name, business][key] = length

    def lengths(self, name: str, business: str | None = None) -> list[int]:
        return list(self.texts.get((name, business), {}).values())

    def businesses(self, names: Sequence[str]) -> list[str]:
        return sorted({business for name, business in self.texts if business and name in names})

    def requirements(self) -> list[dict[str, Any]]:
        rows = [self._row(1, name, needs) for name, needs in TABLE_1.items()]
        for needed in (_DEFINED, _UNDEFINED):
            businesses = self.businesses(list(needed))
            for name, needs in needed.items():
                rows += [self._row(2, name, needs, business) for business in businesses]
                if not businesses:
                    rows.append(self._row(2, name, needs) | {"has": None, "status": NOT_DECLARED})
        small_talk, lengths = self._row(2, "small_talk", 1000), self.lengths("small_talk")
        if sum(lengths) < MIN_LENGTH * len(lengths):
            note = f"{sum(lengths) / len(lengths):.2f} characters on average; needs {MIN_LENGTH}"
            small_talk |= {"status": SHORT, "note": note}
        return [*rows, small_talk, self._row(2, "abnormal", 100)]

    def _row(
        self, table: int, name: str, needs: int, business: str | None = None
    ) -> dict[str, Any]:
        has = len(self.texts.get((name, business), ()))
        # With none found, they may yet be among the cases that name no class.
        unknown = not has and (self.classless or not self.sources)
        return {
            "table": table,
            "class": name,
            "business": business,
            "needs": needs,
            "has": None if unknown else has,
            "status": NOT_DECLARED if unknown else MET if has >= needs else SHORT,
            "note": None,
        }

    def origin(self) -> dict[str, Any]:
        """The standard wants data that people wrote or collected, and labelled."""
        counts = {"people": 0, "model": 0, "not_declared": 0}
        for source, count in self.sources.items():
            words = (source or "").replace("_", " ")
            by = "people" if _BY_PEOPLE.search(words) else "not_declared"
            counts["model" if _BY_MODEL.search(words) else by] += count
        known = counts["people"] and not counts["not_declared"]
        return {**counts, "status": SHORT if counts["model"] else MET if known else NOT_DECLARED}

    def notes(self) -> list[str]:
        return [
            f"class '{name}' (cases: {count:,}) is not one of the standard's; "
            + suggest(name, CLASSES)
            for name, count in self.unknown.most_common(5)
        ]


@lru_cache(1024)
def _classes(written: str) -> frozenset[str]:
    names = (re.sub(r"[\s-]+", "_", name.strip()) for name in re.split("[,;|]", written.casefold()))
    return frozenset(_PLURALS.get(name, name) for name in names if name)
