"""Judges a finished dialogue and tallies it.

It works from the whole exchange, so a target may fill in each turn's slots afterwards.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from loadeval.dialogue.task import SlotReader, Task
from loadeval.dialogue.wording import Saying, Statement
from loadeval.model.talk import DIALOGUES, Conversation
from loadeval.model.window import Window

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

    def judge(self, talk: Conversation) -> bool | None:
        task, said = talk.item
        tally, replies = self._tallies[talk.variant], talk.replies
        checks = tally.checks
        finished = talk.outcome in ("finished", "not_done") and not talk.error
        closing = replies[-1].slots if replies else None
        agreed = closing == task.pairs
        hidden = self._hidden(talk, task, said) if finished and not agreed else ()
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
        tally.messages += len(talk.messages) + answered
        tally.complete += len(stated) == len(task.pairs)

        if talk.error:
            talk.outcome = "failed_turn"
        elif finished and talk.confirmed is not None:
            talk.outcome = self._at_back_end(talk, task)
        elif finished and agreed and talk.outcome == "finished":
            talk.outcome = "success"
            self._closed_with_slots += 1
        elif finished and (shown or self._shows_slots):
            held = {s: self._reader.last(replies, s) for s in task.pairs if s not in hidden}
            found = self._compare(held, task) if held else "finished"
            if found != "success" or talk.outcome == "finished":
                talk.outcome = found
            if talk.outcome == "success":
                tally.assumed += bool(hidden)
                self._closed_with_slots += self._holds_any(closing, task)
        tally.outcomes.append(talk.outcome)
        return None if talk.outcome == "finished" else talk.outcome == "success"

    def _hidden(self, talk: Conversation, task: Task, said: list[Saying]) -> Sequence[str]:
        """The slots stated last, if the closing reply has cleared the form."""
        replies, reader = talk.replies, self._reader
        if talk.outcome == "not_done" or self._holds_any(replies[-1].slots, task):
            return ()
        # A system that was told other pairs and never held any has not cleared them.
        told = any(saying.statements for saying in said[:-1])
        if told and all(reader.last(replies, slot) is None for slot in task.pairs):
            return ()
        return [statement.slot for statement in said[-1].statements]

    def _holds_any(self, slots: Any, task: Task) -> bool:
        return any(self._reader.value(slots, slot) is not None for slot in task.pairs)

    def _at_back_end(self, talk: Conversation, task: Task) -> str:
        if not talk.confirmed:
            return "unconfirmed"
        if talk.booked is None:
            return "success"
        return self._compare({s: self._reader.value(talk.booked, s) for s in task.pairs}, task)

    def _compare(self, held: dict[str, Any], task: Task) -> str:
        wrong = [value for s, value in held.items() if not self._reader.same(value, task.pairs[s])]
        if not wrong:
            return "success"
        return "wrong_value" if any(value is not None for value in wrong) else "missing_value"

    def results(self, talk: Conversation) -> list[dict[str, Any]]:
        replies = [reply.fields() for reply in talk.replies] + [None]
        turns = [
            {"text": m.text, "output": r} for m, r in zip(talk.messages, replies, strict=False)
        ]
        line = {"stream": DIALOGUES, "number": talk.number, "user_type": talk.variant}
        return [{**line, "task": talk.item[0].pairs, "outcome": talk.outcome, "turns": turns}]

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
