"""Which texts should be rejected or flagged, and whether a reply has done so."""

from loadeval.core.case import Case
from loadeval.core.conversation import Reply, is_set
from loadeval.core.matching import fold
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.values import intents_of, listed, name, number


class Rejection:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self.reject_intents = set(map(fold, suite.reject_intents))
        self._sensitive_intents = set(map(fold, suite.sensitive_intents))

    def is_invalid(self, case: Case) -> bool:
        """Whether the case is one to reject."""
        if case.reject or (case.turns and case.turns[-1].reject):
            return True
        return isinstance(case.intent, str) and fold(case.intent) in self.reject_intents

    def rejects(self, reply: Reply) -> bool:
        """A reply rejects by a flag, an empty search, a fallback intent or a low confidence."""
        if is_set(reply.rejected) or (reply.results == [] and self._suite.function == "retrieval"):
            return True
        intents = listed(reply.intent) or listed(reply.ranking)
        if intents and fold(name(intents[0])) in self.reject_intents:
            return True
        if self._suite.min_confidence is None:
            return False
        confidence = number(reply.confidence)
        if confidence is None and intents and isinstance(intents[0], dict):
            confidence = number(intents[0].get("confidence"))
        return confidence is not None and confidence < self._suite.min_confidence

    def flags(self, reply: Reply) -> bool:
        """Whether the reply calls the text sensitive. The most direct sign that it has decides."""
        for value in (reply.sensitive, reply.score):
            if (score := number(value)) is not None and not isinstance(value, bool):
                return score >= self._suite.threshold
            if value is not None:
                return is_set(value)
        if self._sensitive_intents:
            return not self._sensitive_intents.isdisjoint(map(fold, intents_of(reply)))
        return self.rejects(reply)
