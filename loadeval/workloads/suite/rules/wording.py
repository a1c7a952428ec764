"""Judges a reply's text: accepted answers, required and forbidden words, a pattern, a number."""

import re
from math import isclose

from loadeval.core.case import Case, Value, Values
from loadeval.core.matching import Words, comparable
from loadeval.core.numbers import last_number
from loadeval.core.patterns import UserPattern
from loadeval.core.spelling import AMOUNT, usual_spelling
from loadeval.messages.phrase import Text, phrase
from loadeval.workloads.suite.judgement import Judgement
from loadeval.workloads.suite.values import listed

_CLOSING_PUNCTUATION = " .!?。"
# Round brackets are taken off a choice's letter only, since (5) may be -5, and (1,2) a point.
_QUOTED = re.compile(r"""(["'])([^"]+)\1|《([^《]+)》|\(?([a-z])\)""")
# These join words that are typed into one cell. A comma may as well stand inside one phrase.
_BETWEEN_WORDS = re.compile("[、；|｜\n]")
# A list that was taken for one phrase would never be found, so forbidden words are also split at a
# semicolon, at a space or a slash inside Chinese, and at a slash that has spaces round it.
_BETWEEN_FORBIDDEN = re.compile(
    rf"{_BETWEEN_WORDS.pattern}|;| / |(?<=[\u3400-\u9fff])[\s/／]+(?=[\u3400-\u9fff])"
)
# With so many letters to each, these are words, and no path, unit or phrase such as "and/or".
_SLASHED_WORDS = re.compile(r"[^\W\d]{4,}(/[^\W\d]{4,})+")
# These two allow for binary rounding alone, so that 0.1 + 0.2 is 0.3, and 1.1 is within 0.1 of 1.
_RELATIVE_ROUNDING = 1e-14
_TOLERANCE_ROUNDING = 1 + 1e-9


def wording_fault(case: Case, said: str, tolerance: float, result: Judgement) -> Text:
    """Why `said` does not meet the case, or "" if it does. It may raise PatternTimeout."""
    answers, required = listed(case.answer), _words(case.contains, _BETWEEN_WORDS)
    forbidden = _forbidden_words(case.forbids)
    if not (answers or required or forbidden or case.pattern or case.number is not None):
        return ""
    words = Words(said)
    if not words.text:
        return result.fault(
            phrase("case_fault.no_text"), answers or phrase("transcript.some_text"), None
        )
    if answers and not _is_accepted(words, answers):
        return result.fault(phrase("case_fault.not_accepted"), answers, said)
    for word in required:
        if word not in words:
            return result.fault(
                phrase("case_fault.lacks", word=str(word)),
                phrase("transcript.holding", word=str(word)),
                said,
            )
    for word in forbidden:
        if words.may_hold(word):
            expected = phrase("transcript.lacking", word=str(word))
            return result.fault(phrase("case_fault.forbidden", word=str(word)), expected, said)
    if case.number is not None:
        allowed = tolerance if case.tolerance is None else case.tolerance
        if not _is_within(found := last_number(said), case.number, allowed):
            wanted, got = f"{case.number:.15g}", None if found is None else f"{found:.15g}"
            return result.fault(phrase("case_fault.other_number", number=wanted), wanted, got)
    # This comes last, so that a reply which is plainly wrong is not lost to a slow pattern.
    if case.pattern and not UserPattern(case.pattern, "its pattern").search(said):
        expected = phrase("transcript.matching", pattern=case.pattern)
        return result.fault(phrase("case_fault.no_match"), expected, said)
    return ""


def _words(expected: Values | None, between: re.Pattern[str]) -> list[Value]:
    """A list's items are taken as they stand."""
    if not isinstance(expected, str):
        return listed(expected)
    return [*filter(None, map(str.strip, between.split(expected)))] or listed(expected)


def _forbidden_words(forbids: Values | None) -> list[Value]:
    if not isinstance(forbids, str):
        return listed(forbids)
    if _SLASHED_WORDS.fullmatch(forbids):
        return [*forbids.split("/")]
    # The marks that a person typed round each word are no part of it.
    return [str(word).strip("“”「」") or word for word in _words(forbids, _BETWEEN_FORBIDDEN)]


def _is_accepted(said: Words, answers: list[Value]) -> bool:
    """The reply may add markup or quotes, but must have those that the answer itself has."""
    readings = {_without_closing(said.text), drawn := _without_closing(said.drawn)}
    if quoted := _QUOTED.fullmatch(drawn):
        readings.add(_without_closing(quoted[quoted.lastindex or 0]))
    accepted = {_without_closing(comparable(answer)) for answer in answers}
    if readings & accepted:
        return True
    # A bare number may be spelled in any way. In a sentence, its spelling may be what is tested.
    numbers = set(filter(AMOUNT.fullmatch, map(usual_spelling, accepted)))
    return bool(numbers) and not numbers.isdisjoint(map(usual_spelling, readings))


def _without_closing(text: str) -> str:
    """A text of punctuation alone is kept, so that "?" is not the same as "!"."""
    return text.rstrip(_CLOSING_PUNCTUATION) or text


def _is_within(found: float | None, wanted: float, tolerance: float) -> bool:
    if found is None:
        return False
    return isclose(
        found, wanted, rel_tol=_RELATIVE_ROUNDING, abs_tol=tolerance * _TOLERANCE_ROUNDING
    )
