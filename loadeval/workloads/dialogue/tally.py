"""The counts that the dialogue judge keeps between one drain and the next."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from loadeval.core.conversation import Reply
from loadeval.core.matching import slot_value
from loadeval.core.window import Labels, Window
from loadeval.workloads.dialogue.wording import Statement, Utterance


class _Check(NamedTuple):
    """One way that the reply to a statement can turn out."""

    attempt: str
    result: str
    # Whether it counts toward the values and templates that the report blames. A repeat does not,
    # since one looping dialogue would drown the others, and a failed turn has causes of its own.
    is_cause: bool


_CHECKS = (
    _Check("first", "right", is_cause=True),
    _Check("first", "wrong", is_cause=True),
    _Check("again", "right", is_cause=False),
    _Check("again", "wrong", is_cause=False),
    _Check("first", "wrong", is_cause=False),
)
# These are places in `_CHECKS`, and so in `Tally.checks`.
FIRST_RIGHT, FIRST_WRONG, AGAIN_RIGHT, AGAIN_WRONG, FIRST_UNANSWERED = range(len(_CHECKS))
AT_ONCE, LATER = "at_once", "later"


class Tally:
    """One user type's dialogues. It holds lists, because appending is the cheapest way to count."""

    __slots__ = ("assumed", "checks", "complete", "messages", "outcomes", "shows_slots")

    def __init__(self) -> None:
        self.checks: list[list[Statement]] = [[] for _ in _CHECKS]
        self.outcomes: list[str] = []
        self.complete = 0  # These are dialogues in which every pair was stated.
        self.assumed = 0  # These are successes whose last statement a cleared form hid.
        self.messages = 0
        self.shows_slots = ""  # It is AT_ONCE or LATER, once a dialogue has told which.

    def note_when_slots_show(self, said: Sequence[Utterance], replies: Sequence[Reply]) -> None:
        """Sees whether the first pair's value came in the reply to it, or only in a later one."""
        stating = [turn for turn, one in enumerate(said[: len(replies)]) if one.statements]
        if len(stating) < 2:
            return  # A bot that names the values only as it closes would look like any other.
        slot = said[stating[0]].statements[0].slot
        for turn in range(stating[0], len(replies)):
            is_first = turn == stating[0]
            if not is_first and any(one.slot == slot for one in said[turn].statements):
                return
            if slot_value(replies[turn].slots, slot) is not None:
                self.shows_slots = AT_ONCE if is_first else LATER
                return

    def add_to(self, window: Window, user_type: str) -> None:
        for outcome, count in Counter(self.outcomes).items():
            window.count("dialogues", (user_type, outcome), count)
        window.count("dialogues_complete", (user_type,), self.complete)
        window.count("dialogues_assumed", (user_type,), self.assumed)
        window.count("dialogue_messages", (user_type,), self.messages)
        if self.shows_slots:
            window.count("slots_show", (self.shows_slots,))
        for check, statements in zip(_CHECKS, self.checks, strict=True):
            _count_checks(window, user_type, check, statements)


def shows_slots_by_turn(whole: Window) -> bool:
    """A bot that never shows its slots, or only some turns later, has not missed any."""
    only_later = whole.total("slots_show", LATER) and not whole.total("slots_show", AT_ONCE)
    return bool(whole.total("slots_shown")) and not only_later


def _count_checks(
    window: Window, user_type: str, check: _Check, statements: list[Statement]
) -> None:
    by_slot: dict[str, int] = defaultdict(int)
    by_wording: dict[Labels, float] = {}
    for statement, count in Counter(statements).items():
        by_slot[statement.slot] += count
        by_wording[statement.slot, statement.template, check.result, statement.value] = count
    if check.is_cause and by_wording:
        window.add_details("statements", by_wording)
    for slot, count in by_slot.items():
        window.count("slot_checks", (user_type, slot, check.attempt, check.result), count)
