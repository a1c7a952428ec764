"""The shapes of what the bot says, answers and remembers."""

import re
from typing import NamedTuple, TypedDict

HAN = "\u3400-\u9fff"
_CHINESE = re.compile(f"[{HAN}]")


def is_chinese(text: str) -> bool:
    return bool(_CHINESE.search(text))


class Wording(NamedTuple):
    """One thing that the bot can say, in each of its languages."""

    english: str
    chinese: str

    def say(self, in_chinese: bool, *values: object, **named: object) -> str:
        return (self.chinese if in_chinese else self.english).format(*values, **named)


class Entity(TypedDict):
    entity: str
    value: str
    start: int
    end: int


class Answer(TypedDict, total=False):
    """Each function fills in only the fields that it has something for."""

    text: str
    ask: str | list[str] | None
    slots: dict[str, str]
    done: bool
    intent: str | list[str]
    ranking: list[str]
    rejected: bool
    keywords: list[str]
    entities: list[Entity]
    triples: list[dict[str, str]]
    sensitive: bool
    results: list[str]
    score: float
    items: list["Answer"]


class Memory(TypedDict, total=False):
    """What the understanding functions remember from one turn of a session to the next."""

    intent: str
    slots: dict[str, str]
    sentence: str
    pronouns: dict[str, str]
