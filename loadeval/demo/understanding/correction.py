"""Corrects grammar, word breaks and pronouns."""

import re

from loadeval.demo.messages import HAN, Memory

_WORDS = "play some music set alarm the weather in book train to wake me up"
# Two shorter words together may be a word of their own, such as `into`.
_SHORTEST_JOINED = 6
_SPLIT = {
    first + second: f"{first} {second}"
    for first in _WORDS.split()
    for second in _WORDS.split()
    if len(first + second) >= _SHORTEST_JOINED
}
_THIRD_PERSON = {"want": "wants", "need": "needs", "have": "has", "go": "goes", "like": "likes"}
_CORRECTIONS = (
    (r"\b(\w+) \1\b", r"\1"),
    (r"\ba (?=[aeio])", "an "),
    (f"(?<=[{HAN}]) +(?=[{HAN}])", ""),
    (r"(我|的|了|把|请|播放|明天|今天)\1", r"\1"),
    (r"在(?=见|来一|说一)", "再"),
    (r"(?<=[跑说唱走])的(?=[很太真])", "得"),
    (r"一[个只](?=歌)", "一首"),
)
_PRONOUNS_AFTER = {
    r"sister|mother|姐姐|妹妹|妈妈": {"he": "she", "him": "her", "他": "她"},
    r"brother|father|哥哥|弟弟|爸爸": {"she": "he", "她": "他"},
}


def correct(text: str, memory: Memory) -> str:
    """A pronoun is made to fit the person last named, in this turn or an earlier one."""
    for pattern, corrected in _CORRECTIONS:
        text = re.sub(pattern, corrected, text)
    text = _replace(r"[a-z]+", _SPLIT, text)
    for person, pronouns in _PRONOUNS_AFTER.items():
        if re.search(person, text):
            memory["pronouns"] = pronouns
    text = _replace(r"\b(?:he|she|him)\b|[他她](?!们)", memory.get("pronouns", {}), text)
    return _replace(r"(?<=\bhe )\w+|(?<=\bshe )\w+", _THIRD_PERSON, text)


def _replace(pattern: str, replacements: dict[str, str], text: str) -> str:
    return re.sub(pattern, lambda found: replacements.get(found[0], found[0]), text)
