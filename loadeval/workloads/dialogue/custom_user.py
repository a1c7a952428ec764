"""The `custom` user type: the scenario's own function decides each message."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from loadeval.core.conversation import Conversation, Message
from loadeval.core.errors import InputError
from loadeval.workloads.dialogue.rules import mentions
from loadeval.workloads.dialogue.task import Task
from loadeval.workloads.dialogue.wording import Saying, Statement, message_of


async def ask_custom_user(
    function: Callable[..., Any], conversation: Conversation, task: Task, said: list[Saying]
) -> Message | None:
    """Calls `function(task, history)`. A plain function runs in a thread, off the timing path."""
    history = [
        {"user": message.text, **reply.fields(), "text": reply.said()}
        for message, reply in zip(conversation.messages, conversation.replies, strict=True)
    ]
    row = {**task.row, "marker": conversation.marker} if conversation.marker else dict(task.row)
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
    stated = (
        Statement(s, value, "custom") for s, value in task.pairs.items() if mentions(text, value)
    )
    said.append(Saying(message_of(text), tuple(stated)))
    return said[-1].message
