"""Which texts should be rejected or flagged, and whether a reply has done so."""

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.core.matching import fold
from loadeval.scenario.suite import Suite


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
        found_none = reply.results == [] or (reply.may_be_empty and reply.is_empty())
        if reply.rejected or (found_none and self._suite.function == "retrieval"):
            return True
        if (intents := reply.intents()) and fold(intents[0]) in self.reject_intents:
            return True
        least = self._suite.min_confidence
        return least is not None and reply.confidence is not None and reply.confidence < least

    def flags(self, reply: Reply) -> bool:
        """Whether the reply calls the text sensitive. The most direct sign that it has decides."""
        sign = reply.score if reply.sensitive is None else reply.sensitive
        if sign is not None:
            return sign if isinstance(sign, bool) else sign >= self._suite.threshold
        if self._sensitive_intents:
            return not self._sensitive_intents.isdisjoint(map(fold, reply.intents()))
        return self.rejects(reply)
