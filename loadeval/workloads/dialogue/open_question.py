"""What a user with no rules says to a bot that still asks something when every pair is stated."""

import re

from loadeval.workloads.dialogue.task import Dialogue
from loadeval.workloads.dialogue.wording import Utterance, message_of

# The bot may read the values back and then ask again before it acts. More would be a loop.
_MOST_ANSWERS = 2
# A question that the user is meant to answer stands within this much of a reply's end.
_ENDING_CHARS = 300
_SENTENCE = re.compile(r"[^.!?。！？؟\n]+[?？؟]?")
_ASKS = re.compile(
    r"[?？؟]|吗|是否|请.{0,4}确认|please confirm|to confirm|\byes\b.{1,5}\bno\b", re.I
)
_OFFERS_MORE = re.compile(
    r"\b(?:any|some)thing (?:else|more|further)\b|\bwhat else\b|\bany (?:other|more|further)\b"
    r"|还有(?:什么|其[他它]|别的)|还需要(?:什么|其[他它]|别的)|还(?:能|可以)[帮为]",
    re.IGNORECASE,
)
_IS_PENDING = re.compile(r"\bbefore\b|之前", re.IGNORECASE)
# To agree to one of these could undo or repeat what the bot has done.
_IS_NOT_FOR_YES = re.compile(
    r"\b(?:changes?|modify|another|instead|undo)\b|修改|更改|再[订来]", re.I
)
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_YES = Utterance(message_of("Yes, please go ahead with my request. That is all I need."))
_YES_IN_CHINESE = Utterance(message_of("是的，确认，请按我的要求办理。"))


def questions_ending(text: str) -> list[str]:
    """A question such as "Anything else?" only closes the dialogue, and is left out."""
    return [
        one
        for one in _SENTENCE.findall(text[-_ENDING_CHARS:])
        if _ASKS.search(one) and (_IS_PENDING.search(one) or not _OFFERS_MORE.search(one))
    ]


def agreement(dialogue: Dialogue, questions: list[str]) -> Utterance | None:
    """None if it is not safe to agree, or the user has agreed often enough."""
    agreed = sum(said is _YES or said is _YES_IN_CHINESE for said in dialogue.said)
    if agreed >= _MOST_ANSWERS or all(map(_IS_NOT_FOR_YES.search, questions)):
        return None
    return _YES_IN_CHINESE if _CHINESE.search(questions[-1]) else _YES
