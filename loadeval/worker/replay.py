"""Starts a log's sessions at their recorded times, and holds each turn until it is due.

The log decides how many sessions are under way, so a user is made whenever none is free.
"""

import asyncio
from collections.abc import Callable, Coroutine
from math import ceil, inf

from loadeval.core.conversation import Conversation
from loadeval.targets.base import Target
from loadeval.worker.context import UserContext
from loadeval.worker.user import User
from loadeval.workloads.replay.workload import ReplayWorkload, Session

# A session starts this long before its first message, so that connecting does not delay that.
_LEAD_S = 0.25
# A target that is slower than in the log keeps more sessions open. A worker has room for this many
# times its share and the spare ones, so that one that never answers cannot pile up work.
_HEADROOM = 2

StartTask = Callable[[User, Coroutine[None, None, None]], object]


class Replayer:
    def __init__(self, context: UserContext, target: Target, start_task: StartTask) -> None:
        """`start_task` runs a user's work under the pool's timeouts, until the load ends."""
        self._context, self._target, self._start_task = context, target, start_task
        go, self._stamp_ns = context.go, context.clock.stamp_ns
        self._zero_ns = self._stamp_ns() - round(go.start_s * 1e9)
        (self._counters,) = context.workload_counters
        workload, scenario = self._counters.workload, context.scenario
        assert isinstance(workload, ReplayWorkload) and scenario.replay
        self._workload = workload
        share = ceil(scenario.load.users / go.workers)
        self._most_users = _HEADROOM * share + scenario.replay.spare_sessions
        self._users = 0
        # The user who was freed last is taken first, as its connection is the likeliest to be open.
        self._free: asyncio.LifoQueue[User] = asyncio.LifoQueue()
        self._has_started_all = False
        # Some users exist only for the busiest moments, which they must not give extra weight.
        context.keeps_latency_by_user = False

    def start(self) -> None:
        # The pool ends its users when the load ends, so this goes under one that sends nothing.
        self._start_task(User(self._context, 0, self._target.channel()), self._start_sessions())

    async def _start_sessions(self) -> None:
        context, go, workload = self._context, self._context.go, self._workload
        end_s = inf if go.duration_s is None else go.start_s + go.duration_s
        last_number = workload.size - 1 if go.duration_s is None else inf
        had_to_wait = False
        try:
            for number, due_s in workload.arrivals(go.start_s, go.index, go.workers):
                if number > last_number or due_s >= end_s or context.stopping:
                    break
                if (early_s := self._seconds_until(due_s)) > _LEAD_S:
                    await context.pause(early_s - _LEAD_S)
                if self._free.empty() and self._users < self._most_users:
                    self._add_user()
                # Behind a session that waited for a user, those that were due meanwhile did too.
                had_to_wait = self._free.empty() or (had_to_wait and early_s < 0)
                user = await self._free.get()
                waited_s = max(-self._seconds_until(due_s), 0) if had_to_wait else 0
                if waited_s:
                    context.meter.window.count("sessions_queued")
                self._start_task(user, self._hold(user, number, round(waited_s * 1e9)))
        finally:
            self._has_started_all = True
            while not self._free.empty():
                self._free.get_nowait().channel.reset()

    def _add_user(self) -> None:
        go = self._context.go
        user = User(self._context, go.index + self._users * go.workers, self._target.channel())
        user.until_due = self._until_due
        self._users += 1
        self._free.put_nowait(user)

    async def _hold(self, user: User, number: int, waited_ns: int) -> None:
        user.busy = True
        try:
            while True:
                conversation = await user.converse(self._counters, number, waited_ns)
                ended_ns, waited_ns = self._stamp_ns(), 0
                if conversation.begun:
                    await user.end_session(conversation)
                # Were the rest dropped, a target that fails would be spared the load that follows.
                if not conversation.error or self._context.stopping:
                    break
                if not self._workload.keep_rest(conversation, ended_ns):
                    break
        finally:
            self._workload.forget_rest(number)
            user.busy = False
            if self._has_started_all:
                user.channel.reset()
            else:
                self._free.put_nowait(user)

    async def _until_due(self, conversation: Conversation) -> int:
        """Returns how long the last turn has kept this one waiting."""
        session: Session = conversation.item
        if session.due_s is None or self._context.stopping:
            return 0
        if (early_s := self._seconds_until(session.due_s)) > 0:
            await self._context.pause(early_s)
            return 0
        free_ns = conversation.replies[-1].ended_ns if conversation.replies else session.failed_ns
        return 0 if free_ns is None else max(free_ns - self._stamp_of(session.due_s), 0)

    def _stamp_of(self, run_s: float) -> int:
        return self._zero_ns + round(run_s * 1e9)

    def _seconds_until(self, run_s: float) -> float:
        return (self._stamp_of(run_s) - self._stamp_ns()) / 1e9
