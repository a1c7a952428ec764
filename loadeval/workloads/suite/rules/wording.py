"""Judges a reply's text: accepted answers, required and forbidden words, a pattern, a number."""

import re
from math import isclose

from loadeval.core.case import Case
from loadeval.core.matching import Words, comparable, last_number
from loadeval.workloads.suite.values import listed

_CLOSING_PUNCTUATION = " .!?。"
# These two allow for binary rounding alone, so that 0.1 + 0.2 is 0.3, and 1.1 is within 0.1 of 1.
_RELATIVE_ROUNDING = 1e-14
_TOLERANCE_ROUNDING = 1 + 1e-9


def wording_fault(case: Case, said: str, tolerance: float) -> str:
    """Why `said` does not meet the case, or "" if it does."""
    answers, required, forbidden = listed(case.answer), listed(case.contains), listed(case.forbids)
    if not (answers or required or forbidden or case.pattern or case.number is not None):
        return ""
    words = Words(said)
    if not words.text:
        return "the reply has no text"
    accepted = (_without_closing(comparable(answer)) for answer in answers)
    if answers and _without_closing(words.text) not in accepted:
        return "not an accepted answer"
    for word in required:
        if word not in words:
            return f"lacks '{word}'"
    for word in forbidden:
        if word in words:
            return f"holds the forbidden '{word}'"
    if case.pattern and not re.search(case.pattern, said):
        return "does not match the pattern"
    if case.number is not None:
        allowed = tolerance if case.tolerance is None else case.tolerance
        if not _is_within(last_number(said), case.number, allowed):
            return f"its last number is not {case.number:.15g}"
    return ""


def _without_closing(text: str) -> str:
    """A text of punctuation alone is kept, so that "?" is not the same as "!"."""
    return text.rstrip(_CLOSING_PUNCTUATION) or text


def _is_within(found: float | None, wanted: float, tolerance: float) -> bool:
    if found is None:
        return False
    return isclose(
        found, wanted, rel_tol=_RELATIVE_ROUNDING, abs_tol=tolerance * _TOLERANCE_ROUNDING
    )
