"""The scripted returns assistant behind each framework. It depends only on the user's messages."""

import re

_VALUES = {
    "order": r"\bA\d{3}\b",
    "item": r"\b(?:kettle|lamp|shoes|phone)\b",
    "reason": r"\b(?:broken|late|unwanted)\b",
}
_QUESTIONS = {
    "order": "What is your order number?",
    "item": "Which item is it?",
    "reason": "Why are you returning it?",
}


def state(texts):
    said = " ".join(texts)
    return {
        slot: found[-1] for slot, value in _VALUES.items() if (found := re.findall(value, said))
    }


def answer(texts):
    slots = state(texts)
    for slot, question in _QUESTIONS.items():
        if slot not in slots:
            return question
    return "Return opened: order {order}, item {item}, reason {reason}.".format(**slots)


def pieces(text):
    return re.findall(r"\S+\s*", text)


def must_fail(texts):
    """A test plants a failure by saying this word."""
    return "fail" in texts[-1]
