"""Keeps a user on the load while its conversation waits for a request that no real user makes.

Rasa's tracker is read after a dialogue, and at times in the middle of one. If the user waited for
it, a slow tracker would lighten the load. So the target calls `conversation.release_user` first.
The conversation then goes on in the background, and the user holds another in the foreground.

- A user has one conversation in the foreground, and only that one may think or send. So N users
  never have more than N turns in flight, and nor does one account get two turns at once from them.
- A background conversation that has more to say waits until the foreground is free. That wait is
  not timed, because the target has no part in it.
- The background is bounded: a user has `CONVERSATIONS_PER_USER` open at most. If all of them wait
  for such requests, so does the user, and work cannot pile up behind a tracker that has stalled.

Each open conversation needs its own channel and timeout, so each is held by a `User` of its own.
"""

import asyncio

from loadeval.core.conversation import Conversation
from loadeval.targets.base import Target
from loadeval.worker.context import UserContext
from loadeval.worker.user import User

# One spare is enough for as long as the request takes less time than a whole dialogue.
CONVERSATIONS_PER_USER = 2


def needs_background(target: Target, context: UserContext) -> bool:
    """At a fixed rate another user takes the next arrival, so the load does not drop.

    A session of several dialogues cannot start its next until the last has been read.
    """
    return target.releases_users and not context.pacer and context.dialogues_per_session == 1


class ReleasableUser:
    """Runs a `User` that shares the foreground with the others of the same user number."""

    def __init__(self, user: User, foreground: asyncio.Lock) -> None:
        self._user, self._foreground = user, foreground
        self._in_foreground = False
        user.before_turn = self._enter_foreground

    async def run(self, delay_s: float) -> None:
        try:
            await self._user.run(delay_s)
        finally:
            self._leave_foreground()

    async def _enter_foreground(self, conversation: Conversation) -> None:
        conversation.release_user = self._leave_foreground
        if not self._in_foreground:
            # Only the foreground counts as active, so that the user is counted once.
            self._user.busy = False
            await self._foreground.acquire()
            self._in_foreground = self._user.busy = True

    def _leave_foreground(self) -> None:
        if self._in_foreground:
            self._in_foreground = self._user.busy = False
            self._foreground.release()
