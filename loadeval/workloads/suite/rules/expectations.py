"""The rule for cases that list what each reply should hold: editing, reasoning and the rest."""

from collections.abc import Mapping
from typing import Any

from loadeval.core.case import LABELS, Case, names_meant
from loadeval.core.conversation import Reply
from loadeval.core.matching import Matcher, fold, slot_value
from loadeval.messages.phrase import Text, phrase
from loadeval.workloads.suite.items import ItemReader, extracted
from loadeval.workloads.suite.judgement import A_REJECTION, AN_ANSWER, EXTRACTIONS, Judgement
from loadeval.workloads.suite.rejection import Rejection
from loadeval.workloads.suite.rules.wording import wording_fault
from loadeval.workloads.suite.values import listed

_DONE = {True: phrase("transcript.done"), False: phrase("transcript.not_done")}


class ExpectationsRule:
    def __init__(
        self, rejection: Rejection, items: ItemReader, matcher: Matcher, tolerance: float
    ) -> None:
        self._rejection, self._items, self._matcher = rejection, items, matcher
        self._tolerance = tolerance

    def judge(self, case: Case, replies: list[Reply], result: Judgement) -> Text:
        """Each turn's own expectations come first, then the case's on the last reply."""
        for number, (turn, reply) in enumerate(zip(case.turns or (), replies, strict=False), 1):
            if fault := self._fault(turn, turn.text, reply, result):
                assert result.mistake
                result.mistake.turn = number - 1
                return phrase("case_fault.turn", turn=number, cause=fault)
        last_text = case.turns[-1].text if case.turns else case.text
        return self._fault(case, last_text, replies[-1], result)

    def reaches_goal(self, case: Case, last_reply: Reply) -> bool:
        """Whether something is expected of the last reply, and all of that holds."""
        last = case.turns[-1] if case.turns else case
        goals = [its for its in (last, case) if _expects_something(its)]
        return bool(goals) and not any(
            self._fault(goal, last.text, last_reply, Judgement()) for goal in goals
        )

    def _fault(self, expected: Case, text: str, reply: Reply, result: Judgement) -> Text:
        if expected.reject and not self._rejection.rejects(reply):
            return result.fault(
                phrase("case_fault.not_rejected"), A_REJECTION, reply.intents() or AN_ANSWER
            )
        if expected.intent is not None and not _same_names(expected.intent, reply.intents()):
            return result.fault(
                phrase("case_fault.not_intent", expected=str(expected.intent)),
                expected.intent,
                reply.intents(),
            )
        if expected.ask is not None and not _same_names(expected.ask, reply.ask):
            return result.fault(
                phrase("case_fault.not_ask", expected=str(expected.ask)),
                expected.ask,
                reply.ask,
                "ask",
            )
        for part in EXTRACTIONS:
            if (label := getattr(expected, part)) is not None:
                wanted, given = self._items.read(part, label, extracted(reply, part), text)
                if wanted.keys() != given.keys():
                    return result.fault(
                        phrase("case_fault.differ", part=part), label, extracted(reply, part)
                    )
        if expected.slots and (fault := self._slots_fault(expected.slots, reply, result)):
            return fault
        if expected.done is not None and bool(reply.done) != expected.done:
            reason = (
                phrase("case_fault.not_done") if expected.done else phrase("case_fault.done_early")
            )
            return result.fault(reason, _DONE[expected.done], _DONE[not expected.done])
        return wording_fault(expected, reply.said(), self._tolerance, result)

    def _slots_fault(self, expected: Mapping[str, object], reply: Reply, result: Judgement) -> Text:
        if reply.slots is None:
            return result.fault(phrase("case_fault.no_slots"), list(expected.values()), None)
        for slot, value in expected.items():
            if not self._matcher.same(held := slot_value(reply.slots, slot), value):
                if value is None:
                    reason = phrase("case_fault.not_empty", slot=slot)
                else:
                    reason = phrase("case_fault.other_value", slot=slot, value=str(value))
                return result.fault(reason, value, held, slot)
        return ""


def _expects_something(case: Case) -> bool:
    return case.reject or any(getattr(case, label) is not None for label in LABELS["multi_turn"])


def _same_names(label: Any, answer: Any) -> bool:
    given = _names(answer)
    return _names(names_meant(label, given) if isinstance(label, str) else label) == given


def _names(labels: Any) -> set[str]:
    return {fold(label) for label in listed(labels)}
