"""The simulated user: given a reply, the next message."""

from bisect import bisect
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate

from loadeval.core.conversation import DIALOGUES, Conversation, Reply
from loadeval.core.matching import Matcher, fold, slot_value
from loadeval.core.mistake import Mistake
from loadeval.core.patterns import UNJUDGED, PatternTimeout
from loadeval.core.shuffle import DRAW_RANGE, ShuffledOrder
from loadeval.core.template import Placeholders
from loadeval.core.window import Window
from loadeval.scenario.model import ModelJudge
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import NO_JUDGE
from loadeval.workloads.base import ScriptGenerator
from loadeval.workloads.dialogue.custom_user import CustomUser
from loadeval.workloads.dialogue.judge import DialogueJudge
from loadeval.workloads.dialogue.mistake import first_mistake
from loadeval.workloads.dialogue.model_judge import DialogueModelJudge
from loadeval.workloads.dialogue.open_question import agreement, questions_ending
from loadeval.workloads.dialogue.patterns import TextPatterns
from loadeval.workloads.dialogue.results import DialogueResult, dialogue_result
from loadeval.workloads.dialogue.rules import ReplyRule
from loadeval.workloads.dialogue.task import Dialogue, Task, TaskDatabase
from loadeval.workloads.dialogue.wording import Template, Utterance, joined

# Seeding `random` takes longer than a turn, so each dialogue has a Lehmer generator of its own:
# `draw * _MULTIPLIER % DRAW_RANGE` is the next random number after `draw`.
_MULTIPLIER = 48271
# A reply that asks for more slots than this cannot make the user's message any longer.
_MAX_ASKED_SLOTS = 100


