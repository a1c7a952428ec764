"""Finds what would make a suite's figures meaningless, before anything is sent."""

from collections.abc import Sequence

from loadeval.core.case import Case, check_case
from loadeval.scenario.suite import NO_JUDGE, Suite
from loadeval.workloads.suite.model_judge import answers_by_turn
from loadeval.workloads.suite.rejection import Rejection

# An exponential gain doubles with each grade, so a far higher one would overflow.
_MAX_EXPONENTIAL_GRADE = 100


def suite_fault(suite: Suite, cases: Sequence[Case]) -> str | None:
    if not cases:
        return "it holds no cases"
    if suite.batch > 1 and any(case.turns for case in cases):
        return "cases with `turns` cannot be batched"
    if suite.judge == NO_JUDGE:
        return None
    if suite.judge_model:
        if not any(map(answers_by_turn, cases)):
            return "no case has an `answer`, with which a model judge could compare a reply"
        for row, case in enumerate(cases, 1):
            if fault := check_case(case, suite.function):
                return f"case {row}: {fault}"
    if suite.function == "rejection" and not any(map(Rejection(suite).is_invalid, cases)):
        return "no case has `reject: true`, so there is no rejection rate to measure"
    if suite.function == "sensitive" and not any(map(_has_sensitive_label, cases)):
        return "no case has a `sensitive` label"
    if suite.entity_match == "span":
        for row, case in enumerate(cases, 1):
            if _lacks_offsets(case):
                return f"case {row}: `entity_match: span` needs each entity's `start` and `end`"
    if suite.gain == "exponential":
        for row, case in enumerate(cases, 1):
            grades = case.relevant.values() if isinstance(case.relevant, dict) else ()
            if max(grades, default=0) > _MAX_EXPONENTIAL_GRADE:
                return (
                    f"case {row}: `gain: exponential` takes grades up to {_MAX_EXPONENTIAL_GRADE}"
                )
    return None


def _has_sensitive_label(case: Case) -> bool:
    return case.sensitive is not None or case.reject


def _lacks_offsets(case: Case) -> bool:
    entities = (entity for turn in (case, *(case.turns or ())) for entity in turn.entities or ())
    return any(entity.start is None or entity.end is None for entity in entities)
