"""What the worker needs from every workload."""

from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from loadeval.core.conversation import Conversation, Message, Reply
from loadeval.core.mistake import Mistake
from loadeval.core.window import Window

# It is None when there is no more to say, and an awaitable for a user that takes time to decide.
# The awaitable raises HookError if the conversation is lost.
NextMessage = Message | Awaitable[Message | None] | None
# The usual way to write a script: a generator that yields each message and is sent its reply.
ScriptGenerator = Generator[NextMessage, Reply, None]


class Script(Protocol):
    """Gives the first message, then the next for each reply. It is dropped at a failed turn.

    It ends by giving None. A generator must yield that, and not merely return.
    """

    def __next__(self) -> NextMessage: ...

    def send(self, reply: Reply, /) -> NextMessage: ...


class OneMessage(Struct, gc=False):
    """A script of one turn, which costs a fraction of what a generator does."""

    message: Message

    def __next__(self) -> Message:
        return self.message

    def send(self, _: Reply, /) -> None:
        return None


class Workload(Protocol):
    """A source of conversations and their judge, such as the simulated users or one suite."""

    name: str
    size: int  # The conversations numbered 0 to size - 1 cover all its data once.
    # Where the scenario has a judge of its own, which may be slow, this is awaited before `judge`.
    ask_judge: Callable[[Conversation], Awaitable[None]] | None

    def script(self, conversation: Conversation) -> Script:
        """Fill in `conversation` for its number, by the time of its first message."""

    def judge(self, conversation: Conversation) -> bool | None:
        """Tally a finished `conversation` and set its outcome. None when it cannot be judged."""

    def mistake(self, conversation: Conversation) -> Mistake | None:
        """Where one that failed first got a wrong reply, if it did. Few are asked about."""

    def results(self, conversation: Conversation) -> Sequence[Mapping[str, object]]:
        """The lines of `results.jsonl` for a judged `conversation`.

        Each is a typed dict and not a struct, because the worker masks secrets in it key by key.
        """

    def drain(self, window: Window) -> None:
        """Move the tallies into `window`. Called 20 times a second, on the timing path."""
