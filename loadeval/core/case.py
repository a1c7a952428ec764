"""A labelled case, in the native form. docs/reference/suites.md says how each field is judged."""

import re
from collections.abc import Collection
from typing import Any

from msgspec import Struct, field

from loadeval.core.matching import fold
from loadeval.messages.phrase import Phrase, phrase

Value = str | int | float
Values = Value | list[Value]
# Scores are squared and summed for a week, and from here up that sum could overflow.
LARGEST_NUMBER = 1e50
_JOINING_MARK = re.compile(r"[#＃+＋|｜、,，;；]|(?<=[\u3400-\u9fff])[/／]")
# pandas writes the id 1 as 1.0, and people keep the zeros of 007 in a sheet as ="007" or '007.
_WRAPPED_ID = re.compile(r"""(\d+)\.0|="(.+)"|'(\d+)""")


class Entity(Struct, frozen=True, gc=False, omit_defaults=True):
    """Offsets count code points, and `end` is one past the last.

    An entity with no `value` has the text between its offsets.
    """

    entity: str
    value: Value | bool | None = None
    start: int | None = None
    end: int | None = None
    # Rasa tells entities of one type apart by these, such as the city `from` and the city `to`.
    role: str | None = None
    group: str | None = None

    @property
    def label(self) -> str:
        """The type with its group and role, joined as in Rasa's own reports."""
        return ".".join(filter(None, (self.entity, self.group, self.role)))


class Case(Struct, gc=False, omit_defaults=True):
    """A text and what is expected of its reply. None means "not labelled", so not judged."""

    text: str = ""
    id: str | int | None = None
    text2: str | None = None  # This is the other half of a pair.
    turns: "list[Case] | None" = None  # A scripted conversation has these in place of `text`.

    intent: Values | None = None  # Given a list, the reply must hold all of them and no other.
    entities: list[Entity] | None = None  # Given an empty list, the reply must hold none.
    keywords: list[Value] | None = None
    triples: list[tuple[Value, Value, Value]] | None = None  # Subject, relation, object.
    reject: bool = False
    sensitive: bool | None = None
    # These are grades by item id, or a list of ids that each have the grade 1.
    relevant: dict[str, float] | list[str | int] | None = None
    similar: bool | None = None
    score: float | None = None  # This is the similarity as a grade.

    answer: Values | None = None  # The reply's text must be one of these.
    contains: Values | None = None  # It must hold all of these.
    forbids: Values | None = None  # It must hold none of these.
    pattern: str | None = None
    number: float | None = None
    tolerance: float | None = None
    slots: dict[str, Value | bool | None] | None = None  # A slot given as None must be empty.
    ask: Values | None = None
    done: bool | None = None

    # The audit reads these three.
    class_: str | None = field(default=None, name="class")
    business: str | None = None
    source: str | None = None
    columns: dict[str, Any] | None = None  # These are all others, by case-folded name.


_WORDING = ("answer", "contains", "forbids", "pattern", "number")
_EXPECTATIONS = (*_WORDING, "intent", "entities", "keywords", "triples", "slots", "ask", "done")
# A case needs at least one of its function's labels, unless it has `reject: true`.
LABELS: dict[str, tuple[str, ...]] = {
    "intent": ("intent", "entities", "keywords", "triples"),
    "entities": ("entities",),
    "sensitive": ("sensitive",),
    "rejection": (),
    "retrieval": ("relevant",),
    "similarity": ("similar", "score"),
    "editing": _EXPECTATIONS,
    "correction": _EXPECTATIONS,
    "generation": _EXPECTATIONS,
    "reasoning": _EXPECTATIONS,
    "guidance": _EXPECTATIONS,
    "multi_turn": _EXPECTATIONS,
}


def takes_turns(function: str) -> bool:
    return LABELS[function] is _EXPECTATIONS


def names_meant(label: str, given: Collection[str]) -> list[str]:
    """The names that one written label stands for, beside a reply's folded names.

    `flight#fare` may be two intents or the name of one. Only the reply can show which, so the
    label is split only if the reply gives a part of it and not the whole.
    """
    if fold(label) in given:
        return [label]
    if (wrapped := _WRAPPED_ID.fullmatch(label)) and fold(
        bare := wrapped[wrapped.lastindex or 0]
    ) in given:
        return [bare]
    parts = [part for part in map(str.strip, _JOINING_MARK.split(label)) if part]
    return parts if len(parts) > 1 and any(fold(part) in given for part in parts) else [label]


def check_case(case: Case, function: str, own_judge: bool = False) -> Phrase | None:
    """What keeps `function` from judging the case, if anything. `own_judge` needs no labels."""
    labels = LABELS[function]
    if case.turns is None:
        if not case.text:
            return phrase("case_file.no_text")
        if function == "intent" and case.intent and not case.entities:
            # Nothing below can fail for such a case, and a file may hold millions of them.
            return None
    elif not takes_turns(function):
        return phrase("case_file.has_turns", function=function)
    elif not case.turns or not all(turn.text for turn in case.turns):
        return phrase("case_file.turn_without_text")
    if function == "similarity" and not case.text2:
        return phrase("case_file.no_text2")
    labelled = (case, *case.turns) if case.turns else (case,)
    for turn in labelled:
        # The labels of a scripted conversation itself are for its last turn.
        if fault := _check_labels(turn, turn.text or labelled[-1].text):
            return fault
        if turn.pattern and not own_judge:
            try:
                re.compile(turn.pattern)
            except re.error as error:
                return phrase("case_file.bad_pattern", cause=str(error))
    # For these two functions, a case with no label is one that the system should let through.
    if own_judge or function in ("sensitive", "rejection"):
        return None
    for turn in labelled:
        if turn.reject or (turn.entities and "entities" in labels):
            return None
        if any(_is_label(label, getattr(turn, label)) for label in labels):
            return None
    needed = " / ".join(f"`{label}`" for label in labels)
    return phrase("case_file.no_label", function=function, labels=needed)


def _check_labels(case: Case, text: str) -> Phrase | None:
    grades = case.relevant.values() if isinstance(case.relevant, dict) else ()
    for number in (case.score, case.number, case.tolerance, *grades):
        if number and not abs(number) < LARGEST_NUMBER:
            return phrase("case_file.bad_number")
    for entity in case.entities or ():
        if entity.start is None or entity.end is None:
            if entity.value is None:
                return phrase("case_file.bare_entity", entity=entity.entity)
        elif not 0 <= entity.start < entity.end <= len(text):
            return phrase("case_file.entity_outside", entity=entity.entity)
    return None


def _is_label(label: str, value: object) -> bool:
    """An empty list says "none of these" for some labels, and nothing at all for the rest."""
    if value in ([], {}):
        return label in ("entities", "keywords", "triples", "relevant", "ask")
    return value not in (None, "")
