"""The booking dialogue: hear values, ask for what is missing, confirm, book."""

import re
from random import Random

from loadeval.demo.messages import Answer, Entity, Wording, is_chinese
from loadeval.demo.sessions import Session
from loadeval.demo.vocabulary import Mention, Vocabulary

ANY = "any"
CONFIRM = "confirm"
# It takes two words to switch to English, since a bare name or number belongs to no language.
_ENGLISH = re.compile("[a-z] [a-z]", re.I)
_REFERENCE = re.compile(r"(?:\breference is|编号是)\s*([\w-]{1,64})", re.I | re.A)
_DONT_MIND = re.compile(r"do(?:n['’]?t| not) (?:mind|care)|\bany|随便|都行|都可以|无所谓", re.I)
_NO = re.compile(r"\b(?:no|nope|wrong)\b|不", re.I)
_YES = re.compile(r"\b(?:yes|yeah|sure|ok|okay|correct)\b|是|对|好|确认|可以", re.I)

_QUESTIONS = {
    "food": Wording("What kind of food would you like?", "您想吃什么菜？"),
    "area": Wording("Which part of town?", "您想在哪个区域用餐？"),
    "pricerange": Wording("What price range?", "您想要什么价位？"),
}
_ASK = Wording("Which {} would you like?", "请问{}有什么要求？")
_HEARD = Wording("Got it: {}. ", "好的，{}。")
_NOTED = Wording("Your reference is {}. ", "您的编号是 {}。")
_SHALL_I = Wording("Shall I book a table for {}?", "要为您预订吗：{}？")
_CHANGE = Wording("What should I change?", "需要改哪一项？")
_BOOKED = Wording("Booked: {}.", "已为您预订：{}。")
_ANY = Wording(ANY, "不限")
_COMMA = Wording(", ", "，")


def tell_reference(reference: str, session: Session) -> str:
    return _NOTED.say(session.chinese, reference)


class Booking:
    def __init__(self, vocabulary: Vocabulary, confirm: bool, random: Random) -> None:
        self.slots = list(vocabulary.values)
        self._vocabulary = vocabulary
        self._confirm = confirm
        self._random = random

    def answer(self, session: Session, text: str, mishear: float = 0.0) -> Answer:
        if is_chinese(text):
            session.chinese = True
        elif _ENGLISH.search(text):
            session.chinese = False
        said = ""
        if given := _REFERENCE.search(text):
            session.reference = given[1]
            said = tell_reference(given[1], session)
            # It is blanked so that no value is found in it, and the entities keep their positions.
            text = text.replace(given[0], " " * len(given[0]))
        mentions = self._vocabulary.find(text)
        entities = [self._hear(session, text, mention, mishear) for mention in mentions]
        intent = "inform" if entities else self._intent(session, text)
        if intent == "dont_mind" and session.asked:
            session.values[self.slots.index(session.asked)] = ANY
        if entities:
            heard = _COMMA.say(session.chinese).join(entity["value"] for entity in entities)
            said += _HEARD.say(session.chinese, heard)
        pairs = zip(self.slots, session.values, strict=True)
        slots = {slot: value for slot, value in pairs if value is not None}
        question, ask = self._next_question(session, slots, intent)
        return {
            "text": said + question,
            "ask": ask,
            "slots": slots,
            "done": ask is None,
            "intent": intent,
            "entities": entities,
        }

    def _hear(self, session: Session, text: str, mention: Mention, mishear: float) -> Entity:
        # A value that several slots share goes to the one that the text names. Failing that, it
        # goes to the one that was asked for, and then to one that is still empty.
        slot = min(
            mention.value_by_slot,
            key=lambda slot: (
                slot not in text,
                slot != session.asked,
                session.values[self.slots.index(slot)] is not None,
            ),
        )
        value = mention.value_by_slot[slot]
        if mishear and self._random.random() < mishear:
            other = self._random.choice(self._vocabulary.values[slot])
            value = "something else" if other == value else other
        session.values[self.slots.index(slot)] = value
        return {"entity": slot, "value": value, "start": mention.start, "end": mention.end}

    def _intent(self, session: Session, text: str) -> str:
        """The intent of a message that holds no value."""
        if session.asked in self.slots and _DONT_MIND.search(text):
            return "dont_mind"
        if session.asked == CONFIRM and _NO.search(text):
            return "deny"
        if session.asked == CONFIRM and _YES.search(text):
            return "affirm"
        return "unknown" if session.asked else "greet"

    def _next_question(
        self, session: Session, slots: dict[str, str], intent: str
    ) -> tuple[str, str | list[str] | None]:
        """What to say next, and what that asks for."""
        chinese = session.chinese
        session.asked = next((slot for slot in self.slots if slot not in slots), None)
        if session.asked:
            return _QUESTIONS.get(session.asked, _ASK).say(chinese, session.asked), session.asked
        values = (_ANY.say(chinese) if value == ANY else value for value in slots.values())
        order = _COMMA.say(chinese).join(values)
        if self._confirm and intent != "affirm":
            session.asked = CONFIRM
            if intent == "deny":
                return _CHANGE.say(chinese), self.slots
            return _SHALL_I.say(chinese, order), CONFIRM
        # The slots are emptied so that the customer can book again.
        session.values = [None] * len(self.slots)
        noted = tell_reference(session.reference, session) if session.reference else ""
        return noted + _BOOKED.say(chinese, order), None
