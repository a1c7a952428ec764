"""Reads a reply's text: patterns for a bot that returns nothing else, and reply rules."""

import re
from collections.abc import Callable
from typing import Any

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.template import Placeholders, as_text
from loadeval.core.text import fold
from loadeval.scenario.dialogues import NO_BUTTON, Patterns, Rule
from loadeval.workloads.dialogue.task import SlotReader, Task
from loadeval.workloads.dialogue.wording import Saying, Template, joined, message_of

_FLAGS = re.IGNORECASE | re.MULTILINE


def mentions(text: str, value: str) -> bool:
    """Whole words only, so that "north" is not found in "northern"; Chinese has no spaces."""
    return bool(re.search(f"(?<![a-z0-9]){re.escape(fold(value))}(?![a-z0-9])", fold(text)))


class TextPatterns:
    def __init__(self, patterns: Patterns) -> None:
        self._ask = [(slot, re.compile(text, _FLAGS)) for slot, text in patterns.ask.items()]
        self._slots = [(slot, re.compile(text, _FLAGS)) for slot, text in patterns.slots.items()]
        self._done = patterns.done and re.compile(patterns.done, _FLAGS)

    def fill_in(self, reply: Reply) -> None:
        text = reply.said()
        if self._ask:
            reply.ask = [slot for slot, pattern in self._ask if pattern.search(text)]
        if self._slots:
            found = ((slot, pattern.search(text)) for slot, pattern in self._slots)
            reply.slots = {s: next(filter(None, m.groups()), None) for s, m in found if m}
        if self._done:
            reply.done = bool(self._done.search(text))


class ReplyRule:
    def __init__(self, rule: Rule, placeholders: Placeholders, reader: SlotReader) -> None:
        self.when = re.compile(rule.when, _FLAGS)
        self.ends = rule.end is not None
        self._rule, self._reader = rule, reader
        self._template = Template(
            rule.say or rule.pick or rule.confirm or "", placeholders, "rules"
        )

    def answer(
        self,
        found: re.Match[str],
        conversation: Conversation,
        task: Task,
        word: Callable[[str], Saying],
    ) -> Saying | str:
        """What the user says next, or the outcome that ends the dialogue."""
        rule = self._rule
        saying = self._template.saying(task.row, task.pairs)
        if rule.pick is not None:
            payload = _button(conversation.replies[-1].buttons, saying.said_in(conversation).text)
            return NO_BUTTON if payload is None else Saying(message_of(payload), saying.statements)
        if rule.confirm is not None and (wrong := self._misheard(found, conversation, task)):
            return joined([Saying(message_of(rule.deny)), *map(word, wrong)], conversation)
        return rule.end or saying

    def _misheard(self, found: re.Match[str], conversation: Conversation, task: Task) -> list[str]:
        """By the pattern's named groups, else the slots shown, else the values in the text."""
        reader, pairs = self._reader, task.pairs
        if groups := found.groupdict():
            shown = [slot for slot in pairs if reader.value(groups, slot) is not None]
            return [slot for slot in shown if not reader.holds(groups, slot, pairs[slot])]
        if any(reply.slots for reply in conversation.replies):
            return [
                s
                for s, v in pairs.items()
                if not reader.same(reader.last(conversation.replies, s), v)
            ]
        return [slot for slot, value in pairs.items() if not mentions(found.string, value)]


def _button(buttons: Any, wanted: str) -> str | None:
    """A button is a text, or has a title and a payload. An exact title beats a partial one."""
    choices = []
    for button in buttons if isinstance(buttons, list) else ():
        fields = button if isinstance(button, dict) else {"title": button}
        title = as_text(fields.get("title"))
        choices.append((title, as_text(fields.get("payload")) or title))
    exact = [payload for title, payload in choices if fold(title) == fold(wanted)]
    near = [payload for title, payload in choices if wanted and mentions(title, wanted)]
    return next(iter(exact + near), None)
