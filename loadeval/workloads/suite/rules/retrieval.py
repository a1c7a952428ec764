"""The rule for retrieval: relevant items rank high."""

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.messages.phrase import Text, phrase
from loadeval.scenario.suite import Suite
from loadeval.workloads.suite.judgement import Judgement
from loadeval.workloads.suite.rejection import Rejection
from loadeval.workloads.suite.rules.ranking import count_rank, first_rank, ndcg
from loadeval.workloads.suite.values import name


class RetrievalRule:
    def __init__(self, suite: Suite, rejection: Rejection) -> None:
        self._suite, self._rejection = suite, rejection

    def judge(self, case: Case, replies: list[Reply], result: Judgement) -> Text:
        suite, reply, grades = self._suite, replies[-1], _grades(case)
        ranked = [] if self._rejection.rejects(reply) else reply.results or []
        rank = first_rank(ranked, grades)
        count_rank(rank, result)
        gained = ndcg(ranked, grades, suite.cutoff, exponential=suite.gain == "exponential")
        result.add("scores", "ranking", "ndcg", amount=gained)
        if rank and rank <= suite.top_k:
            return ""
        expected = phrase("transcript.in_top", items=", ".join(grades), count=suite.top_k)
        reason = phrase("case_fault.irrelevant", count=suite.top_k)
        return result.fault(reason, expected, ranked[: suite.top_k])


def _grades(case: Case) -> dict[str, float]:
    """The relevant items' grades. In a plain list, each has the grade 1."""
    if isinstance(case.relevant, dict):
        return {name(item): grade for item, grade in case.relevant.items() if grade > 0}
    return {name(item): 1 for item in case.relevant or ()}
