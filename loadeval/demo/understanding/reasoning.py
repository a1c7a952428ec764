"""Answers questions on weekdays, on who is the most of something, and on arithmetic."""

import re
from fractions import Fraction

from loadeval.demo.messages import Answer, is_chinese
from loadeval.demo.understanding.parser import MAX_SENTENCE, WEEKDAYS

_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_SIGNS = {
    "+": "plus|加上?",
    "-": "minus|减去?",
    "/": "divided by|除以|÷",
    "/100*": "% of|percent of",
    "*": "times|multiplied by|乘以?|×",
}
_CHINESE_WEEKDAYS = [f"星期{day}" for day in "一二三四五六日"]


def reason(text: str) -> Answer:
    text = text.lower()[:MAX_SENTENCE]
    answer = _weekday(text) or _extreme(text) or _arithmetic(text)
    if answer:
        return {"text": answer}
    return {"text": "我算不出来。" if is_chinese(text) else "I cannot tell.", "rejected": True}


def _weekday(text: str) -> str | None:
    days = _CHINESE_WEEKDAYS if is_chinese(text) else WEEKDAYS.split()
    today = next((place for place, day in enumerate(days) if day in text), None)
    distance = re.search(r"(\d+) ?(?:days?|天)", text)
    if today is None or not distance:
        return None
    direction = -1 if re.search("ago|天前", text) else 1
    return days[(today + direction * int(distance[1])) % len(days)].title()


def _extreme(text: str) -> str | None:
    """From "a is taller than b" and the like, the one whom nobody outdoes."""
    pairs = re.findall(r"(\w+) is \w+er than (\w+)", text) or re.findall(r"(\w+)比(\w+)\w", text)
    tops = {more for more, _ in pairs} - {less for _, less in pairs}
    return tops.pop().title() if len(tops) == 1 else None


def _arithmetic(text: str) -> str | None:
    for sign, words in _SIGNS.items():
        text = re.sub(words, sign, text)
    found = re.search(rf"{_NUMBER}(?:[-+*/]{_NUMBER})+", text.replace(" ", ""))
    if not found:
        return None
    # Products and quotients are folded into their term, so that they bind tighter than sums.
    terms: list[Fraction] = []
    for sign, written in re.findall(rf"([-+*/]?)({_NUMBER})", found[0]):
        value = Fraction(written)
        if sign == "/" and not value:
            return None
        if sign in ("*", "/"):
            terms[-1] *= value if sign == "*" else 1 / value
        else:
            terms.append(-value if sign == "-" else value)
    result = f"{float(sum(terms)):.10g}"
    return f"等于{result}。" if is_chinese(text) else f"That makes {result}."
