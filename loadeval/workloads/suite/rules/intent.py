"""The rule for intents, and for whatever is labelled to be extracted along with them."""

from collections.abc import Collection

from loadeval.core.case import Case, names_meant
from loadeval.core.conversation import Reply
from loadeval.core.matching import fold
from loadeval.messages.phrase import Text, phrase
from loadeval.workloads.suite.judgement import EXTRACTIONS, NO_REPLY, Judgement, item_state
from loadeval.workloads.suite.label_names import (
    FAILED,
    MAX_NAME_LENGTH,
    NO_LABEL,
    REJECTED,
    LabelNames,
)
from loadeval.workloads.suite.rejection import Rejection
from loadeval.workloads.suite.rules.extraction import ExtractionRule
from loadeval.workloads.suite.rules.ranking import count_rank, first_rank
from loadeval.workloads.suite.values import listed, name


class IntentRule:
    def __init__(
        self,
        rejection: Rejection,
        extraction: ExtractionRule,
        names: LabelNames,
        top_k: int,
        mapped_fields: Collection[str] | None,
    ) -> None:
        self._rejection, self._extraction, self._names = rejection, extraction, names
        self._top_k = top_k
        # A mapping names what the system has, so labels for anything else cannot be judged.
        self._unmapped = set(EXTRACTIONS).difference(mapped_fields) if mapped_fields else set()
        if "slots" in (mapped_fields or ()):
            self._unmapped.discard("entities")

    def judge(self, case: Case, replies: list[Reply], result: Judgement) -> Text:
        reply = replies[-1]
        wanted = [name(label) for label in listed(case.intent)]
        intent_fault = self.judge_intents(wanted, reply, result) if wanted else ""
        faults = []
        for part in EXTRACTIONS:
            label = getattr(case, part)
            if label is None:
                continue
            if wanted and part in self._unmapped:
                result.add("scores", "unjudged", part, amount=bool(label))
            else:
                faults.append(self._extraction.judge_part(part, case, reply, result))
        if faults:
            result.add_part("extraction", right=not any(faults))
        return intent_fault or next(filter(None, faults), "")

    def judge_intents(self, wanted: list[str], reply: Reply, result: Judgement) -> Text:
        """`wanted` is empty for a text that should have been rejected."""
        rejected = self._rejection.rejects(reply)
        # Both of these lead from a folded name to the name as it was written.
        given = {} if rejected else {fold(intent): intent for intent in reply.intents()}
        if len(wanted) == 1:
            wanted = names_meant(wanted[0], given)
        labels = {fold(label): label for label in wanted}
        if labels:
            ranked = self._ranking(reply, result) or list(given)
            count_rank(first_rank(ranked, labels), result)
            if self._top_k > 1 and not rejected and labels.keys() <= set(ranked[: self._top_k]):
                given = labels
            result.add_part("intent", right=labels.keys() == given.keys())
        for label in labels.keys() | given.keys():
            state = item_state(label in labels, label in given)
            result.add("labels", state, self._names.shown(given.get(label, label)))
        if labels and labels.keys() == given.keys():
            return ""
        expected = self._joined(wanted) or REJECTED
        got = self._joined(given.values())[:MAX_NAME_LENGTH] or _lack_of_intent(reply, rejected)
        result.add("confusions", expected, got)
        return result.fault(
            phrase("case_fault.other_intent", got=got, expected=expected),
            wanted,
            list(given.values()),
        )

    def _ranking(self, reply: Reply, result: Judgement) -> list[str]:
        """A fallback is no alternative, so it does not push the intents below it down a rank."""
        names = map(fold, reply.ranking or ())
        ranked = [intent for intent in names if intent not in self._rejection.reject_intents]
        if ranked:
            result.add("scores", "ranking", "shown")
        return ranked

    def _joined(self, intents: Collection[str]) -> str:
        return " + ".join(sorted(map(self._names.shown, intents)))


def _lack_of_intent(reply: Reply, rejected: bool) -> str:
    if reply is NO_REPLY:
        return FAILED
    return REJECTED if rejected else NO_LABEL
