"""The built-in bot's understanding: a toy assistant for English and Chinese, made of rules."""

import re
from collections.abc import Callable
from typing import Any

from loadeval.demo.understanding import texts
from loadeval.demo.understanding.parser import is_chinese, parse

Json = dict[str, Any]
_MAX_TEXT = 2_000  # characters read of each text
_MAX_BATCH = 10_000
# What each intent needs to know, and its reply in English and in Chinese.
_GOALS = {
    "weather": ("city", "It will be sunny in {city} {date}.", "{city}{date}天气晴。"),
    "play_music": ("genre", "Playing some {genre}.", "正在播放{genre}。"),
    "set_alarm": ("time", "Your alarm is set for {time} {date}.", "已设好{date}{time}的闹钟。"),
    "transfer": ("amount account", "Moved {amount} to {account}.", "已向{account}转账{amount}元。"),
    "book_train": (
        "city date",
        "Booked a train to {city} {date}.",
        "已订好{date}去{city}的火车票。",
    ),
    "remember": ("", "I will remember that.", "我记住了。"),
}
_QUESTIONS = {
    "city": ("Which city?", "请问是哪个城市？"),
    "date": ("On which day?", "请问是哪一天？"),
    "time": ("At what time?", "请问是几点？"),
    "genre": ("What kind of music?", "想听什么类型的音乐？"),
    "amount": ("How much?", "请问金额是多少？"),
    "account": ("To which account?", "请问转到哪个账户？"),
}


def understand(request: Json) -> Json:
    """`function` says what to do with `text`, or with each of `texts`."""
    function = _FUNCTIONS.get(str(request["function"]))
    if function is None:
        raise ValueError("function must be one of " + ", ".join(_FUNCTIONS))
    batch = request.get("texts")
    if isinstance(batch, list):
        if len(batch) > _MAX_BATCH:
            raise ValueError(f"a batch holds at most {_MAX_BATCH} texts")
        return {"items": [function(_clean(text), {"state": {}}) for text in batch]}
    return function(_clean(request.get("text")), request)


def _clean(text: Any) -> str:
    if not isinstance(text, str):
        raise ValueError("send a text, or for similarity text and text2")
    return text[:_MAX_TEXT]


def _converse(text: str, state: Json) -> Json:
    """Asks for what the goal lacks. Slots outlive a goal, so the next one inherits them."""
    parsed, chinese = parse(text), is_chinese(text)
    intent = parsed["intent"][0] if parsed["intent"] else state.get("intent")
    if not intent:
        sorry = "抱歉，我只会查天气、放音乐、设闹钟、转账和订火车票。"
        offer = "Sorry, I can only help with weather, music, alarms, transfers and trains."
        return {"text": sorry if chinese else offer, "rejected": True}
    slots = state.get("slots", {}) | {e["entity"]: e["value"] for e in parsed["entities"]}
    state.update(intent=intent, slots=slots)
    reply = {"intent": intent, "slots": slots}
    needs, *wordings = _GOALS[intent]
    if ask := next((slot for slot in needs.split() if slot not in slots), None):
        return reply | {"text": _QUESTIONS[ask][chinese], "ask": ask, "done": False}
    said = wordings[chinese].format_map({"date": "今天" if chinese else "today"} | slots)
    return reply | {"text": said, "done": True}


def _edit(text: str, state: Json) -> Json:
    """A command changes the sentence before it. Anything else is dictation."""
    before, space = state.get("sentence", ""), "" if is_chinese(text) else " "
    for pattern, layout in (
        (r"(?:change|replace) (?P<old>.+?) (?:to|with) (?P<new>.+)", "{new}"),
        (r"(?:把|将)(?P<old>.+?)(?:改成|改为|换成)(?P<new>.+)", "{new}"),
        (r"(?:delete |remove |删除|删掉|去掉)(?P<old>.+)", ""),
        (r"(?:add|insert) (?P<new>.+) after (?P<old>.+)", "{old} {new}"),
        (r"(?:add|insert) (?P<new>.+) before (?P<old>.+)", "{new} {old}"),
        (r"在(?P<old>.+?)后面?加上?(?P<new>.+)", "{old}{new}"),
        (r"在(?P<old>.+?)前面?加上?(?P<new>.+)", "{new}{old}"),
    ):
        if before and (command := re.fullmatch(pattern, text.strip(), re.IGNORECASE)):
            edge = r"\b" if space else ""
            found = re.search(edge + re.escape(command["old"]) + edge, before, re.IGNORECASE)
            if not found:
                return {"text": before, "rejected": True}
            new = layout.format(old=found[0], new=command.groupdict().get("new"))
            text = " ".join((before[: found.start()] + new + before[found.end() :]).split())
            break
    state["sentence"] = text[:_MAX_TEXT]
    return {"text": text}


_FUNCTIONS: dict[str, Callable[[str, Json], Json]] = {
    "intent": lambda text, _: parse(text),
    "entities": lambda text, _: {"entities": parse(text)["entities"]},
    "sensitive": lambda text, _: {"sensitive": texts.holds_personal_data(text)},
    "rejection": lambda text, _: parse(text),
    "retrieval": lambda text, _: {"results": texts.find_songs(text)},
    "similarity": lambda text, asked: {"score": texts.likeness(text, _clean(asked.get("text2")))},
    "editing": lambda text, asked: _edit(text, asked["state"]),
    "correction": lambda text, asked: {"text": texts.correct(text, asked["state"])},
    "generation": lambda text, _: _converse(text, {}),
    "reasoning": lambda text, _: texts.reason(text),
    "guidance": lambda text, asked: _converse(text, asked["state"]),
    "multi_turn": lambda text, asked: _converse(text, asked["state"]),
}
