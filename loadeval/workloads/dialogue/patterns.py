"""Reads what was asked and understood from the text of a bot that returns nothing else."""

from collections.abc import Mapping

from loadeval.core.conversation import Reply
from loadeval.core.patterns import UserPattern
from loadeval.scenario.dialogues import Patterns

_PLACE = "dialogues.patterns"


class TextPatterns:
    def __init__(self, patterns: Patterns) -> None:
        self._ask, self._slots = _by_slot(patterns.ask, "ask"), _by_slot(patterns.slots, "slots")
        done = patterns.done
        self._done = UserPattern.for_dialogues(done, f"{_PLACE}.done") if done else None

    def fill_in(self, reply: Reply) -> None:
        """Raises PatternTimeout."""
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


def _by_slot(patterns: Mapping[str, str], key: str) -> dict[str, UserPattern]:
    return {
        slot: UserPattern.for_dialogues(pattern, f"{_PLACE}.{key}.{slot}")
        for slot, pattern in patterns.items()
    }
