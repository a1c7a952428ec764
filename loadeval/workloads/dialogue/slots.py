"""What a system holds for a task's slots, over the replies of one dialogue."""

from collections.abc import Iterable, Sequence

from loadeval.core.conversation import Reply
from loadeval.core.matching import slot_value


def last_value(replies: Sequence[Reply], slot: str) -> object:
    """A slot that is absent from a later reply keeps its last value. None if it never had one."""
    for reply in reversed(replies):
        if (value := slot_value(reply.slots, slot)) is not None:
            return value
    return None


def holds_any(reply: Reply, slots: Iterable[str]) -> bool:
    return any(slot_value(reply.slots, slot) is not None for slot in slots)


def went_blank(replies: Sequence[Reply], slots: Iterable[str]) -> bool:
    """Whether a slot lost the value that it had. A system that is done may clear its form."""
    shown = [reply.slots for reply in replies if reply.slots is not None and not reply.done]
    for slot in slots:
        was_held = False
        for held in shown:
            is_held = slot_value(held, slot) is not None
            if was_held and not is_held:
                return True
            was_held = is_held
    return False
