"""Remembers judgements. A soak asks the same cases for days, and mostly gets the same answers."""

from collections.abc import Hashable, Sequence
from operator import attrgetter

import msgspec

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.judge import SuiteJudge
from loadeval.workloads.suite.judgement import EXTRACTIONS, Judgement

# These are the functions whose judgements can be cached, and the reply's fields that each reads,
# beside those that can reject a text. A rule that starts to read another field must add it here.
FIELDS_READ: dict[str, tuple[str, ...]] = {
    "intent": (*EXTRACTIONS, "slots"),
    "entities": ("entities", "slots"),
    "rejection": (),
    "sensitive": ("sensitive", "score"),
    "retrieval": ("results",),
}
# At either limit the cache starts again, so a target that never repeats itself cannot fill memory.
_MAX_ANSWERS = 100_000
_MAX_JUDGEMENTS = 10_000
_encode = msgspec.json.Encoder().encode


class JudgementCache:
    def __init__(self, judge: SuiteJudge, suite: Suite, cases: Sequence[Case]) -> None:
        self._judge, self._cases = judge.judge, cases
        # Where no case has more than one intent for its label, those that share it share an entry.
        self._by_intent = suite.function in ("intent", "rejection") and all(
            (case.entities, case.keywords, case.triples) == (None, None, None)
            and type(case.intent) is not list
            for case in cases
        )
        fields = ["intent", "ranking", "rejected"]
        if not self._by_intent:
            fields += FIELDS_READ.get(suite.function, ())
        if suite.min_confidence is not None:
            fields.append("confidence")
        self._answer_in = attrgetter(*fields)
        # The key is only a hash of the case and its answer, since a reply may be large.
        self._by_answer: dict[int, Judgement] = {}
        # Judgements with equal counts become one object, which a drain tallies in one step.
        self._distinct: dict[Hashable, Judgement] = {}

    def judge(self, row: int, replies: list[Reply]) -> Judgement:
        """Its outcome and counts are this case's, but its `reason` may be another's."""
        case = self._cases[row]
        asked = (case.reject, case.intent) if self._by_intent else row
        try:
            key = hash(_encode((asked, self._answer_in(replies[0]))))
        except RecursionError:
            return self._judge(case, replies)
        judgement = self._by_answer.get(key)
        if judgement is None:
            if len(self._by_answer) >= _MAX_ANSWERS or len(self._distinct) >= _MAX_JUDGEMENTS:
                self._by_answer.clear()
                self._distinct.clear()
            new = self._judge(case, replies)
            judgement = self._distinct.setdefault((new.outcome, *new.counts), new)
            self._by_answer[key] = judgement
        return judgement
