"""Remembers judgements. A soak asks the same cases for days, and mostly gets the same answers."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.judge import EXTRACTIONS, Judge, Judgement

# The reply's fields that a function's judgement rests on, beside those that can reject a text.
READS: dict[str, tuple[str, ...]] = {
    "intent": EXTRACTIONS,
    "entities": ("entities",),
    "rejection": (),
    "sensitive": ("sensitive", "score"),
    "retrieval": ("results",),
}
_MAX_ANSWERS = 100_000
_MAX_JUDGEMENTS = 10_000
_encode = msgspec.json.Encoder().encode


class Memo:
    def __init__(self, judge: Judge, suite: Suite, cases: Sequence[Case]) -> None:
        self._judge, self._cases = judge, cases
        # Where a case has only an intent, all cases with that intent are judged alike.
        self._by_intent = suite.function in ("intent", "rejection") and all(
            (case.entities, case.keywords, case.triples) == (None, None, None)
            and type(case.intent) is not list
            for case in cases
        )
        fields = ["intent", "ranking", "rejected"]
        fields += [] if self._by_intent else READS.get(suite.function, ())
        fields += [] if suite.min_confidence is None else ["confidence"]
        self._read = attrgetter(*fields)
        self._answers: dict[int, Judgement] = {}  # by a hash, since a reply may be large
        self._distinct: dict[Any, Judgement] = {}  # equal judgements are tallied in one step

    def judge(self, row: int, replies: list[Reply]) -> Judgement:
        case = self._cases[row]
        asked = (case.reject, case.intent) if self._by_intent else row
        try:
            key = hash(_encode((asked, self._read(replies[0]))))
        except RecursionError:
            return self._judge(case, replies)
        judgement = self._answers.get(key)
        if judgement is None:
            if len(self._answers) >= _MAX_ANSWERS or len(self._distinct) >= _MAX_JUDGEMENTS:
                self._answers.clear()
                self._distinct.clear()
            new = self._judge(case, replies)
            judgement = self._answers[key] = self._distinct.setdefault(
                (new.outcome, *new.cells), new
            )
        return judgement
