"""What the worker needs from every workload."""

from collections.abc import Awaitable, Generator
from typing import Any, Protocol

from msgspec import Struct

from loadeval.core.conversation import Conversation, Message, Reply
from loadeval.core.window import Window

# None when there is no more to say; an awaitable for a user that takes time to decide.
Next = Message | Awaitable[Message | None] | None
Lines = Generator[Next, Reply, None]


class Script(Protocol):
    """Gives the first message, then the next for each reply. It is dropped at a failed turn."""

    def __next__(self) -> Next: ...

    def send(self, reply: Reply, /) -> Next: ...


class OneMessage(Struct, gc=False):
    """A script that costs a fraction of a generator."""

    message: Message

    def __next__(self) -> Message:
        return self.message

    def send(self, _: Reply, /) -> None:
        return None


class Workload(Protocol):
    """A source of conversations and their judge: the simulated users, or one suite."""

    name: str
    size: int  # conversations in one pass: numbers 0 to size - 1 cover all its data once

    def script(self, conversation: Conversation) -> Script:
        """Fill in `conversation` for its number, by the time of its first message."""

    def judge(self, conversation: Conversation) -> bool | None:
        """Tally a finished `conversation` and set its outcome. None when it cannot be judged."""

    def results(self, conversation: Conversation) -> list[dict[str, Any]]:
        """The lines of `results.jsonl` for a judged `conversation`."""

    def drain(self, window: Window) -> None:
        """Move the tallies into `window`. Called 20 times a second, on the timing path."""
