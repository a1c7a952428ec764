"""The values that the bot knows, and finding them in a text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from loadeval.core.errors import InputError, suggest
from loadeval.core.text import fold

HAN = "\u3400-\u9fff"
# Chinese has no spaces, so each character is a token. Elsewhere "north" is not in "northern".
_TOKEN = re.compile(rf"\d+(?:[.:]\d+)*|[^\W\d_{HAN}]+|\S")
_MEANINGS = ""  # the key, in a trie node, of what the tokens so far stand for; never a token

RESTAURANTS = {
    "food": "british, chinese, french, greek, indian, italian, japanese, korean, mexican, "
    "modern european, north african, seafood, spanish, thai, turkish, vietnamese, "
    "川菜, 粤菜, 湘菜, 东北菜, 北京菜, 火锅, 烧烤, 海鲜, 日本料理, 西餐, 素食",
    "area": "centre, north, south, east, west, 市中心, 城北, 城南, 城东, 城西",
    "pricerange": "cheap, moderate, expensive, 便宜, 中等, 高档",
}


class Mention(NamedTuple):
    start: int
    end: int
    meanings: dict[str, Any]  # by slot: one wording may be a value of several


class Vocabulary:
    def __init__(self, values: Mapping[str, Sequence[Any]]) -> None:
        self.values = values
        self._trie: dict[str, Any] = {}
        for slot, choices in values.items():
            for value in choices:
                node = self._trie
                for token in _TOKEN.findall(str(value)):
                    node = node.setdefault(fold(token), {})
                node.setdefault(_MEANINGS, {})[slot] = value

    def find(self, text: str) -> Iterator[Mention]:
        """Left to right, the longest first: "north african" is a food, not an area."""
        tokens = list(_TOKEN.finditer(text))
        words = [fold(token[0]) for token in tokens]
        taken = 0
        for first, word in enumerate(words):
            if first < taken or word not in self._trie:
                continue
            node, meanings = self._trie, None
            for last in range(first, len(words)):
                if not words[last] or words[last] not in node:
                    break
                node = node[words[last]]
                if _MEANINGS in node:
                    meanings, taken = node[_MEANINGS], last + 1
            if meanings:
                yield Mention(tokens[first].start(), tokens[taken - 1].end(), meanings)


def learn(tasks: str, slots: str) -> Vocabulary:
    """From a task table, or else the built-in restaurants. `slots` has commas between names."""
    names = [name.strip() for name in re.split("[,，]", slots) if name.strip()]
    if tasks:
        from loadeval.datasets.tasks import load_tasks
        from loadeval.scenario.root import from_plain

        # Read as the tester reads it, so that both see the same slots and values.
        dialogues = {"tasks": tasks, "slots": names or None}
        table = load_tasks(from_plain({"target": {"kind": "demo"}, "dialogues": dialogues}))
        columns = {s: list(dict.fromkeys(r[s] for r in table.rows if s in r)) for s in table.slots}
        return Vocabulary(columns)
    for name in names:
        if name not in RESTAURANTS:
            raise InputError(f"no slot '{name}'; give `tasks`, or {suggest(name, RESTAURANTS)}")
    return Vocabulary({slot: RESTAURANTS[slot].split(", ") for slot in names or RESTAURANTS})
