"""Reads what was asked and understood from the text of a bot that returns nothing else."""

import re

from loadeval.core.conversation import Reply
from loadeval.scenario.dialogues import Patterns


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A reply's parts are joined by line ends, so `^` and `$` match at each part's edges."""
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


class TextPatterns:
    def __init__(self, patterns: Patterns) -> None:
        self._ask = {slot: compile_pattern(text) for slot, text in patterns.ask.items()}
        self._slots = {slot: compile_pattern(text) for slot, text in patterns.slots.items()}
        self._done = compile_pattern(patterns.done) if patterns.done else None

    def fill_in(self, reply: Reply) -> None:
        text = reply.said()
        if self._ask:
            reply.ask = [slot for slot, pattern in self._ask.items() if pattern.search(text)]
        if self._slots:
            reply.slots = {}
            for slot, pattern in self._slots.items():
                if found := pattern.search(text):
                    # A pattern may have a group for each wording, of which only one takes part.
                    reply.slots[slot] = next(filter(None, found.groups()), None)
        if self._done:
            reply.done = bool(self._done.search(text))