class DialogueWorkload:
    name = DIALOGUES
    ask_judge: Callable[[Conversation], Awaitable[None]] | None = None

    def __init__(
        self, scenario: Scenario, slots: Sequence[str], rows: Sequence[Mapping[str, str]]
    ) -> None:
        section = scenario.dialogues
        assert section
        columns = {column for row in rows for column in row} | set(slots)
        placeholders = Placeholders(scenario.captured, columns)
        matcher = Matcher(scenario.synonyms)
        self.size = self._rows = len(rows)
        self._pick = ShuffledOrder(len(rows), scenario.seed, DIALOGUES).pick
        self._task = TaskDatabase(section, slots, rows, placeholders).task
        self._same = matcher.same
        self._slot_names = {fold(slot): slot for slot in slots} | {slot: slot for slot in slots}
        self._dont_care = [Template(text, placeholders, "dont_care") for text in section.dont_care]
        self._patterns = section.patterns and TextPatterns(section.patterns)
        self._rules = [
            ReplyRule(rule, index, placeholders, matcher)
            for index, rule in enumerate(section.rules)
        ]
        self._pattern_timeouts: Counter[str] = Counter()
        self._custom_user = CustomUser(scenario, slots, rows)
        self._max_turns = section.max_turns
        self._slots_in_every_reply = (
            scenario.shows_slots and scenario.target.traits.slots_in_every_reply
        )
        # Each user type owns a stretch of the draws, as long as its share of the weights.
        self._user_types = list(section.user_types)
        weights = list(accumulate(section.user_types.values()))
        self._user_type_bounds = [weight / weights[-1] * DRAW_RANGE for weight in weights]
        self._weighted_user_types = [name for name, weight in section.user_types.items() if weight]
        self._user_types_take_turns = False
        self._judge = DialogueJudge(self._user_types, matcher, scenario.shows_slots)
        self.judge = self._judge.tally_unjudged if section.judge == NO_JUDGE else self._judge.judge
        self.model_judge: DialogueModelJudge | None = None
        if isinstance(section.judge, ModelJudge):
            self.model_judge = DialogueModelJudge(
                section.judge, self._task, len(rows), matcher, self.judge
            )
            self.ask_judge = self.model_judge.ask

    def cover_every_user_type(self) -> None:
        """Makes `size` cover each task once with each type of user, whatever their weights."""
        self._user_types_take_turns = True
        self.size = self._rows * len(self._weighted_user_types)

    def script(self, conversation: Conversation) -> ScriptGenerator:
        """Runs for every turn, so a guided user who is asked for one slot takes a short way."""
        row, draw = self._pick(conversation.number)
        task = self._task(row)
        said: list[Utterance] = []
        conversation.task = task.row
        conversation.item = Dialogue(task, said)
        if self._user_types_take_turns:
            # Each pass through the rows gives a row its next type, and has all types in it.
            types = self._weighted_user_types
            user_type = types[(row + conversation.number // self._rows) % len(types)]
        else:
            user_type = self._user_types[bisect(self._user_type_bounds, draw)]
        conversation.variant = user_type
        conversation.outcome = "finished"
        if user_type == "custom":
            yield from self._custom_user.script(conversation, self._read_text, draw)
            return
        guided = user_type == "guided"
        if user_type == "checking" or self._rules:
            conversation.needs_slots = True
        reads_text = self._patterns or self._rules
        wordings, pairs = task.wordings, task.pairs
        options: tuple[Template | Utterance, ...] = task.openings
        for _ in range(self._max_turns):
            if len(options) > 1:
                draw = draw * _MULTIPLIER % DRAW_RANGE
            utterance = options[draw % len(options)].utterance(conversation, pairs)
            said.append(utterance)
            reply = yield utterance.message

            if reads_text and (ruled := self._read_text(reply, conversation, draw + len(said))):
                if isinstance(ruled, str):
                    conversation.outcome = ruled
                    break
                options = (ruled,)
            elif reply.done:
                break
            elif guided and type(asked := reply.ask) is str and asked in wordings:
                options = wordings[asked]  # This is what `_next_options` would give.
            else:
                draw = draw * _MULTIPLIER % DRAW_RANGE
                options = self._next_options(reply, conversation, draw)
                if not options and self.model_judge:
                    options = self._answers_to_question(reply, conversation.item)
                if not options:
                    conversation.outcome = "finished" if reply.done is None else "not_done"
                    break
        else:
            conversation.outcome = "max_turns"
        yield None

    def mistake(self, conversation: Conversation) -> Mistake | None:
        return first_mistake(conversation, self._same)

    def results(self, conversation: Conversation) -> list[DialogueResult]:
        return [dialogue_result(conversation)]

    def drain(self, window: Window) -> None:
        self._judge.drain(window)
        if self.model_judge:
            self.model_judge.judge.drain(window)
        self._custom_user.drain(window)
        for place, count in self._pattern_timeouts.items():
            window.count("pattern_timeouts", (DIALOGUES, place), count)
        self._pattern_timeouts.clear()

    async def close(self) -> None:
        await self._custom_user.close()

    def _next_options(
        self, reply: Reply, conversation: Conversation, draw: int
    ) -> tuple[Template | Utterance, ...]:
        """The ways to say the next message. There are none when the dialogue is over."""
        dialogue: Dialogue = conversation.item
        task, user_type = dialogue.task, conversation.variant
        slots = self._asked_slots(reply.ask)
        if not slots or user_type == "random":
            slots = _volunteered_slots(dialogue, slots, user_type, draw)
            if not slots:
                return ()
        if user_type == "checking" and (self._slots_in_every_reply or reply.slots is not None):
            misheard = [
                statement.slot
                for statement in dialogue.said[-1].statements
                if not self._same(slot_value(reply.slots, statement.slot), statement.value)
            ]
            slots = misheard or slots
        if len(slots) == 1 and slots[0] in task.wordings:
            return task.wordings[slots[0]]
        parts = [
            self._state_pair(conversation, draw + place, slot) for place, slot in enumerate(slots)
        ]
        return (joined(parts),)

    def _answers_to_question(self, reply: Reply, dialogue: Dialogue) -> tuple[Utterance, ...]:
        """A model can judge only a dialogue in which the bot was allowed to act."""
        if not (questions := questions_ending(reply.said())):
            return ()
        may_answer = not self._rules and len(dialogue.said) < self._max_turns
        if may_answer and (yes := agreement(dialogue, questions)):
            return (yes,)
        dialogue.left_a_question = True
        return ()

    def _asked_slots(self, ask: str | list[str] | None) -> list[str]:
        """Each is spelled as the task database spells it, if it is there."""
        known = self._slot_names
        names = [name for name in (ask if isinstance(ask, list) else [ask]) if name]
        return [known.get(name) or known.get(fold(name), name) for name in names[:_MAX_ASKED_SLOTS]]

    def _state_pair(self, conversation: Conversation, draw: int, slot: str) -> Utterance:
        """Asked for a slot that its task lacks, the user says that it does not mind."""
        draw = draw * _MULTIPLIER % DRAW_RANGE
        task: Task = conversation.item.task
        options = task.wordings.get(slot) or self._dont_care
        return options[draw % len(options)].utterance(conversation, task.pairs)

    def _read_text(
        self, reply: Reply, conversation: Conversation, draw: int
    ) -> Utterance | str | None:
        """Fills in the reply by the patterns, and gives the answer of the first rule to match."""
        try:
            if self._patterns:
                self._patterns.fill_in(reply)
            text = reply.said()
            for rule in self._rules:
                # Once the system is done there is no more to say, but a rule may name the outcome.
                if (rule.ends or not reply.done) and (found := rule.when.search(text)):
                    dialogue: Dialogue = conversation.item
                    state_pair = partial(self._state_pair, conversation, draw)
                    return rule.answer(found, conversation, dialogue.task, state_pair)
        except PatternTimeout as timeout:
            self._pattern_timeouts[timeout.place] += 1
            return UNJUDGED
        return None


def _volunteered_slots(
    dialogue: Dialogue, asked: list[str], user_type: str, draw: int
) -> list[str]:
    """What a user states when nothing is asked, and what a random user states at any time."""
    pairs = dialogue.task.pairs
    stated = {statement.slot for utterance in dialogue.said for statement in utterance.statements}
    unstated = [slot for slot in pairs if slot not in stated]
    if user_type != "random":
        return unstated[:1]
    if unstated:
        return [unstated[draw % len(unstated)]]
    # With every pair stated, a slot that the task lacks must be answered, or it is asked for ever.
    if not asked or any(slot not in pairs for slot in asked):
        return asked
    return [list(pairs)[draw % len(pairs)]]
