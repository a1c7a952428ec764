"""A labelled case, in the native form. docs/suites.md says how each field is judged."""

import re
from typing import Any

from msgspec import Struct, field

Value = str | int | float
Values = Value | list[Value]


class Entity(Struct, frozen=True, gc=False, omit_defaults=True):
    entity: str
    value: Value | bool | None = None  # by default, the text between the offsets
    start: int | None = None  # offsets in code points; `end` is one past the last
    end: int | None = None


class Case(Struct, gc=False, omit_defaults=True):
    """A text and what is expected of its reply. None means "not labelled", so not judged."""

    text: str = ""
    id: str | int | None = None
    text2: str | None = None  # the other half of a pair
    turns: "list[Case] | None" = None  # a scripted conversation, in place of `text`

    intent: Values | None = None  # a list: the reply must hold all of them and no other
    entities: list[Entity] | None = None  # an empty list: the reply must hold none
    keywords: list[Value] | None = None
    triples: list[tuple[Value, Value, Value]] | None = None  # subject, relation, object
    reject: bool = False
    sensitive: bool | None = None
    relevant: dict[str, float] | list[str | int] | None = None  # grades by id; a list grades 1
    similar: bool | None = None
    score: float | None = None  # graded similarity

    answer: Values | None = None  # the reply's text is one of these
    contains: Values | None = None  # it holds all of these
    forbids: Values | None = None  # it holds none of these
    pattern: str | None = None
    number: float | None = None
    tolerance: float | None = None
    slots: dict[str, Value | bool | None] | None = None  # None: that slot must be empty
    ask: Values | None = None
    done: bool | None = None

    # For the audit.
    class_: str | None = field(default=None, name="class")
    business: str | None = None
    source: str | None = None
    columns: dict[str, Any] | None = None  # any others, by case-folded name


_TEXT = ("answer", "contains", "forbids", "pattern", "number")
_REPLY = (*_TEXT, "intent", "entities", "keywords", "triples", "slots", "ask", "done")
# By function, the labels of which a case needs at least one, unless it has `reject: true`.
LABELS: dict[str, tuple[str, ...]] = {
    "intent": ("intent", "entities", "keywords", "triples"),
    "entities": ("entities",),
    "sensitive": ("sensitive",),
    "rejection": (),
    "retrieval": ("relevant",),
    "similarity": ("similar", "score"),
    "editing": _REPLY,
    "correction": _REPLY,
    "generation": _REPLY,
    "reasoning": _REPLY,
    "guidance": _REPLY,
    "multi_turn": _REPLY,
}


def check_case(case: Case, function: str, own_judge: bool = False) -> str | None:
    """What keeps `function` from judging the case, if anything. `own_judge` needs no labels."""
    labels = LABELS[function]
    if case.turns is None:
        if not case.text:
            return "it has no `text`"
        if function == "intent" and case.intent and not case.entities:
            return None  # the common case, a million times over
        turns = [case]
    elif labels is not _REPLY:
        return f"it has `turns`, but function {function} takes one text per case"
    elif not case.turns or not all(turn.text for turn in case.turns):
        return "each of its `turns` needs a `text`"
    else:
        turns = case.turns
    if function == "similarity" and not case.text2:
        return "it has no `text2` to compare with"
    for turn in (case, *(case.turns or ())):
        if turn.pattern:
            try:
                re.compile(turn.pattern)
            except re.error as error:
                return f"its `pattern` is not a regular expression: {error}"
        grades = turn.relevant.values() if isinstance(turn.relevant, dict) else ()
        if not all(abs(x or 0) < 1e50 for x in (turn.score, turn.number, turn.tolerance, *grades)):
            return "it holds a number that is not finite, or is past 1e50"
        for entity in turn.entities or ():
            if entity.start is None or entity.end is None:
                if entity.value is None:
                    return f"entity '{entity.entity}' needs a `value`, or `start` and `end`"
            elif not 0 <= entity.start < entity.end <= len(turn.text or turns[-1].text):
                return f"entity '{entity.entity}' has offsets outside the text"
    if own_judge or function in ("sensitive", "rejection"):  # no label: one to let through
        return None
    for turn in (case, *turns):
        if turn.reject or any(_is_label(label, getattr(turn, label)) for label in labels):
            return None
    return f"it has no label; function {function} needs " + " or ".join(f"`{x}`" for x in labels)


def _is_label(label: str, value: object) -> bool:
    """An empty list says "none of these" for some labels, and nothing at all for the rest."""
    if value in ([], {}):
        return label in ("entities", "keywords", "triples", "relevant", "ask")
    return value not in (None, "")
