"""The text judge: accepted answers, required and forbidden words, a pattern, a number."""

import re
from functools import lru_cache
from math import isclose
from unicodedata import normalize

from loadeval.core.case import Case
from loadeval.workloads.suite.values import listed, plain, whole_word

# A minus after a letter or digit is a hyphen or a subtraction.
_NUMBER = re.compile(
    r"(?:(?<![0-9a-z])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:e[-+]?\d+)?"
)
_CLOSING = " .!?。"


def wording_fault(case: Case, said: str, tolerance: float) -> str:
    """Why `said` does not meet the case; empty if it does."""
    answers, required, forbidden = listed(case.answer), listed(case.contains), listed(case.forbids)
    if not (answers or required or forbidden or case.pattern or case.number is not None):
        return ""
    text = plain(said)
    if not text:
        return "the reply has no text"
    if answers and _bare(text) not in (_bare(plain(answer)) for answer in answers):
        return "not an accepted answer"
    for word in required:
        if not _word(word).search(text):
            return f"lacks '{word}'"
    for word in forbidden:
        if _word(word).search(text):
            return f"holds the forbidden '{word}'"
    if case.pattern and not re.search(case.pattern, said):
        return "does not match the pattern"
    if case.number is not None:
        found = last_number(said)
        allowed = tolerance if case.tolerance is None else case.tolerance
        # The slack is for binary rounding alone: 0.1 + 0.2 is 0.3, and 1.1 is within 0.1 of 1.
        if found is None or not isclose(
            found, case.number, rel_tol=1e-14, abs_tol=allowed * (1 + 1e-9)
        ):
            return f"its last number is not {case.number:.15g}"
    return ""


def last_number(said: str) -> float | None:
    """The last, since replies repeat the question and show their working first."""
    found = _NUMBER.findall(
        re.sub("[−负]", "-", normalize("NFKC", said.replace("，", " "))).lower()
    )
    return float(found[-1].replace(",", "")) if found else None


def _bare(text: str) -> str:
    return text.rstrip(_CLOSING) or text


@lru_cache(maxsize=20_000)
def _word(word: object) -> re.Pattern[str]:
    return re.compile(whole_word(plain(word)))
