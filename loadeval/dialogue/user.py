"""The simulated user: given a reply, the next message."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from loadeval.dialogue.custom import ask_custom_user
from loadeval.dialogue.judge import DialogueJudge
from loadeval.dialogue.rules import ReplyRule, TextPatterns
from loadeval.dialogue.task import SlotReader, Task, TaskBook
from loadeval.dialogue.wording import Saying, Template, joined
from loadeval.model.deck import LUCK_RANGE, Deck
from loadeval.model.talk import DIALOGUES, Conversation, Lines, Reply, is_set
from loadeval.model.template import Placeholders
from loadeval.model.text import Synonyms
from loadeval.scenario.hooks import load_hook
from loadeval.scenario.root import Scenario

# Each dialogue draws from a Lehmer generator of its own: seeding `random` takes longer than a turn.
_STEP = 48271


class DialogueStream:
    name = DIALOGUES

    def __init__(
        self, scenario: Scenario, slots: Sequence[str], rows: Sequence[Mapping[str, str]]
    ) -> None:
        spec = scenario.dialogues
        assert spec
        columns = {column for row in rows for column in row} | set(slots)
        placeholders = Placeholders(scenario.captured, columns)
        self.size = len(rows)
        self._deal = Deck(len(rows), scenario.seed, DIALOGUES).deal
        self._task = TaskBook(spec, slots, rows, placeholders).task
        self._reader = SlotReader(Synonyms(scenario.synonyms))
        self._names = {slot.casefold(): slot for slot in slots}
        self._dont_care = [Template(text, placeholders, "dont_care") for text in spec.dont_care]
        self._patterns = spec.patterns and TextPatterns(spec.patterns)
        self._rules = [ReplyRule(rule, placeholders, self._reader) for rule in spec.rules]
        self._custom = spec.user and load_hook(spec.user, scenario.folder)
        self._max_turns = spec.max_turns
        # An LLM agent shows slots only when it calls a tool, so their absence is no mistake.
        self._shows_slots = scenario.shows_slots and scenario.target.kind != "openai"
        self._types = list(spec.user_types)
        weights = list(accumulate(spec.user_types.values()))
        self._type_bounds = [weight / weights[-1] * LUCK_RANGE for weight in weights]
        judge = DialogueJudge(self._types, self._reader, scenario.shows_slots)
        self.judge, self.results, self.drain = judge.judge, judge.results, judge.drain

    def script(self, talk: Conversation) -> Lines:
        row, luck = self._deal(talk.number)
        task = self._task(row)
        said: list[Saying] = []
        talk.task, talk.item = task.row, (task, said)
        talk.variant = kind = self._types[bisect(self._type_bounds, luck)]
        talk.outcome = "finished"
        if kind == "custom":
            yield from self._custom_script(talk, task, said)
            return
        guided = kind == "guided"
        talk.needs_slots = kind == "checking" or bool(self._rules)
        reads_text = self._patterns or self._rules
        wordings, options = task.wordings, task.openings
        for _ in range(self._max_turns):
            if len(options) == 1:
                saying = options[0]
            else:
                luck = luck * _STEP % LUCK_RANGE
                saying = options[luck % len(options)]
            said.append(saying)
            reply = yield saying.said_in(talk) if saying.template else saying.message

            if reads_text and (ruled := self._read_text(reply, talk, task, luck + len(said))):
                if isinstance(ruled, str):
                    talk.outcome = ruled
                    break
                options = (ruled,)
            elif reply.done and is_set(reply.done):
                break
            elif guided and type(asked := reply.ask) is str and asked in wordings:
                options = wordings[asked]  # the common case of what follows
            else:
                luck = luck * _STEP % LUCK_RANGE
                options = self._choose(reply, talk, task, said, luck)
                if not options:
                    talk.outcome = "finished" if reply.done is None else "not_done"
                    break
        else:
            talk.outcome = "max_turns"
        yield None

    def _choose(
        self, reply: Reply, talk: Conversation, task: Task, said: list[Saying], luck: int
    ) -> tuple[Saying, ...]:
        """The ways to say the next message; none when the dialogue is over."""
        asked = self._asked(reply.ask)
        slots: list[str] = []
        if not asked or talk.variant == "random":
            stated = {statement.slot for saying in said for statement in saying.statements}
            unstated = [slot for slot in task.pairs if slot not in stated]
            if not asked and not unstated:
                return ()
            if talk.variant != "random":
                asked = unstated[:1]
            elif unstated or all(slot in task.pairs for slot in asked):
                pool = unstated or list(task.pairs)
                asked = [pool[luck % len(pool)]]
        if talk.variant == "checking" and (self._shows_slots or reply.slots is not None):
            just = said[-1].statements
            slots = [s.slot for s in just if not self._reader.holds(reply.slots, s.slot, s.value)]
        slots = slots or asked
        if len(slots) == 1 and slots[0] in task.wordings:
            return task.wordings[slots[0]]
        return (joined([self._word(task, luck + at, s) for at, s in enumerate(slots)], talk),)

    def _asked(self, ask: Any) -> list[str]:
        names = (str(name) for name in (ask if type(ask) is list else [ask]) if name)
        return [self._names.get(name.casefold(), name) for name in names][:100]

    def _word(self, task: Task, luck: int, slot: str) -> Saying:
        luck = luck * _STEP % LUCK_RANGE
        if options := task.wordings.get(slot):
            return options[luck % len(options)]
        return self._dont_care[luck % len(self._dont_care)].saying(task.row, task.pairs)

    def _read_text(
        self, reply: Reply, talk: Conversation, task: Task, luck: int
    ) -> Saying | str | None:
        if self._patterns:
            self._patterns.fill_in(reply)
        text = reply.said()
        for rule in self._rules:
            if (rule.ends or not is_set(reply.done)) and (found := rule.when.search(text)):
                return rule.answer(found, talk, task, partial(self._word, task, luck))
        return None

    def _custom_script(self, talk: Conversation, task: Task, said: list[Saying]) -> Lines:
        assert self._custom
        talk.needs_slots = True
        for _ in range(self._max_turns):
            reply = yield ask_custom_user(self._custom, talk, task, said)
            ruled = self._read_text(reply, talk, task, 1)
            if isinstance(ruled, str):
                talk.outcome = ruled
            if isinstance(ruled, str) or is_set(reply.done):
                break
        else:
            talk.outcome = "max_turns"
        yield None
