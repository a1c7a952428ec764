"""The rule for similarity: the score and the label lie on the same side of their thresholds."""

from collections.abc import Sequence
from math import ceil

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.messages.phrase import Text, phrase
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.judgement import Judgement, item_state
from loadeval.workloads.suite.rejection import Rejection

# Grades usually run from 0 or 1 up to one of these.
_USUAL_TOP_GRADES = (1, 5, 10, 100)
# Labels that get past this share of such a grade are taken to be on its scale.
_NEAR_THE_TOP = 0.8
_LABELS = {True: phrase("transcript.similar"), False: phrase("transcript.different")}


class SimilarityRule:
    def __init__(self, suite: Suite, cases: Sequence[Case], rejection: Rejection) -> None:
        self._rejection = rejection
        self._score_threshold = suite.threshold
        given = suite.label_threshold
        self._label_threshold = _middle_grade(cases) if given is None else given

    def judge(self, case: Case, replies: list[Reply], result: Judgement) -> Text:
        score, grade = replies[-1].score, case.score
        if grade is not None:
            result.add("scores", "graded", "cases")
        similar = (grade or 0) >= self._label_threshold if case.similar is None else case.similar
        agrees = score is not None and (score >= self._score_threshold) == similar
        # A pair that got no answer counts as one that got the wrong answer.
        said_similar = similar == (agrees and not self._rejection.rejects(replies[-1]))
        state = item_state(similar, said_similar) if similar or said_similar else "told_apart"
        result.add("scores", "pairs", state)
        if score is None:
            return result.fault(phrase("case_fault.no_score"), _LABELS[similar], None)
        if grade is not None:
            _count_correlation(grade, score, result)
        if agrees:
            return ""
        if similar:
            reason = phrase("case_fault.similar", score=f"{score:g}")
        else:
            reason = phrase("case_fault.different", score=f"{score:g}")
        return result.fault(reason, _LABELS[similar], phrase("transcript.scored", score=score))


def _middle_grade(cases: Sequence[Case]) -> float:
    """The middle of the labels' scale, of which the labels in one file may use only a part."""
    grades = [case.score for case in cases if case.score is not None] or [0]
    low, high = min(grades), max(grades)
    if low < 0:
        return (low + high) / 2
    top = next((top for top in _USUAL_TOP_GRADES if high <= top), high)
    if low <= 1 < high <= _NEAR_THE_TOP * top:
        top = ceil(high)  # It is a scale of its own, such as 0 to 3, or 1 to 7.
    return ((1 if low == 1 < high else 0) + top) / 2


def _count_correlation(x: float, y: float, result: Judgement) -> None:
    """Pearson's r follows from these six sums, and sums can be merged across windows."""
    terms = {"n": 1, "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}
    for term, amount in terms.items():
        result.add("scores", "graded", term, amount=amount)
