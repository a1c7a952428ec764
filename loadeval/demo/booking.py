"""The booking dialogue: hear values, ask for what is missing, confirm, book."""

import re
from random import Random
from typing import Any

from loadeval.demo.sessions import Session
from loadeval.demo.vocabulary import HAN, Mention, Vocabulary

ANY = "any"
CONFIRM = "confirm"
_CHINESE = re.compile(f"[{HAN}]")
_ENGLISH = re.compile("[a-z] [a-z]", re.I)
_REFERENCE = re.compile(r"(?:\breference is|编号是)\s*([\w-]{1,64})", re.I | re.A)
_DONT_MIND = re.compile(r"do(?:n['’]?t| not) (?:mind|care)|\bany|随便|都行|都可以|无所谓", re.I)
_NO = re.compile(r"\b(?:no|nope|wrong)\b|不", re.I)
_YES = re.compile(r"\b(?:yes|yeah|sure|ok|okay|correct)\b|是|对|好|确认|可以", re.I)

# Each is a pair: English, Chinese.
_QUESTIONS = {
    "food": ("What kind of food would you like?", "您想吃什么菜？"),
    "area": ("Which part of town?", "您想在哪个区域用餐？"),
    "pricerange": ("What price range?", "您想要什么价位？"),
}
_ASK = ("Which {} would you like?", "请问{}有什么要求？")
_HEARD = ("Got it: {}. ", "好的，{}。")
_NOTED = ("Your reference is {}. ", "您的编号是 {}。")
_SHALL_I = ("Shall I book a table for {}?", "要为您预订吗：{}？")
_CHANGE = ("What should I change?", "需要改哪一项？")
_BOOKED = ("Booked: {}.", "已为您预订：{}。")
_ANY = (ANY, "不限")
_COMMA = (", ", "，")


def tell_reference(reference: str, session: Session) -> str:
    return _NOTED[session.chinese].format(reference)


class Booking:
    def __init__(self, vocabulary: Vocabulary, confirm: bool, random: Random) -> None:
        self.slots = list(vocabulary.values)
        self._vocabulary = vocabulary
        self._confirm = confirm
        self._random = random

    def answer(self, session: Session, text: str, mishear: float = 0.0) -> dict[str, Any]:
        if _CHINESE.search(text):
            session.chinese = True
        elif _ENGLISH.search(text):  # a bare name or number does not change the language
            session.chinese = False
        said = ""
        if given := _REFERENCE.search(text):
            session.reference = given[1]
            said = tell_reference(given[1], session)
            text = text.replace(given[0], " " * len(given[0]))  # its letters are not values
        entities = [self._hear(session, text, at, mishear) for at in self._vocabulary.find(text)]
        intent = "inform" if entities else self._intent(session, text)
        if intent == "dont_mind" and session.asked:
            session.values[self.slots.index(session.asked)] = ANY
        if entities:
            heard = _COMMA[session.chinese].join(str(entity["value"]) for entity in entities)
            said += _HEARD[session.chinese].format(heard)
        pairs = zip(self.slots, session.values, strict=True)
        slots = {slot: value for slot, value in pairs if value is not None}
        question, ask = self._next(session, slots, intent)
        return {
            "text": said + question,
            "ask": ask,
            "slots": slots,
            "done": ask is None,
            "intent": intent,
            "entities": entities,
        }

    def _hear(self, session: Session, text: str, at: Mention, mishear: float) -> dict[str, Any]:
        # Where slots share a value: the one named in the text, else asked for, else still empty.
        slot = min(
            at.meanings,
            key=lambda slot: (
                slot not in text,
                slot != session.asked,
                session.values[self.slots.index(slot)] is not None,
            ),
        )
        value = at.meanings[slot]
        if mishear and self._random.random() < mishear:
            other = self._random.choice(self._vocabulary.values[slot])
            value = "something else" if other == value else other
        session.values[self.slots.index(slot)] = value
        return {"entity": slot, "value": value, "start": at.start, "end": at.end}

    def _intent(self, session: Session, text: str) -> str:
        if session.asked in self.slots and _DONT_MIND.search(text):
            return "dont_mind"
        if session.asked == CONFIRM:
            return "deny" if _NO.search(text) else "affirm" if _YES.search(text) else "unknown"
        return "unknown" if session.asked else "greet"

    def _next(self, session: Session, slots: dict[str, Any], intent: str) -> tuple[str, Any]:
        """What to say next, and what that asks for."""
        language = session.chinese
        session.asked = next((slot for slot in self.slots if slot not in slots), None)
        if session.asked:
            question = _QUESTIONS.get(session.asked, _ASK)[language]
            return question.format(session.asked), session.asked
        order = _COMMA[language].join(_ANY[language] if v == ANY else v for v in slots.values())
        if self._confirm and intent != "affirm":
            session.asked = CONFIRM
            if intent == "deny":
                return _CHANGE[language], self.slots
            return _SHALL_I[language].format(order), CONFIRM
        session.values = [None] * len(self.slots)  # the customer may book again
        noted = tell_reference(session.reference, session) if session.reference else ""
        return (noted + _BOOKED[language].format(order)), None
