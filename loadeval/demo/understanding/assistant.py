"""Pursues the user's goal over several turns, asking for what it still lacks."""

from typing import NamedTuple

from loadeval.demo.messages import Answer, Memory, Wording, is_chinese
from loadeval.demo.understanding.parser import parse


class _Goal(NamedTuple):
    needs: tuple[str, ...]
    when_done: Wording


_GOALS = {
    "weather": _Goal(
        ("city",), Wording("It will be sunny in {city} {date}.", "{city}{date}天气晴。")
    ),
    "play_music": _Goal(("genre",), Wording("Playing some {genre}.", "正在播放{genre}。")),
    "set_alarm": _Goal(
        ("time",), Wording("Your alarm is set for {time} {date}.", "已设好{date}{time}的闹钟。")
    ),
    "transfer": _Goal(
        ("amount", "account"),
        Wording("Moved {amount} to {account}.", "已向{account}转账{amount}元。"),
    ),
    "book_train": _Goal(
        ("city", "date"),
        Wording("Booked a train to {city} {date}.", "已订好{date}去{city}的火车票。"),
    ),
    "remember": _Goal((), Wording("I will remember that.", "我记住了。")),
}
_QUESTIONS = {
    "city": Wording("Which city?", "请问是哪个城市？"),
    "date": Wording("On which day?", "请问是哪一天？"),
    "time": Wording("At what time?", "请问是几点？"),
    "genre": Wording("What kind of music?", "想听什么类型的音乐？"),
    "amount": Wording("How much?", "请问金额是多少？"),
    "account": Wording("To which account?", "请问转到哪个账户？"),
}
_TODAY = Wording("today", "今天")
_SORRY = Wording(
    "Sorry, I can only help with weather, music, alarms, transfers and trains.",
    "抱歉，我只会查天气、放音乐、设闹钟、转账和订火车票。",
)


def converse(text: str, memory: Memory) -> Answer:
    """Slots outlive a goal, so the next one inherits them."""
    parsed, chinese = parse(text), is_chinese(text)
    intent = parsed["intent"][0] if parsed["intent"] else memory.get("intent")
    if not intent:
        return {"text": _SORRY.say(chinese), "rejected": True}
    heard = {entity["entity"]: entity["value"] for entity in parsed["entities"]}
    slots = memory.get("slots", {}) | heard
    memory["intent"], memory["slots"] = intent, slots
    goal = _GOALS[intent]
    if missing := next((slot for slot in goal.needs if slot not in slots), None):
        question = _QUESTIONS[missing].say(chinese)
        return {"intent": intent, "slots": slots, "text": question, "ask": missing, "done": False}
    values = {"date": _TODAY.say(chinese)} | slots
    said = goal.when_done.say(chinese, **values)
    return {"intent": intent, "slots": slots, "text": said, "done": True}
