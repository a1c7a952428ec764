"""A case's twin: its text with one seeded slip, away from the words that are labelled."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from loadeval.core.case import Case
from loadeval.workloads.suite.values import whole_word

_LETTER = r"[^\W\d_]"
_PLACES = {
    # A keyboard says nothing of other scripts, so there two characters change places.
    "typo": rf"[a-zA-Z]|({_LETTER})(?!\1){_LETTER}",
    "add": _LETTER,
    "drop": rf"{_LETTER}(?=\w)|(?<=\w){_LETTER}",
}
_NEIGHBOURS = {
    key: row[max(at - 1, 0) : at] + row[at + 1 : at + 2]
    for row in ("qwertyuiop", "asdfghjkl", "zxcvbnm")
    for at, key in enumerate(row)
}


class Perturber:
    def __init__(self, kind: str, synonyms: Mapping[str, Sequence[str]]) -> None:
        self.kind = kind
        self._others: dict[str, list[str]] = {}
        for head, words in synonyms.items():
            for word in filter(None, (head, *words)):
                if others := [other for other in (head, *words) if other.lower() != word.lower()]:
                    self._others[word.lower()] = others
        longest_first = sorted(self._others, key=len, reverse=True)
        any_word = "(?i)" + ("|".join(map(whole_word, longest_first)) or "(?!)")
        self._pattern = re.compile(_PLACES.get(kind, any_word))

    def fits(self, case: Case) -> bool:
        if case.entities or case.keywords or case.triples:
            return bool(self._places(case))
        return not case.turns and bool(self._pattern.search(case.text))

    def twin(self, case: Case, draw: int) -> Case:
        places = self._places(case)
        draw, place = divmod(draw, len(places))
        start, end = places[place]
        old = case.text[start:end]
        if self.kind == "synonym":
            choices: Sequence[str] = self._others.get(old.lower(), [old])
        elif self.kind == "typo":
            choices = _NEIGHBOURS.get(old.lower(), [old[::-1]])
        else:
            choices = [old * 2 if self.kind == "add" else ""]
        new = choices[draw % len(choices)]
        return reworded(case, case.text[:start] + new + case.text[end:])

    def _places(self, case: Case) -> list[tuple[int, int]]:
        words = [*(case.keywords or ()), *(word for parts in case.triples or () for word in parts)]
        kept: list[tuple[int, int]] = []
        for entity in case.entities or ():
            if entity.start is not None and entity.end is not None:
                kept.append((entity.start, entity.end))
            else:
                words.append(str(entity.value))
        text = case.text.lower() if len(case.text.lower()) == len(case.text) else case.text
        for word in filter(None, (str(word).lower() for word in words)):
            at = -1
            while (at := text.find(word, at + 1)) >= 0:
                kept.append((at, at + len(word)))
        places = (found.span() for found in self._pattern.finditer(case.text))
        return [(a, b) for a, b in places if not any(a < end and start < b for start, end in kept)]


def reworded(case: Case, text: str) -> Case:
    """The case with one change to its text. Entities after the change move with their words."""
    shift = len(text) - len(case.text)
    entities = case.entities and [
        replace(entity, start=entity.start + shift, end=entity.end + shift)
        if entity.start is not None
        and entity.end is not None
        and text[: entity.end] != case.text[: entity.end]
        else entity
        for entity in case.entities
    ]
    return replace(case, text=text, entities=entities)
