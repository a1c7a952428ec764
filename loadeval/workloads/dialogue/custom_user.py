"""The `custom` user type: the scenario's own function decides each message."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from loadeval.core.conversation import Conversation, Message
from loadeval.core.errors import InputError
from loadeval.core.matching import Words
from loadeval.workloads.dialogue.task import Dialogue
from loadeval.workloads.dialogue.wording import Statement, Utterance, message_of


async def ask_custom_user(
    function: Callable[..., Any], conversation: Conversation
) -> Message | None:
    """Calls `function(task, history)`. A plain function runs in a thread, off the timing path."""
    dialogue: Dialogue = conversation.item
    history = [
        {"user": message.text, **reply.fields(), "text": reply.said()}
        for message, reply in zip(conversation.messages, conversation.replies, strict=True)
    ]
    row = dict(dialogue.task.row)
    if conversation.marker:
        row["marker"] = conversation.marker
    try:
        if inspect.iscoroutinefunction(function):
            text = await function(row, history)
        else:
            text = await asyncio.to_thread(function, row, history)
    except Exception as error:
        raise InputError(f"dialogues.user failed: {type(error).__name__}: {error}") from None
    if text is None and history:
        return None
    if not isinstance(text, str):
        raise InputError(
            f"dialogues.user must return text, or None to stop; got {type(text).__name__}"
        )
    # No template says which pairs the message states, so their values are looked for in it.
    words, pairs = Words(text), dialogue.task.pairs
    stated = [Statement(slot, value, "custom") for slot, value in pairs.items() if value in words]
    message = message_of(text)
    dialogue.said.append(Utterance(message, tuple(stated)))
    return message
