"""The rule for similarity: the score and the label lie on the same side of their thresholds."""

from collections.abc import Sequence

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.judgement import Judgement
from loadeval.workloads.suite.values import number


class SimilarityRule:
    def __init__(self, suite: Suite, cases: Sequence[Case]) -> None:
        self._score_threshold = suite.threshold
        given = suite.label_threshold
        self._label_threshold = _middle_grade(cases) if given is None else given

    def judge(self, case: Case, replies: list[Reply], result: Judgement) -> str:
        score, grade = number(replies[-1].score), case.score
        if grade is not None:
            result.add("scores", "graded", "cases")
        if score is None:
            return "the reply has no score"
        if grade is not None:
            _count_correlation(grade, score, result)
        similar = (grade or 0) >= self._label_threshold if case.similar is None else case.similar
        if (score >= self._score_threshold) == similar:
            return ""
        return f"scored {score:g}, though labelled {'similar' if similar else 'different'}"


def _middle_grade(cases: Sequence[Case]) -> float:
    """Grades that all lie from 0 to 1 are on that scale, even if they use only a part of it."""
    grades = [case.score for case in cases if case.score is not None] or [0]
    low, high = min(grades), max(grades)
    return 0.5 if 0 <= low <= high <= 1 else (low + high) / 2


def _count_correlation(x: float, y: float, result: Judgement) -> None:
    """Pearson's r follows from these six sums, and sums can be merged across windows."""
    terms = {"n": 1, "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}
    for term, amount in terms.items():
        result.add("scores", "graded", term, amount=amount)
