"""The `custom` user type: the scenario's own function decides each message."""

from collections.abc import Callable
from typing import Any

from loadeval.core.conversation import Conversation, Message
from loadeval.core.errors import InputError
from loadeval.core.matching import Words
from loadeval.workloads.dialogue.task import Dialogue
from loadeval.workloads.dialogue.wording import Statement, Utterance, message_of
from loadeval.workloads.hooks import HookCaller, HookError


async def ask_custom_user(
    function: Callable[..., Any], caller: HookCaller, conversation: Conversation
) -> Message | None:
    """Calls `function(task, history)`. If that fails, it raises HookError."""
    dialogue: Dialogue = conversation.item
    history = [
        {"user": message.text, **reply.as_sent(), "text": reply.said()}
        for message, reply in zip(conversation.messages, conversation.replies, strict=True)
    ]
    row = dict(dialogue.task.row)
    if conversation.marker:
        row["marker"] = conversation.marker
    try:
        text = await caller.call(function, row, history)
    except HookError as error:
        raise _failure(conversation, f"failed: {error}") from error.__cause__
    if text is None and history:
        return None
    if not isinstance(text, str):
        raise _failure(
            conversation, f"must return text, or None to stop; got {type(text).__name__}"
        )
    # No template says which pairs the message states, so their values are looked for in it.
    words, pairs = Words(text), dialogue.task.pairs
    stated = [Statement(slot, value, "custom") for slot, value in pairs.items() if value in words]
    message = message_of(text)
    dialogue.said.append(Utterance(message, tuple(stated)))
    return message


def _failure(conversation: Conversation, cause: str) -> Exception:
    """A function that fails in the trial is most likely wrong, so the load does not begin."""
    return (InputError if conversation.trial else HookError)(f"dialogues.user {cause}")
