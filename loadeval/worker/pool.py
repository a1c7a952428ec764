"""The tasks of one worker's users: it starts them, times out their calls, and stops them."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from loadeval.core.tasks import background_tasks
from loadeval.core.window import TICK_S
from loadeval.scenario.timeline import Timeline
from loadeval.targets.base import Target
from loadeval.worker.attendance import Attendance, Stay
from loadeval.worker.background import CONVERSATIONS_PER_USER, ReleasableUser, needs_background
from loadeval.worker.context import UserContext
from loadeval.worker.replay import Replayer
from loadeval.worker.user import User
from loadeval.worker.waits import PARKED, SHORTEST_WAIT_NS, Wait

_Result = TypeVar("_Result")


@dataclass(slots=True)
class Activity:
    """What the users were doing at one tick."""

    active_users: int
    all_ended: bool


class UserPool:
    """Make one with `user_pool`."""

    def __init__(self, context: UserContext, tasks: asyncio.TaskGroup) -> None:
        self._context, self._group = context, tasks
        self._tasks: dict[User, asyncio.Task[object]] = {}
        context.on_cap = self.stop
        context.judging.start_task = self._start_task

    def start(self, target: Target) -> None:
        """Starts this worker's share of the users, each to join when the timeline says."""
        if self._context.scenario.is_timed_replay:
            Replayer(self._context, target, self._start).start()
            return
        context, go = self._context, self._context.go
        if context.scenario.load.profile:
            attendance = Attendance(context, lambda number: self._visit(target, number))
            self._start_task(attendance.follow())
            return
        timeline = Timeline(context.scenario)
        for number in range(go.index, context.scenario.load.users, go.workers):
            self._join(target, number, max(timeline.joins_at(number) - go.start_s, 0))

    async def run_alone(self, user: User, work: Coroutine[None, None, _Result]) -> _Result:
        """Runs one user's `work` to its end, with timeouts, where there is no window loop."""
        task = self._start(user, work)
        while not task.done():
            await asyncio.wait([task], timeout=TICK_S)
            self.sweep()
        while self._context.judging.pending:
            await asyncio.sleep(TICK_S)
        return task.result()

    def stop(self) -> None:
        """Ends idle users now. A call in flight still has the rest of its timeout to finish in."""
        context = self._context
        if context.stopping:
            return
        context.stop()
        for user, task in self._tasks.items():
            in_call = user.call_started_ns is not None
            # A user who waits for an arrival may yet be handed one that was due before the end.
            # The pacer tells it when there are no more.
            awaits_arrival = context.pacer and not user.busy and not context.capped
            if not (in_call or awaits_arrival or task is asyncio.current_task()):
                task.cancel()

    def sweep(self) -> Activity:
        """Cancels the calls that have passed the timeout, which is cheaper than a timer each."""
        too_old_ns = self._context.clock.stamp_ns() - self._context.timeout_ns
        active_users, all_ended = 0, not self._context.judging.pending
        for user, task in self._tasks.items():
            if task.done():
                continue
            all_ended = False
            active_users += user.busy
            started_ns = user.call_started_ns
            if started_ns is not None and started_ns < too_old_ns and not user.timed_out:
                user.timed_out = True
                task.cancel()
        return Activity(active_users, all_ended)

    def waits_going_on(self, now_ns: int) -> Iterator[Wait]:
        long_ago_ns = now_ns - SHORTEST_WAIT_NS
        for user in self._tasks:
            started_ns = user.call_started_ns
            if started_ns is not None:
                # A conversation in the background is not `busy`, and keeps no user waiting.
                if started_ns < long_ago_ns and user.waiting_workload and user.busy:
                    yield Wait(user.waiting_workload, started_ns, now_ns)
            elif (parked_since_ns := user.back_off.parked_since_ns) is not None:
                yield Wait(PARKED, parked_since_ns, now_ns)

    def _join(self, target: Target, number: int, delay_s: float) -> Stay:
        context = self._context
        if not needs_background(target, context):
            user = User(context, number, target.channel())
            return {user: self._start(user, user.run(delay_s))}
        foreground = asyncio.Lock()
        users = [User(context, number, target.channel()) for _ in range(CONVERSATIONS_PER_USER)]
        return {
            user: self._start(user, ReleasableUser(user, foreground).run(delay_s)) for user in users
        }

    def _visit(self, target: Target, number: int) -> Stay:
        """Users come and go all through a shaped run, so each is forgotten once it has left."""
        stay = self._join(target, number, 0)
        for user, task in stay.items():
            task.add_done_callback(partial(self._tasks.pop, user))
        return stay

    def _start(self, user: User, work: Coroutine[None, None, _Result]) -> asyncio.Task[_Result]:
        self._tasks[user] = task = self._start_task(work)
        return task

    def _start_task(self, work: Coroutine[None, None, _Result]) -> asyncio.Task[_Result]:
        task = self._group.create_task(work)
        task.add_done_callback(self._abort_if_failed)
        return task

    def _abort_if_failed(self, task: asyncio.Task[object]) -> None:
        """The group has just cancelled the other users, and this runs before any of them wakes."""
        if not task.cancelled() and task.exception():
            self._context.abort()


@asynccontextmanager
async def user_pool(context: UserContext) -> AsyncIterator[UserPool]:
    """No user outlives the block, and an exception in any user is raised from it."""
    async with background_tasks() as tasks:
        try:
            yield UserPool(context, tasks)
        finally:
            context.abort()
