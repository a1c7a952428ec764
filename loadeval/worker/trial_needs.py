"""Has the trial show each field that a workload is judged by.

A field that the mapping never finds would score 0%, and a spelling that only some cases bring out
would fail their turns. Either would blame the target for the scenario.
"""

from collections import Counter
from collections.abc import Iterator

from loadeval.core.conversation import Conversation
from loadeval.core.matching import fold
from loadeval.scenario.dialogues import TOKEN_LIMIT
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.targets.reply.needs import Fields, fields_called_for, main_field
from loadeval.workloads.base import Workload

# A target that leaves out what is false, and gets half its cases right, shows a field within this
# many turns 999 times in 1,000.
_MOST_TURNS = 10
# A label that is rarer than one in this many cases is not looked for.
_MOST_CASES_SEARCHED = 2000
# A text that was refused, or an answer that was cut, need hold no field.
_NO_EVIDENCE = ("rejected", "failed", TOKEN_LIMIT)
_SLOTS = ("slots",)


class TrialNeeds:
    def __init__(self, scenario: Scenario, suite: Suite | None, workload: Workload) -> None:
        self._scenario, self._suite, self._workload = scenario, suite, workload
        self._mapped = scenario.reply_paths(suite)
        self._turns: Counter[Fields] = Counter()
        self._present: set[Fields] = set()  # A reply held these, if only as false or as empty.
        self._settled: set[Fields] = set()
        # For each group of fields, this is the last conversation that should have held one.
        self._lacking: dict[Fields, Conversation] = {}
        self._has_read_something = False
        self._empty: Conversation | None = None  # Its target may have left out what is false.

    def numbers_to_try(self, first: int) -> Iterator[int]:
        """The conversations after `first` that would show something that is still to be seen."""
        for number in range(first + 1, min(self._workload.size, _MOST_CASES_SEARCHED)):
            unsent = Conversation(self._workload.name, number, 0, "")
            self._workload.script(unsent)
            if self._called_for(unsent) - self._settled:
                yield number

    def note(self, conversation: Conversation) -> None:
        replies = [one for reply in conversation.replies for one in reply.items or [reply]]
        if not all(reply.is_empty() for reply in replies):
            self._has_read_something = True
        elif any(reply.may_be_empty for reply in replies):
            self._empty = conversation
        for fields in self._called_for(conversation):
            self._turns[fields] += len(conversation.messages) or 1
            values = [getattr(reply, field) for reply in replies for field in fields]
            if self._suite:
                is_right = conversation.outcome == "right" and not conversation.message.texts
                is_shown = is_right or any(values) or bool(replies and not fields)
                is_present = any(value is not None for value in values)
            else:
                is_shown, is_present = self._shows_slots(conversation), False
            if is_shown or self._turns[fields] >= _MOST_TURNS:
                self._settled.add(fields)
            if is_shown or is_present:
                self._present.add(fields)
            elif replies and not conversation.error and conversation.outcome not in _NO_EVIDENCE:
                self._lacking[fields] = conversation

    def never_found(self) -> tuple[Fields, Conversation] | None:
        lacking = (pair for pair in self._lacking.items() if pair[0] not in self._present)
        if self._empty and not self._has_read_something:
            return next(lacking, ((main_field(self._suite),), self._empty))
        return next(lacking, None)

    def _called_for(self, conversation: Conversation) -> set[Fields]:
        if not self._suite:
            return set() if self._workload.name in self._scenario.unjudged else {_SLOTS}
        groups = fields_called_for(self._suite, conversation.case)
        if self._suite.function == "intent" and self._mapped:
            # What its mapping leaves out beside the intent is counted as not judged.
            return {one for one in groups if "intent" in one or self._mapped.keys() & one}
        return groups

    def _shows_slots(self, conversation: Conversation) -> bool:
        """A bot may show no slots at all, unless they are mapped. What it shows is the task's."""
        shown = [reply.slots for reply in conversation.replies if reply.slots is not None]
        if conversation.outcome == "success" or conversation.confirmed is not None:
            return True
        if not shown:
            return "slots" not in (self._mapped or ())
        names = {fold(name) for slots in shown for name in slots}
        return not names or not names.isdisjoint(map(fold, conversation.task))
