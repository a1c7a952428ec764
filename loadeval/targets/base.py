"""What a worker needs from every kind of target."""

import asyncio
from abc import ABC, abstractmethod

from loadeval.core.conversation import Conversation, Reply


class Channel(ABC):
    """What one user sends its turns through. It carries one conversation at a time.

    Methods raise TurnError. They set no timers: the worker cancels a call that passes the
    timeout, and then calls `reset`, as it does after any failure with no answer.
    """

    async def open(self, conversation: Conversation) -> None:  # noqa: B027
        """Untimed, once, before the user's first session: the place to connect."""

    async def begin(self, conversation: Conversation) -> None:  # noqa: B027
        """Untimed, before a session's first turn. May set `conversation.greeting`."""

    @abstractmethod
    async def send(self, conversation: Conversation) -> Reply:
        """Send `conversation.message` once, and return the reply with `ended_ns` set."""

    async def review(self, conversation: Conversation) -> None:  # noqa: B027
        """Untimed, before the conversation is judged, unless cut off.

        It may fill in the replies, or set the outcome `TOKEN_LIMIT`.
        """

    async def end(self, conversation: Conversation) -> None:  # noqa: B027
        """Untimed, after a session's last conversation. A session may hold several dialogues."""

    def reset(self) -> None:  # noqa: B027
        """Drop whatever could still deliver a late reply. The channel stays usable."""

    def last_request(self) -> str:
        """The latest request, for `loadeval check` to show."""
        return ""


class Target(ABC):
    """A worker makes one, as `Kind(scenario, meter)`, and starts it before it asks for channels."""

    cold_start_s: float | None = None
    # This is true of a kind that makes requests that no real user makes, which must not take a
    # user off the load. Before each it calls `conversation.release_user`, where that is set, and
    # the user meanwhile holds another conversation.
    releases_users = False

    async def start(self, tasks: asyncio.TaskGroup) -> None:  # noqa: B027
        """Get ready for load, or raise InputError. `tasks` owns its tasks until after `stop`."""

    @abstractmethod
    def channel(self) -> Channel: ...

    async def stop(self) -> None:  # noqa: B027
        """Release everything. It is called even if `start` failed, and adds nothing to `tasks`."""
