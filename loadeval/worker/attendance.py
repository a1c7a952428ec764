"""Has a worker's users join and leave as the load's profile says.

When the profile asks for N users, they are those numbered below N, whichever workers hold them. So
the workers add up to N without a word to each other.
"""

import asyncio
from collections.abc import Callable
from functools import partial

from loadeval.core.clock import TIMER_STEP_S
from loadeval.scenario.timeline import Timeline
from loadeval.worker.context import UserContext
from loadeval.worker.user import User

# The tasks of one user, from when it joins until it has left. background.py gives it several.
Stay = dict[User, asyncio.Task[None]]

# Run time is corrected toward the supervisor's, so a long stage is not left to one timer.
_LONGEST_SLEEP_S = 60.0
# At a rate, a rest is looked for this often. Users leave only if no arrival is due from this long
# ago until twice this long ahead, so that none is lost and they are back before the next.
_REST_CHECK_S = 1.0


class Attendance:
    def __init__(self, context: UserContext, join: Callable[[int], Stay]) -> None:
        """`join` starts the user of that number. Those who are wanted now join at once."""
        self._context, self._join = context, join
        self._load, self._timeline = context.scenario.load, Timeline(context.scenario)
        self._stays: dict[int, Stay] = {}
        self._wanted = 0
        self._adjust(context.go.start_s)

    async def follow(self) -> None:
        while not self._context.stopping:
            await asyncio.sleep(self._adjust(self._context.meter.run_time()))

    def _adjust(self, now_s: float) -> float:
        """Returns how long the number of users will stay right."""
        load, timeline, before = self._load, self._timeline, self._wanted
        if load.rate:
            is_due = timeline.peak_level(now_s - _REST_CHECK_S, now_s + 2 * _REST_CHECK_S) > 0
            self._wanted, steady_s = load.users if is_due else 0, _REST_CHECK_S
            unwanted = [] if is_due else list(self._stays)
        else:
            self._wanted = load.users_at(timeline.level_at(now_s))
            steady_s = timeline.steady_until(now_s) - now_s
            unwanted = [n for n in self._own_numbers(self._wanted, before) if n in self._stays]
        for number in unwanted:
            self._dismiss(self._stays[number])
        for number in self._own_numbers(before, self._wanted):
            if number not in self._stays:  # One who is still leaving comes back once it has left.
                self._admit(number)
        return min(max(steady_s, TIMER_STEP_S), _LONGEST_SLEEP_S)

    def _own_numbers(self, first: int, stop: int) -> range:
        go = self._context.go
        return range(first + (go.index - first) % go.workers, stop, go.workers)

    def _admit(self, number: int) -> None:
        self._stays[number] = stay = self._join(number)
        for user, task in stay.items():
            task.add_done_callback(partial(self._note_end, user))

    def _dismiss(self, stay: Stay) -> None:
        """A conversation that has begun is finished, and so is an arrival that has been taken."""
        for user, task in stay.items():
            user.leaving = True
            is_idle = not user.said or user.back_off.parked_since_ns is not None
            if user.call_started_ns is None and (not user.busy if self._load.rate else is_idle):
                task.cancel()

    def _note_end(self, user: User, _: object) -> None:
        stay = self._stays[user.number]
        del stay[user]
        if not stay:
            del self._stays[user.number]
            if user.leaving and user.number < self._wanted and not self._context.stopping:
                self._admit(user.number)
