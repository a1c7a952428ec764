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
