"""Finds the turn at which a dialogue that did not succeed first went wrong."""

from collections.abc import Callable, Mapping

from loadeval.core.conversation import Conversation
from loadeval.core.matching import slot_value
from loadeval.core.mistake import Mistake
from loadeval.messages.phrase import phrase
from loadeval.workloads.dialogue.judge import hidden_slots
from loadeval.workloads.dialogue.slots import last_value
from loadeval.workloads.dialogue.task import Dialogue

Same = Callable[[object, object], bool]


def first_mistake(conversation: Conversation, same: Same) -> Mistake | None:
    """A value that was misheard and then put right did not fail it, and so is passed over."""
    dialogue: Dialogue = conversation.item
    mistakes = [
        _of_slot(conversation, slot, held, same)
        for slot, held in _held_at_the_end(conversation).items()
        if not same(held, dialogue.task.pairs[slot])
    ]
    outcome = phrase("transcript.outcome", outcome=conversation.outcome)
    otherwise = None if conversation.error else Mistake(phrase("transcript.success"), outcome)
    return min(mistakes, key=lambda mistake: mistake.turn, default=otherwise)


def _held_at_the_end(conversation: Conversation) -> Mapping[str, object]:
    """These are the values that the judge went by."""
    dialogue: Dialogue = conversation.item
    pairs, replies = dialogue.task.pairs, conversation.replies
    if conversation.error:  # What it had no time to take in is no mistake.
        return {slot: value for slot in pairs if (value := last_value(replies, slot)) is not None}
    if dialogue.settled is not None:
        return dialogue.settled
    if conversation.confirmed and conversation.booked is not None:
        return {slot: slot_value(conversation.booked, slot) for slot in pairs}
    if all(reply.slots is None for reply in replies):
        return {}
    hidden = hidden_slots(conversation)
    return {slot: last_value(replies, slot) for slot in pairs if slot not in hidden}


def _of_slot(conversation: Conversation, slot: str, held: object, same: Same) -> Mistake:
    """If no reply showed the slot going wrong, the last turn stands for it."""
    dialogue: Dialogue = conversation.item
    expected, first, was_stated = dialogue.task.pairs[slot], None, False
    for turn, (said, reply) in enumerate(zip(dialogue.said, conversation.replies, strict=False)):
        was_stated |= any(statement.slot == slot for statement in said.statements)
        value = slot_value(reply.slots, slot)
        # Some systems show a value a turn late, so a wrong value is marked where it shows.
        is_missed = was_stated and held is None and reply.slots is not None
        if same(value, expected):
            first = None
        elif first is None and (value is not None or is_missed):
            first = Mistake(expected, value, slot, turn)
    return first or Mistake(expected, held, slot, len(conversation.replies) - 1)
