"""A case's twin: its text with one seeded change, away from the words that are labelled."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from loadeval.core.case import Case, Entity
from loadeval.core.matching import whole_word

_LETTER = r"[^\W\d_]"
# Each pattern finds the places in a text where that perturbation could make its change.
_PLACES = {
    # A keyboard says nothing of other scripts, so there two characters change places.
    "typo": rf"[a-zA-Z]|({_LETTER})(?!\1){_LETTER}",
    "add": _LETTER,
    "drop": rf"{_LETTER}(?=\w)|(?<=\w){_LETTER}",
}
_NOTHING = "(?!)"
# These are the keys to the left and right of each letter on a keyboard.
_NEIGHBOURS = {
    key: row[max(at - 1, 0) : at] + row[at + 1 : at + 2]
    for row in ("qwertyuiop", "asdfghjkl", "zxcvbnm")
    for at, key in enumerate(row)
}


class Perturber:
    def __init__(self, kind: str, synonyms: Mapping[str, Sequence[str]]) -> None:
        self.kind = kind
        self._synonyms_of: dict[str, list[str]] = {}
        for head, words in synonyms.items():
            for word in filter(None, (head, *words)):
                if others := [other for other in (head, *words) if other.lower() != word.lower()]:
                    self._synonyms_of[word.lower()] = others
        longest_first = sorted(self._synonyms_of, key=len, reverse=True)
        any_word = "(?i)" + ("|".join(map(whole_word, longest_first)) or _NOTHING)
        self._pattern = re.compile(_PLACES.get(kind, any_word))

    def fits(self, case: Case) -> bool:
        """Whether the case has anything that this perturbation may change."""
        if case.entities or case.keywords or case.triples:
            return bool(self._places(case))
        return not case.turns and bool(self._pattern.search(case.text))

    def twin(self, case: Case, draw: int) -> Case:
        """`draw` is a random number, which chooses both the place and the change."""
        places = self._places(case)
        draw, place = divmod(draw, len(places))
        start, end = places[place]
        old = case.text[start:end]
        if self.kind == "synonym":
            choices: Sequence[str] = self._synonyms_of.get(old.lower(), [old])
        elif self.kind == "typo":
            choices = _NEIGHBOURS.get(old.lower(), [old[::-1]])
        else:
            choices = [old * 2 if self.kind == "add" else ""]
        new = choices[draw % len(choices)]
        return reworded(case, case.text[:start] + new + case.text[end:])

    def _places(self, case: Case) -> list[tuple[int, int]]:
        """A change to a labelled word would make the label wrong, so no place touches one."""
        labelled = _labelled_spans(case)
        return [
            found.span()
            for found in self._pattern.finditer(case.text)
            if not any(found.start() < end and start < found.end() for start, end in labelled)
        ]


def _labelled_spans(case: Case) -> list[tuple[int, int]]:
    """A label without offsets covers every place where its word is, even inside another."""
    words = [*(case.keywords or ()), *(word for triple in case.triples or () for word in triple)]
    spans: list[tuple[int, int]] = []
    for entity in case.entities or ():
        if entity.start is not None and entity.end is not None:
            spans.append((entity.start, entity.end))
        else:
            words.append(str(entity.value))
    # A few letters get longer in lower case, which would move every offset after them.
    text = case.text.lower() if len(case.text.lower()) == len(case.text) else case.text
    for word in filter(None, (str(word).lower() for word in words)):
        start = -1
        while (start := text.find(word, start + 1)) >= 0:
            spans.append((start, start + len(word)))
    return spans


def reworded(case: Case, text: str) -> Case:
    """The case with one change to its text. Entities after the change move with their words."""
    shift = len(text) - len(case.text)

    def moved(entity: Entity) -> Entity:
        start, end = entity.start, entity.end
        if start is None or end is None or text[:end] == case.text[:end]:
            return entity
        return replace(entity, start=start + shift, end=end + shift)

    return replace(case, text=text, entities=case.entities and list(map(moved, case.entities)))
