"""The bot's work on whole texts: personal data, search and similarity."""

import re
from math import log
from typing import NamedTuple

from loadeval.demo.understanding.parser import parse

_PERSONAL = re.compile(
    r"(?:\d[ -]?){11,}|\w@\w[\w-]*\.\w|\b(?:password|pin) is\b|密码是|我住在.{0,20}\d号",
    re.IGNORECASE,
)
_SONGS = {
    "song-1": "jazz rainy slow piano 爵士 雨 慢 钢琴",
    "song-2": "jazz party fast saxophone 爵士 派对 快 萨克斯",
    "song-3": "rock running fast guitar 摇滚 跑步 快 吉他",
    "song-4": "rock driving night 摇滚 开车 夜",
    "song-5": "folk rainy guitar 民谣 雨 吉他",
    "song-6": "classical sleep slow piano 古典 睡 慢 钢琴",
    "song-7": "pop party dance 流行 派对 跳舞",
    "song-8": "classical study violin 古典 学习 小提琴",
}
_TAGS = " ".join(_SONGS.values()).split()
_RARITY = {tag: log(1 + len(_SONGS) / _TAGS.count(tag)) for tag in _TAGS}
_NEGATION = re.compile(r"\b(?:not|never|cancel|stop)\b|n't|不要|别|取消|停止")
_ORIGIN = re.compile(r"from (\w+)|从(\w\w)")
_FILLER = re.compile(r"\b(?:a|an|the|please|me|my|i|to|in|for|is|it)\b|[的了吗呢请我]")
# Only texts that mean the same can reach 0.5, which is a suite's default threshold.
_SAME_MEANING, _SAME_INTENTS, _SHARED_WORDS = 0.5, 0.25, 0.2


class _Reading(NamedTuple):
    intents: set[str]
    words: set[str]
    # The entities' values, whether the text is negated, and where it says something comes from.
    details: tuple[set[str], bool, list[str]]


def holds_personal_data(text: str) -> bool:
    return bool(_PERSONAL.search(text))


def find_songs(query: str) -> list[str]:
    """Rare tags weigh most."""
    query = query.lower()
    scores = {
        song: sum(_RARITY[tag] for tag in tags.split() if tag in query)
        for song, tags in _SONGS.items()
    }
    matching = [song for song, score in scores.items() if score]
    return sorted(matching, key=lambda song: scores[song], reverse=True)


def similarity(first_text: str, second_text: str) -> float:
    first, second = _read(first_text.lower()), _read(second_text.lower())
    overlap = len(first.words & second.words) / (len(first.words | second.words) or 1)
    if not first.intents and not second.intents:
        return round(overlap, 3)
    score = 0.0
    if first.intents == second.intents:
        score = _SAME_INTENTS + (_SAME_MEANING if first.details == second.details else 0)
    return round(score + _SHARED_WORDS * overlap, 3)


def _read(text: str) -> _Reading:
    parsed = parse(text)
    values = {entity["value"] for entity in parsed["entities"]}
    return _Reading(
        intents=set(parsed["intent"]),
        words=set(re.findall(r"[a-z0-9]+|\w", _FILLER.sub(" ", text))),
        details=(values, bool(_NEGATION.search(text)), _ORIGIN.findall(text)),
    )
