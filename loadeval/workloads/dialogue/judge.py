"""Judges a finished dialogue and tallies it.

It works from the whole exchange, so a target may fill in each turn's slots afterwards. The script
has already set the outcome to the way that the dialogue stopped. For one that was finished, the
judge replaces that with what came of it: success, a wrong value and so on.
"""

from collections.abc import Mapping, Sequence

from loadeval.core.conversation import Conversation
from loadeval.core.matching import Matcher, slot_value
from loadeval.core.measures import FORGOT
from loadeval.core.patterns import UNJUDGED
from loadeval.core.window import Window
from loadeval.workloads.dialogue.slots import holds_any, last_value, went_blank
from loadeval.workloads.dialogue.tally import (
    AGAIN_RIGHT,
    AGAIN_WRONG,
    AT_ONCE,
    FIRST_RIGHT,
    FIRST_UNANSWERED,
    FIRST_WRONG,
    Tally,
)
from loadeval.workloads.dialogue.task import Dialogue, Task
from loadeval.workloads.judge.figures import NOT_JUDGED


class DialogueJudge:
    def __init__(self, user_types: Sequence[str], matcher: Matcher, shows_slots: bool) -> None:
        self._tallies = {name: Tally() for name in user_types}
        self._same = matcher.same
        self._shows_slots = shows_slots
        self._forgotten = 0
        self._dialogues_with_slots = 0
        self._successes_closed_with_slots = 0
        self._unobserved_statements = 0

    def judge(self, conversation: Conversation) -> bool | None:
        """Runs for every dialogue, so the usual one, which went well, calls no other method."""
        if conversation.outcome == UNJUDGED:
            return None
        dialogue: Dialogue = conversation.item
        pairs, said, replies = dialogue.task.pairs, dialogue.said, conversation.replies
        tally = self._tallies[conversation.variant]
        finished = conversation.outcome in ("finished", "not_done") and not conversation.error
        closing_slots = replies[-1].slots if replies else None
        closed_with_task = closing_slots == pairs or bool(
            pairs and closing_slots and pairs.items() <= closing_slots.items()
        )
        hidden = hidden_slots(conversation) if finished and not closed_with_task else ()
        if hidden:
            self._unobserved_statements += len(hidden)
            said = said[:-1]

        # Each statement is checked against the reply that it got.
        checks, answered = tally.checks, len(replies)
        restated_before = len(checks[AGAIN_RIGHT])
        stated: set[str] = set()
        for turn, utterance in enumerate(said):
            for statement in utterance.statements:
                slot = statement.slot
                slots = replies[turn].slots if turn < answered else None
                if (type(slots) is dict and slots.get(slot) == statement.value) or self._same(
                    slot_value(slots, slot), statement.value
                ):
                    checks[AGAIN_RIGHT if slot in stated else FIRST_RIGHT].append(statement)
                elif slot in stated:
                    checks[AGAIN_WRONG].append(statement)
                else:
                    checks[FIRST_WRONG if turn < answered else FIRST_UNANSWERED].append(statement)
                stated.add(slot)
        if hidden:
            stated.update(hidden)
        # A system that forgot a slot has asked for it again, or has closed without it.
        if len(checks[AGAIN_RIGHT]) > restated_before or not (closed_with_task or hidden):
            self._forgotten += went_blank(replies, pairs)
        shown = closing_slots is not None or any(reply.slots is not None for reply in replies)
        self._dialogues_with_slots += shown
        if shown and tally.shows_slots != AT_ONCE:
            tally.note_when_slots_show(said, replies)
        tally.messages += len(conversation.messages) + answered
        tally.complete += len(stated) == len(pairs)

        if not dialogue.is_judged:
            conversation.outcome = NOT_JUDGED if finished else conversation.outcome
            tally.outcomes.append(NOT_JUDGED)
            return None
        if conversation.error:
            conversation.outcome = "failed_turn"
        elif dialogue.settled is not None:
            outcome = self._outcome_of(dialogue.settled, dialogue.task)
            if outcome != "success" or conversation.outcome != "not_done":
                conversation.outcome = outcome
        elif finished and conversation.confirmed is not None:
            conversation.outcome = self._outcome_at_back_end(conversation, dialogue.task)
        elif closed_with_task and conversation.outcome == "finished":
            conversation.outcome = "success"
            self._successes_closed_with_slots += 1
        elif finished and (shown or self._shows_slots):
            conversation.outcome = self._outcome_by_replies(conversation, dialogue.task, hidden)
            if conversation.outcome == "success":
                tally.assumed += bool(hidden)
                self._successes_closed_with_slots += holds_any(replies[-1], pairs)
        tally.outcomes.append(conversation.outcome)
        # An outcome that is still "finished" means that nothing showed what the system understood.
        return None if conversation.outcome == "finished" else conversation.outcome == "success"

    def tally_unjudged(self, conversation: Conversation) -> bool | None:
        """Stands in for `judge` under `judge: none`, and counts only the user's own side."""
        if conversation.outcome == UNJUDGED:
            return None
        dialogue: Dialogue = conversation.item
        tally = self._tallies[conversation.variant]
        stated = {statement.slot for said in dialogue.said for statement in said.statements}
        tally.messages += len(conversation.messages) + len(conversation.replies)
        tally.complete += len(stated) == len(dialogue.task.pairs)
        if conversation.error:
            conversation.outcome = "failed_turn"
        tally.outcomes.append(conversation.outcome)
        return None

    def drain(self, window: Window) -> None:
        for user_type, tally in self._tallies.items():
            if tally.outcomes:
                tally.add_to(window, user_type)
                self._tallies[user_type] = Tally()
        window.count("slots_shown", (), self._dialogues_with_slots)
        window.count("closed_with_slots", (), self._successes_closed_with_slots)
        window.count("unobserved_statements", (), self._unobserved_statements)
        window.count(FORGOT, (), self._forgotten)
        self._dialogues_with_slots = self._forgotten = 0
        self._successes_closed_with_slots = 0
        self._unobserved_statements = 0

    def _outcome_at_back_end(self, conversation: Conversation, task: Task) -> str:
        if not conversation.confirmed:
            return "unconfirmed"
        if conversation.booked is None:
            return "success"
        booked = {slot: slot_value(conversation.booked, slot) for slot in task.pairs}
        return self._outcome_of(booked, task)

    def _outcome_by_replies(
        self, conversation: Conversation, task: Task, hidden: Sequence[str]
    ) -> str:
        replies = conversation.replies
        held = {slot: last_value(replies, slot) for slot in task.pairs if slot not in hidden}
        outcome = self._outcome_of(held, task) if held else "finished"
        # Right values are no success while the system says that it is not done.
        if outcome == "success" and conversation.outcome == "not_done":
            return "not_done"
        return outcome

    def _outcome_of(self, held: Mapping[str, object], task: Task) -> str:
        wrong = [value for slot, value in held.items() if not self._same(value, task.pairs[slot])]
        if not wrong:
            return "success"
        return "wrong_value" if any(value is not None for value in wrong) else "missing_value"


def hidden_slots(conversation: Conversation) -> Sequence[str]:
    """The slots stated last, if the closing reply has cleared the form and so cannot show them."""
    dialogue: Dialogue = conversation.item
    pairs, said, replies = dialogue.task.pairs, dialogue.said, conversation.replies
    if conversation.outcome == "not_done" or holds_any(replies[-1], pairs):
        return ()
    # A system that was told other pairs and never held any has not cleared them.
    told_earlier = any(utterance.statements for utterance in said[:-1])
    if told_earlier and all(last_value(replies, slot) is None for slot in pairs):
        return ()
    return [statement.slot for statement in said[-1].statements]
