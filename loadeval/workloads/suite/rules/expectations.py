"""The rule for cases that list what each reply should hold: editing, reasoning and the rest."""

from collections.abc import Mapping
from typing import Any

from loadeval.core.case import Case, names_meant
from loadeval.core.conversation import Reply
from loadeval.core.matching import Matcher, fold, slot_value
from loadeval.workloads.suite.items import ItemReader, extracted
from loadeval.workloads.suite.judgement import EXTRACTIONS, Judgement
from loadeval.workloads.suite.rejection import Rejection
from loadeval.workloads.suite.rules.wording import wording_fault
from loadeval.workloads.suite.values import listed


class ExpectationsRule:
    def __init__(
        self, rejection: Rejection, items: ItemReader, matcher: Matcher, tolerance: float
    ) -> None:
        self._rejection, self._items, self._matcher = rejection, items, matcher
        self._tolerance = tolerance

    def judge(self, case: Case, replies: list[Reply], _: Judgement) -> str:
        """Each turn's own expectations come first, then the case's on the last reply."""
        for number, (turn, reply) in enumerate(zip(case.turns or (), replies, strict=False), 1):
            if fault := self._fault(turn, turn.text, reply):
                return f"turn {number}: {fault}"
        last_text = case.turns[-1].text if case.turns else case.text
        return self._fault(case, last_text, replies[-1])

    def _fault(self, expected: Case, text: str, reply: Reply) -> str:
        if expected.reject and not self._rejection.rejects(reply):
            return "not rejected"
        if expected.intent is not None and not _same_names(expected.intent, reply.intents()):
            return f"intent is not {expected.intent}"
        if expected.ask is not None and not _same_names(expected.ask, reply.ask):
            return f"ask is not {expected.ask}"
        for part in EXTRACTIONS:
            if (label := getattr(expected, part)) is not None:
                wanted, given = self._items.read(part, label, extracted(reply, part), text)
                if wanted.keys() != given.keys():
                    return f"{part} differ"
        if expected.slots and (fault := self._slots_fault(expected.slots, reply)):
            return fault
        if expected.done is not None and bool(reply.done) != expected.done:
            return "not done" if expected.done else "done too early"
        return wording_fault(expected, reply.said(), self._tolerance)

    def _slots_fault(self, expected: Mapping[str, object], reply: Reply) -> str:
        if reply.slots is None:
            return "the reply has no slots"
        for slot, value in expected.items():
            if not self._matcher.same(slot_value(reply.slots, slot), value):
                return f"slot {slot} is not {'empty' if value is None else value}"
        return ""


def _same_names(label: Any, answer: Any) -> bool:
    given = _names(answer)
    return _names(names_meant(label, given) if isinstance(label, str) else label) == given


def _names(labels: Any) -> set[str]:
    return {fold(label) for label in listed(labels)}
