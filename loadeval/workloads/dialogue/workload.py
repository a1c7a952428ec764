"""The simulated user: given a reply, the next message."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from loadeval.core.conversation import DIALOGUES, Conversation, Reply, is_set
from loadeval.core.shuffle import DRAW_RANGE, ShuffledOrder
from loadeval.core.template import Placeholders
from loadeval.core.text import Synonyms
from loadeval.scenario.hooks import load_hook
from loadeval.scenario.root import Scenario
from loadeval.workloads.base import Lines
from loadeval.workloads.dialogue.custom_user import ask_custom_user
from loadeval.workloads.dialogue.judge import DialogueJudge
from loadeval.workloads.dialogue.rules import ReplyRule, TextPatterns
from loadeval.workloads.dialogue.task import SlotReader, Task, TaskBook
from loadeval.workloads.dialogue.wording import Saying, Template, joined

# Each dialogue draws from a Lehmer generator of its own: seeding `random` takes longer than a turn.
_STEP = 48271


class DialogueWorkload:
    name = DIALOGUES

    def __init__(
        self, scenario: Scenario, slots: Sequence[str], rows: Sequence[Mapping[str, str]]
    ) -> None:
        spec = scenario.dialogues
        assert spec
        columns = {column for row in rows for column in row} | set(slots)
        placeholders = Placeholders(scenario.captured, columns)
        self.size = len(rows)
        self._pick = ShuffledOrder(len(rows), scenario.seed, DIALOGUES).pick
        self._task = TaskBook(spec, slots, rows, placeholders).task
        self._reader = SlotReader(Synonyms(scenario.synonyms))
        self._names = {slot.casefold(): slot for slot in slots}
        self._dont_care = [Template(text, placeholders, "dont_care") for text in spec.dont_care]
        self._patterns = spec.patterns and TextPatterns(spec.patterns)
        self._rules = [ReplyRule(rule, placeholders, self._reader) for rule in spec.rules]
        self._custom = spec.user and load_hook(spec.user, scenario.folder)
        self._max_turns = spec.max_turns
        self._shows_slots = scenario.shows_slots and scenario.target.traits.slots_in_every_reply
        self._types = list(spec.user_types)
        weights = list(accumulate(spec.user_types.values()))
        self._type_bounds = [weight / weights[-1] * DRAW_RANGE for weight in weights]
        judge = DialogueJudge(self._types, self._reader, scenario.shows_slots)
        self.judge, self.results, self.drain = judge.judge, judge.results, judge.drain

    def script(self, conversation: Conversation) -> Lines:
        row, draw = self._pick(conversation.number)
        task = self._task(row)
        said: list[Saying] = []
        conversation.task, conversation.item = task.row, (task, said)
        conversation.variant = kind = self._types[bisect(self._type_bounds, draw)]
        conversation.outcome = "finished"
        if kind == "custom":
            yield from self._custom_script(conversation, task, said)
            return
        guided = kind == "guided"
        conversation.needs_slots = kind == "checking" or bool(self._rules)
        reads_text = self._patterns or self._rules
        wordings, options = task.wordings, task.openings
        for _ in range(self._max_turns):
            if len(options) == 1:
                saying = options[0]
            else:
                draw = draw * _STEP % DRAW_RANGE
                saying = options[draw % len(options)]
            said.append(saying)
            reply = yield saying.said_in(conversation) if saying.template else saying.message

            if reads_text and (
                ruled := self._read_text(reply, conversation, task, draw + len(said))
            ):
                if isinstance(ruled, str):
                    conversation.outcome = ruled
                    break
                options = (ruled,)
            elif reply.done and is_set(reply.done):
                break
            elif guided and type(asked := reply.ask) is str and asked in wordings:
                options = wordings[asked]  # the common case of what follows
            else:
                draw = draw * _STEP % DRAW_RANGE
                options = self._choose(reply, conversation, task, said, draw)
                if not options:
                    conversation.outcome = "finished" if reply.done is None else "not_done"
                    break
        else:
            conversation.outcome = "max_turns"
        yield None

    def _choose(
        self, reply: Reply, conversation: Conversation, task: Task, said: list[Saying], draw: int
    ) -> tuple[Saying, ...]:
        """The ways to say the next message; none when the dialogue is over."""
        asked = self._asked(reply.ask)
        slots: list[str] = []
        if not asked or conversation.variant == "random":
            stated = {statement.slot for saying in said for statement in saying.statements}
            unstated = [slot for slot in task.pairs if slot not in stated]
            if not asked and not unstated:
                return ()
            if conversation.variant != "random":
                asked = unstated[:1]
            elif unstated or all(slot in task.pairs for slot in asked):
                choices = unstated or list(task.pairs)
                asked = [choices[draw % len(choices)]]
        if conversation.variant == "checking" and (self._shows_slots or reply.slots is not None):
            just = said[-1].statements
            slots = [s.slot for s in just if not self._reader.holds(reply.slots, s.slot, s.value)]
        slots = slots or asked
        if len(slots) == 1 and slots[0] in task.wordings:
            return task.wordings[slots[0]]
        return (
            joined([self._word(task, draw + at, s) for at, s in enumerate(slots)], conversation),
        )

    def _asked(self, ask: Any) -> list[str]:
        names = (str(name) for name in (ask if type(ask) is list else [ask]) if name)
        return [self._names.get(name.casefold(), name) for name in names][:100]

    def _word(self, task: Task, draw: int, slot: str) -> Saying:
        draw = draw * _STEP % DRAW_RANGE
        if options := task.wordings.get(slot):
            return options[draw % len(options)]
        return self._dont_care[draw % len(self._dont_care)].saying(task.row, task.pairs)

    def _read_text(
        self, reply: Reply, conversation: Conversation, task: Task, draw: int
    ) -> Saying | str | None:
        if self._patterns:
            self._patterns.fill_in(reply)
        text = reply.said()
        for rule in self._rules:
            if (rule.ends or not is_set(reply.done)) and (found := rule.when.search(text)):
                return rule.answer(found, conversation, task, partial(self._word, task, draw))
        return None

    def _custom_script(self, conversation: Conversation, task: Task, said: list[Saying]) -> Lines:
        assert self._custom
        conversation.needs_slots = True
        for _ in range(self._max_turns):
            reply = yield ask_custom_user(self._custom, conversation, task, said)
            ruled = self._read_text(reply, conversation, task, 1)
            if isinstance(ruled, str):
                conversation.outcome = ruled
            if isinstance(ruled, str) or is_set(reply.done):
                break
        else:
            conversation.outcome = "max_turns"
        yield None
