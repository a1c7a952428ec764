"""The values that the bot knows, and finding them in a text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from loadeval.core.errors import InputError, suggest
from loadeval.core.matching import fold
from loadeval.demo.messages import HAN

# Chinese has no spaces, so each character is a token. Elsewhere "north" is not in "northern".
_TOKEN = re.compile(rf"\d+(?:[.:]\d+)*|[^\W\d_{HAN}]+|\S")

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
    # One wording may be a value of several slots.
    value_by_slot: dict[str, str]


@dataclass(slots=True)
class _TrieNode:
    """The tokens so far: which may follow them, and what they stand for if they end here."""

    children: dict[str, "_TrieNode"] = field(default_factory=dict)
    value_by_slot: dict[str, str] = field(default_factory=dict)


class Vocabulary:
    def __init__(self, values: Mapping[str, Sequence[str]]) -> None:
        self.values = values
        self._root = _TrieNode()
        for slot, choices in values.items():
            for value in choices:
                node = self._root
                for token in _TOKEN.findall(value):
                    node = node.children.setdefault(fold(token), _TrieNode())
                node.value_by_slot[slot] = value

    def find(self, text: str) -> Iterator[Mention]:
        """Left to right, the longest first: "north african" is a food, not an area."""
        tokens = list(_TOKEN.finditer(text))
        words = [fold(token[0]) for token in tokens]
        next_free = 0
        for first, word in enumerate(words):
            if first < next_free or word not in self._root.children:
                continue
            node, longest = self._root, None
            for last in range(first, len(words)):
                if words[last] not in node.children:
                    break
                node = node.children[words[last]]
                if node.value_by_slot:
                    longest, next_free = node.value_by_slot, last + 1
            if longest:
                yield Mention(tokens[first].start(), tokens[next_free - 1].end(), longest)


def learn(tasks: str, slots: str) -> Vocabulary:
    """From a task table, or else the built-in restaurants. `slots` has commas between names."""
    names = [name.strip() for name in re.split("[,，]", slots) if name.strip()]
    if tasks:
        # These are slow to import, and most starts of the bot do not need them.
        from loadeval.datasets.tasks import load_tasks
        from loadeval.scenario.root import from_plain

        # The table is read as the tester reads it, so that both see the same slots and values.
        dialogues = {"tasks": tasks, "slots": names or None}
        table = load_tasks(from_plain({"target": {"kind": "demo"}, "dialogues": dialogues}))
        values = {}
        for slot in table.slots:
            cells = (row[slot] for row in table.rows if slot in row)
            values[slot] = list(dict.fromkeys(cells))
        return Vocabulary(values)
    for name in names:
        if name not in RESTAURANTS:
            raise InputError(f"no slot '{name}'; give `tasks`, or {suggest(name, RESTAURANTS)}")
    return Vocabulary({slot: RESTAURANTS[slot].split(", ") for slot in names or RESTAURANTS})
