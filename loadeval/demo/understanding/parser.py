"""Finds intents by their cue words, and entities and relations by patterns."""

import re

from loadeval.demo.messages import Answer, Entity

# No more of a text is read or remembered, so that a huge one cannot stall or swell the bot.
MAX_TEXT = 2_000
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
# A word is taken for a cue if dropping at most one letter from each makes them equal, which
# covers most typos. Shorter cues would then match other words, and no cue is near a longer word.
_SHORTEST_FUZZY_CUE, _LONGEST_FUZZY_WORD = 6, 12
# Patterns with several open-ended groups take quadratic time or worse, so they read only this much.
MAX_SENTENCE = 200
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
_ENTITY = re.compile(
    "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _ENTITIES.items()), re.IGNORECASE
)
_FACTS = (
    re.compile(r"that (?P<object>.+?) is the (?P<relation>\w+) of (?P<subject>[\w ]+)"),
    re.compile(r"记住\W?(?P<object>\w+?)是(?P<subject>\w+?)的(?P<relation>\w+)"),
)


def _with_a_letter_dropped(word: str) -> list[str]:
    """The word itself comes last."""
    return [word[:at] + word[at + 1 :] for at in range(len(word) + 1)]


_CUE_BY_TYPO = {
    typo: cue
    for cue in _INTENT_OF
    if len(cue) >= _SHORTEST_FUZZY_CUE
    for typo in _with_a_letter_dropped(cue)
}


def parse(text: str) -> Answer:
    cues = [cue for word in _TOKEN.findall(text.lower()) if (cue := _cue(word))]
    intents = [_INTENT_OF[cue] for cue in cues]
    ranking = sorted(dict.fromkeys(intents), key=intents.count, reverse=True)
    asks_for_several = len(ranking) > 1 and re.search(r"\b(and|then)\b|然后|再|并", text)
    return {
        "intent": ranking if asks_for_several else ranking[:1],
        "ranking": ranking,
        "rejected": not ranking,
        "keywords": cues,
        "entities": find_entities(text),
        "triples": _facts(text) if "remember" in ranking else [],
    }


def find_entities(text: str) -> list[Entity]:
    return [
        Entity(entity=str(found.lastgroup), value=found[0], start=found.start(), end=found.end())
        for found in _ENTITY.finditer(text)
    ]


def _facts(text: str) -> list[dict[str, str]]:
    facts = (pattern.search(text[:MAX_SENTENCE]) for pattern in _FACTS)
    return [fact.groupdict() for fact in facts if fact]


def _cue(word: str) -> str | None:
    for exact in (word, word.removesuffix("s")):
        if exact in _INTENT_OF:
            return exact
    if _SHORTEST_FUZZY_CUE - 1 <= len(word) <= _LONGEST_FUZZY_WORD:
        for typo in _with_a_letter_dropped(word):
            if cue := _CUE_BY_TYPO.get(typo):
                return cue
    return None
