"""Judges a finished dialogue and tallies it.

It works from the whole exchange, so a target may fill in each turn's slots afterwards.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from loadeval.core.conversation import DIALOGUES, Conversation
from loadeval.core.window import Window
from loadeval.workloads.dialogue.task import SlotReader, Task
from loadeval.workloads.dialogue.wording import Saying, Statement

# The attempt, its result, and whether it says something of its value and template. One looping
# dialogue would drown the other causes, and a failed turn has causes of its own.
_CHECKS = (
    ("first", "right", True),
    ("first", "wrong", True),
    ("again", "right", False),
    ("again", "wrong", False),
    ("first", "wrong", False),
)
_FIRST, _AGAIN, _UNANSWERED = 0, 2, 4  # where each kind starts in _CHECKS


class _Tally:
    """One user type's dialogues since the last drain. Appending is the cheapest way to count."""

    __slots__ = ("assumed", "checks", "complete", "messages", "outcomes")

    def __init__(self) -> None:
        self.checks: list[list[Statement]] = [[] for _ in _CHECKS]
        self.outcomes: list[str] = []
        self.complete = self.messages = 0
        self.assumed = 0  # successes whose last statement a cleared form hid


class DialogueJudge:
    def __init__(self, user_types: Sequence[str], reader: SlotReader, shows_slots: bool) -> None:
        self._tallies = {name: _Tally() for name in user_types}
        self._reader = reader
        self._shows_slots = shows_slots
        self._shown = self._unobserved = self._closed_with_slots = 0

    def judge(self, conversation: Conversation) -> bool | None:
        task, said = conversation.item
        tally, replies = self._tallies[conversation.variant], conversation.replies
        checks = tally.checks
        finished = conversation.outcome in ("finished", "not_done") and not conversation.error
        closing = replies[-1].slots if replies else None
        agreed = closing == task.pairs
        hidden = self._hidden(conversation, task, said) if finished and not agreed else ()
        stated: set[str] = set()
        if hidden:
            self._unobserved += len(hidden)
            said = said[:-1]
        answered = len(replies)
        for turn, saying in enumerate(said):
            for statement in saying.statements:
                slot = statement.slot
                slots = replies[turn].slots if turn < answered else None
                wrong = not (
                    (type(slots) is dict and slots.get(slot) == statement.value)
                    or self._reader.holds(slots, slot, statement.value)
                )
                if slot in stated:
                    checks[_AGAIN + wrong].append(statement)
                else:
                    checks[_FIRST + wrong if turn < answered else _UNANSWERED].append(statement)
                stated.add(slot)
        if hidden:
            stated.update(hidden)
        shown = closing is not None or any(reply.slots is not None for reply in replies)
        self._shown += shown
        tally.messages += len(conversation.messages) + answered
        tally.complete += len(stated) == len(task.pairs)

        if conversation.error:
            conversation.outcome = "failed_turn"
        elif finished and conversation.confirmed is not None:
            conversation.outcome = self._at_back_end(conversation, task)
        elif finished and agreed and conversation.outcome == "finished":
            conversation.outcome = "success"
            self._closed_with_slots += 1
        elif finished and (shown or self._shows_slots):
            held = {s: self._reader.last(replies, s) for s in task.pairs if s not in hidden}
            found = self._compare(held, task) if held else "finished"
            if found != "success" or conversation.outcome == "finished":
                conversation.outcome = found
            if conversation.outcome == "success":
                tally.assumed += bool(hidden)
                self._closed_with_slots += self._holds_any(closing, task)
        tally.outcomes.append(conversation.outcome)
        return None if conversation.outcome == "finished" else conversation.outcome == "success"

    def _hidden(self, conversation: Conversation, task: Task, said: list[Saying]) -> Sequence[str]:
        """The slots stated last, if the closing reply has cleared the form."""
        replies, reader = conversation.replies, self._reader
        if conversation.outcome == "not_done" or self._holds_any(replies[-1].slots, task):
            return ()
        # A system that was told other pairs and never held any has not cleared them.
        told = any(saying.statements for saying in said[:-1])
        if told and all(reader.last(replies, slot) is None for slot in task.pairs):
            return ()
        return [statement.slot for statement in said[-1].statements]

    def _holds_any(self, slots: Any, task: Task) -> bool:
        return any(self._reader.value(slots, slot) is not None for slot in task.pairs)

    def _at_back_end(self, conversation: Conversation, task: Task) -> str:
        if not conversation.confirmed:
            return "unconfirmed"
        if conversation.booked is None:
            return "success"
        return self._compare(
            {s: self._reader.value(conversation.booked, s) for s in task.pairs}, task
        )

    def _compare(self, held: dict[str, Any], task: Task) -> str:
        wrong = [value for s, value in held.items() if not self._reader.same(value, task.pairs[s])]
        if not wrong:
            return "success"
        return "wrong_value" if any(value is not None for value in wrong) else "missing_value"

    def results(self, conversation: Conversation) -> list[dict[str, Any]]:
        replies = [reply.fields() for reply in conversation.replies] + [None]
        turns = [
            {"text": m.text, "output": r}
            for m, r in zip(conversation.messages, replies, strict=False)
        ]
        line = {
            "stream": DIALOGUES,
            "number": conversation.number,
            "user_type": conversation.variant,
        }
        return [
            {
                **line,
                "task": conversation.item[0].pairs,
                "outcome": conversation.outcome,
                "turns": turns,
            }
        ]

    def drain(self, window: Window) -> None:
        for name, tally in self._tallies.items():
            if not tally.outcomes:
                continue
            for outcome, count in Counter(tally.outcomes).items():
                window.count("dialogues", (name, outcome), count)
            window.count("dialogues_complete", (name,), tally.complete)
            window.count("dialogues_assumed", (name,), tally.assumed)
            window.count("dialogue_messages", (name,), tally.messages)
            for check, statements in zip(_CHECKS, tally.checks, strict=True):
                _count_checks(window, name, *check, statements)
            self._tallies[name] = _Tally()
        window.count("slots_shown", (), self._shown)
        window.count("closed_with_slots", (), self._closed_with_slots)
        window.count("unobserved_statements", (), self._unobserved)
        self._shown = self._unobserved = self._closed_with_slots = 0


def _count_checks(
    window: Window,
    user_type: str,
    attempt: str,
    result: str,
    is_cause: bool,
    statements: list[Statement],
) -> None:
    by_slot: Counter[str] = Counter()
    for statement, count in Counter(statements).items():
        by_slot[statement.slot] += count
        if is_cause:
            window.detail(
                "statements", (statement.slot, statement.template, result, statement.value), count
            )
    for slot, count in by_slot.items():
        window.count("slot_checks", (user_type, slot, attempt, result), count)
