"""The bot's work on whole texts: personal data, search, likeness, correction and reasoning."""

import re
from fractions import Fraction
from math import log
from typing import Any

from loadeval.demo.understanding.parser import WEEKDAYS, is_chinese, parse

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

_WORDS = "play some music set alarm the weather in book train to wake me up"
_JOINED = {a + b: f"{a} {b}" for a in _WORDS.split() for b in _WORDS.split() if len(a + b) > 5}
_AGREEING = {"want": "wants", "need": "needs", "have": "has", "go": "goes", "like": "likes"}
_MENDS = (
    (r"\b(\w+) \1\b", r"\1"),
    (r"\ba (?=[aeio])", "an "),
    (r"(?<=[\u4e00-\u9fff]) +(?=[\u4e00-\u9fff])", ""),
    (r"(我|的|了|把|请|播放|明天|今天)\1", r"\1"),
    (r"在(?=见|来一|说一)", "再"),
    (r"(?<=[跑说唱走])的(?=[很太真])", "得"),
    (r"一[个只](?=歌)", "一首"),
)

_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_SIGNS = {
    "+": "plus|加上?",
    "-": "minus|减去?",
    "/": "divided by|除以|÷",
    "/100*": "% of|percent of",
    "*": "times|multiplied by|乘以?|×",
}
_DAYS = (WEEKDAYS.split(), [f"星期{day}" for day in "一二三四五六日"])


def holds_personal_data(text: str) -> bool:
    return bool(_PERSONAL.search(text))


def find_songs(query: str) -> list[str]:
    """Rare tags weigh most."""
    query = query.lower()
    scores = {
        song: sum(_RARITY[tag] for tag in tags.split() if tag in query)
        for song, tags in _SONGS.items()
    }
    return sorted(filter(scores.__getitem__, scores), key=scores.__getitem__, reverse=True)


def likeness(*pair: str) -> float:
    """Half is for meaning the same; the rest for shared intents and shared words."""
    meanings, intents, words = [], [], []
    for text in map(str.lower, pair):
        parsed = parse(text)
        values = {entity["value"] for entity in parsed["entities"]}
        meanings.append((values, bool(_NEGATION.search(text)), _ORIGIN.findall(text)))
        intents.append(set(parsed["intent"]))
        words.append(set(re.findall(r"[a-z0-9]+|\w", _FILLER.sub(" ", text))))
    overlap = len(words[0] & words[1]) / (len(words[0] | words[1]) or 1)
    if not any(intents):
        return round(overlap, 3)
    alike = intents[0] == intents[1]
    return round(0.5 * (alike and meanings[0] == meanings[1]) + 0.25 * alike + 0.2 * overlap, 3)


def correct(text: str, state: dict[str, Any]) -> str:
    """Mends grammar and word breaks, and a pronoun that does not fit the person last named."""
    for pattern, mended in _MENDS:
        text = re.sub(pattern, mended, text)
    text = re.sub(r"[a-z]+", lambda word: _JOINED.get(word[0], word[0]), text)
    for pattern, pronouns in (
        (r"sister|mother|姐姐|妹妹|妈妈", {"he": "she", "him": "her", "他": "她"}),
        (r"brother|father|哥哥|弟弟|爸爸", {"she": "he", "她": "他"}),
    ):
        if re.search(pattern, text):
            state["pronouns"] = pronouns
    fitting = state.get("pronouns", {})
    text = re.sub(r"\b(?:he|she|him)\b|[他她](?!们)", lambda x: fitting.get(x[0], x[0]), text)
    return re.sub(r"(?<=\bhe )\w+|(?<=\bshe )\w+", lambda x: _AGREEING.get(x[0], x[0]), text)


def reason(text: str) -> dict[str, Any]:
    text = text.lower()[:200]
    answer = _weekday(text) or _extreme(text) or _arithmetic(text)
    if answer:
        return {"text": answer}
    return {"text": "我算不出来。" if is_chinese(text) else "I cannot tell.", "rejected": True}


def _weekday(text: str) -> str | None:
    days = _DAYS[is_chinese(text)]
    today = next((place for place, day in enumerate(days) if day in text), None)
    ahead = re.search(r"(\d+) ?(?:days?|天)", text)
    if today is None or not ahead:
        return None
    return days[(today + int(ahead[1]) * (-1 if re.search("ago|天前", text) else 1)) % 7].title()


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
