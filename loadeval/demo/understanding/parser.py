"""Finds intents by their cue words, and entities and relations by patterns."""

import re
from typing import Any

WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_CUES = {
    "weather": "weather forecast rain sunny umbrella temperature 天气 下雨 气温 带伞 多少度",
    "play_music": "play music song listen 播放 音乐 歌 想听",
    "set_alarm": "alarm wake 闹钟 叫醒 叫我",
    "transfer": "transfer move pay 转账 转到 转入 汇款",
    "book_train": "train ticket rail 火车 高铁 车票",
    "remember": "remember 记住",
}
_INTENT_OF = {cue: intent for intent, cues in _CUES.items() for cue in cues.split()}
_CHINESE_CUE = "|".join(cue for cue in _INTENT_OF if not cue.isascii())
_TOKEN = re.compile(f"[a-z]+|{_CHINESE_CUE}")
# Long cues are also found with one letter missing from either word, which covers most typos.
_NEARLY = {
    cue[:at] + cue[at + 1 :]: cue
    for cue in _INTENT_OF
    if len(cue) > 5
    for at in range(len(cue) + 1)
}
_ENTITIES = {
    "city": r"\b(?:london|paris|new york|tokyo|berlin|oslo|leeds)\b"
    "|北京|上海|广州|深圳|成都|杭州|南京",
    "date": rf"\b(?:today|tomorrow|{WEEKDAYS.replace(' ', '|')})\b"
    "|[今明后]天|(?:周|星期)[一二三四五六日]",
    "time": r"\b\d\d?(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b|\bnoon\b"
    r"|(?:早上|上午|下午|晚上)?[\d一两二三四五六七八九十]{1,2}点半?",
    "genre": r"\b(?:jazz|rock|pop|folk|classical)\b|爵士|摇滚|流行|民谣|古典",
    "account": r"\b(?:savings|checking|credit card)\b|储蓄卡|信用卡|工资卡",
    "amount": r"\d+(?:\.\d+)?",
}
_ENTITY = re.compile("|".join(f"(?P<{k}>{v})" for k, v in _ENTITIES.items()), re.IGNORECASE)
_FACTS = (
    re.compile(r"that (?P<object>.+?) is the (?P<relation>\w+) of (?P<subject>[\w ]+)"),
    re.compile(r"记住\W?(?P<object>\w+?)是(?P<subject>\w+?)的(?P<relation>\w+)"),
)
_CHINESE = re.compile("[\u4e00-\u9fff]")


def is_chinese(text: str) -> bool:
    return bool(_CHINESE.search(text))


def parse(text: str) -> dict[str, Any]:
    cues = [cue for word in _TOKEN.findall(text.lower()) if (cue := _cue(word))]
    intents = [_INTENT_OF[cue] for cue in cues]
    ranking = sorted(dict.fromkeys(intents), key=intents.count, reverse=True)
    several = len(ranking) > 1 and re.search(r"\b(and|then)\b|然后|再|并", text)
    return {
        "intent": ranking if several else ranking[:1],
        "ranking": ranking,
        "rejected": not ranking,
        "keywords": cues,
        "entities": [
            {"entity": at.lastgroup, "value": at[0], "start": at.start(), "end": at.end()}
            for at in _ENTITY.finditer(text)
        ],
        "triples": [
            fact.groupdict()
            for pattern in _FACTS
            if "remember" in ranking and (fact := pattern.search(text[:200]))
        ],
    }


def _cue(word: str) -> str | None:
    for exact in (word, word.removesuffix("s")):
        if exact in _INTENT_OF:
            return exact
    if 5 <= len(word) <= 12:
        for at in range(len(word) + 1):
            if cue := _NEARLY.get(word[:at] + word[at + 1 :]):
                return cue
    return None
