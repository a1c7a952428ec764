"""Which of a reply's fields each workload depends on."""

from collections.abc import Mapping
from typing import Any

from loadeval.core.case import LABELS
from loadeval.core.matching import fold
from loadeval.scenario.model import ModelJudge
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite

# These are fields of a reply, of which any one will do.
Fields = tuple[str, ...]
# A function's answer is in one of these fields. The first is its main one, which an answer fills
# that is only a bare value. For the other functions, that is the text.
_ANSWER_FIELDS = {
    "intent": ("intent", "ranking"),
    "entities": ("entities",),
    "sensitive": ("sensitive", "score"),
    "rejection": ("rejected",),
    "retrieval": ("results",),
    "similarity": ("score",),
}
# Any other label is compared with the field of its own name.
_FIELDS_FOR_LABEL: dict[str, Fields] = {
    **dict.fromkeys(("answer", "contains", "forbids", "pattern", "number"), ("text",)),
    "intent": _ANSWER_FIELDS["intent"],
    "entities": ("entities", "slots"),
    "relevant": ("results",),
}


def main_field(suite: Suite | None) -> str:
    return _ANSWER_FIELDS.get(suite.function if suite else "", ("text",))[0]


def may_be_left_out(suite: Suite | None) -> bool:
    """Whether a right answer may be false or empty, which many targets do not send at all."""
    is_by_rule = suite is not None and suite.judge is None
    return is_by_rule and main_field(suite) in ("entities", "sensitive", "rejected", "results")


def used_fields(scenario: Scenario, suite: Suite | None) -> set[str]:
    """Those that are read whatever the labels. `Unread.is_judged` adds what a label calls for."""
    if suite is None:
        assert scenario.dialogues
        dialogues = scenario.dialogues
        used = {"ask", "done"} if dialogues.judge else {"ask", "done", "slots"}
        if patterns := dialogues.patterns:
            used = {field for field in used if not getattr(patterns, field)}
        if patterns or dialogues.rules or isinstance(dialogues.judge, ModelJudge):
            used.add("text")
        return used | {"buttons" for rule in dialogues.rules if rule.pick}
    if suite.judge and not suite.judge_model:
        return set()
    used = {main_field(suite), "rejected"}
    if suite.function == "rejection" or suite.sensitive_intents:
        used.add("intent")
    if suite.top_k > 1 and suite.function == "intent":
        used.add("ranking")
    return used if suite.min_confidence is None else used | {"confidence"}


def fields_called_for(suite: Suite, case: Mapping[str, Any]) -> set[Fields]:
    """A right answer to the case holds one field of each of these groups.

    Many targets leave out what is false or empty, so only a label that is neither calls for one.
    The empty group stands for the other answer to a question of yes or no.
    """
    if suite.judge and not suite.judge_model:
        return set()
    intents = _ANSWER_FIELDS["intent"]
    is_invalid = case.get("reject") or fold(case.get("intent")) in map(fold, suite.reject_intents)
    if suite.function == "sensitive":
        signs = (*_ANSWER_FIELDS["sensitive"], "rejected", *intents * bool(suite.sensitive_intents))
        return {signs if case.get("sensitive", is_invalid) else ()}
    if suite.function == "rejection":
        return {("rejected", *intents, "confidence") if is_invalid else ()}
    if suite.function == "similarity":
        return {("score",) if case.get("similar", case.get("score")) else ()}
    turns = () if is_invalid else (case, *case.get("turns", ()))
    return {
        _FIELDS_FOR_LABEL.get(label, (label,))
        for turn in turns
        for label in LABELS[suite.function]
        if (value := turn.get(label)) and (label != "slots" or any(value.values()))
    }
