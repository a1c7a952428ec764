"""One worker's load from start to end.

Users only append to lists. Once every tick, this loop times out their overdue calls and moves those
lists into the open window. It has the window closed at each edge, and decides when the load ends.
"""

import asyncio
from collections.abc import Callable
from math import inf

from loadeval.core.clock import TIMER_STEP_S
from loadeval.core.window import TICK_S
from loadeval.scenario.timeline import Timeline
from loadeval.worker.context import UserContext
from loadeval.worker.phases import PhaseCounter
from loadeval.worker.pool import Activity, UserPool
from loadeval.worker.protocol import Closed, Ending
from loadeval.worker.run_time import RunTime
from loadeval.worker.seconds import SecondCounter
from loadeval.worker.window_closer import WindowCloser

# A tick that comes this late means that the process or its host was suspended.
_SUSPENDED_AFTER_S = 3.0
# An edge this near the end of the load is the end itself, and must not leave an empty window.
_ROUNDING_S = 1e-6


class WindowLoop:
    def __init__(self, context: UserContext, pool: UserPool, send: Callable[[Closed], None]):
        self._context, self._pool, self._send = context, pool, send
        self._meter, self._go = meter, go = context.meter, context.go
        self.run_time = RunTime(context.clock, go.start_s)
        meter.run_time = self.run_time.now
        self._closer = WindowCloser(context)
        self._seconds = SecondCounter(meter, go.start_s)
        self._lags_ns = meter.durations("lag")
        self._last_tick_s = go.start_s
        self._end_s = inf if go.duration_s is None else go.start_s + go.duration_s
        self._ending = Ending.FINISHED
        timeline = Timeline(context.scenario)
        has_phases = timeline.names and go.duration_s
        self._phases = PhaseCounter(context, timeline, self._end_s) if has_phases else None

    def stop(self, ending: Ending = Ending.STOPPED) -> None:
        """Ends the load now, unless it has ended already. The last window waits for its turns."""
        now_s = self.run_time.now()
        if now_s < self._end_s:
            self._end_s, self._ending = now_s, ending
        self._pool.stop()

    async def run(self) -> None:
        """Returns once the last window has been sent."""
        now = self.run_time.now
        while True:
            due_s = self._next_tick_s()
            await asyncio.sleep(max(due_s - now(), TIMER_STEP_S))
            if now() - due_s > _SUSPENDED_AFTER_S:
                # What has come since cannot be timed. The supervisor records a gap and goes on.
                self._close(min(self._last_tick_s, self._end_s), Ending.PAUSED)
                return
            activity = self._tick(due_s)
            # At a slow rate the users may all end early, but a timed load still lasts its time.
            if activity.all_ended and (self._context.stopping or self._end_s == inf):
                end_s = min(now(), self._end_s)
                self._count_seconds_up_to(end_s)
                self._close(end_s, self._ending)
                return

    def _next_tick_s(self) -> float:
        """A tick is aimed one timer step past its edge, so that it cannot fall before it."""
        due_s = (self._last_tick_s // TICK_S + 1) * TICK_S + TIMER_STEP_S
        if self._phases and not self._context.stopping:
            due_s = min(due_s, self._phases.next_edge_s + TIMER_STEP_S)
        return due_s if self._context.stopping else min(due_s, self._end_s)

    def _tick(self, due_s: float) -> Activity:
        now_s = self.run_time.now()
        under_load = self._last_tick_s < self._end_s
        if under_load:
            self._lags_ns.append(int(max(now_s - due_s, 0) * 1e9))
            self._seconds.note_lag(self._last_tick_s, due_s, now_s)
        activity = self._pool.sweep()
        if self._phases:
            self._phases.count_turns(now_s)
        # A tick comes just after each whole second, so its turns ended in that of the last tick.
        self._context.drain(second=int(self._last_tick_s))
        if under_load:
            loaded_to_s = min(now_s, self._end_s)
            self._seconds.count_users(activity.active_users, self._last_tick_s, loaded_to_s)
            self._count_seconds_up_to(int(now_s) if now_s < self._end_s else self._end_s)
        else:
            # The load has ended, and these users are only waiting for their last turns.
            waited_s = activity.active_users * (now_s - self._last_tick_s)
            self._meter.window.count("drain_ns", (), waited_s * 1e9)
        self._last_tick_s = now_s

        if self._out_of_tokens():
            self._context.capped = True
        if now_s >= self._end_s:
            self._pool.stop()
        elif self._context.capped:
            self.stop(Ending.CAP)
        while (edge_s := self._next_edge_s()) <= now_s and edge_s < self._end_s - _ROUNDING_S:
            self._close(edge_s)
        self._cut_phases(min(now_s, self._end_s - _ROUNDING_S))
        return activity

    def _count_seconds_up_to(self, end_s: float) -> None:
        if end_s <= self._seconds.counted_to_s:
            return
        context = self._context
        now_ns = context.clock.stamp_ns()
        zero_ns = now_ns - round(self.run_time.now() * 1e9)
        waits = [*context.ended_waits, *self._pool.waits_going_on(now_ns)]
        self._seconds.count_up_to(end_s, waits, zero_ns)
        end_ns = zero_ns + round(end_s * 1e9)
        context.ended_waits = [wait for wait in context.ended_waits if wait.end_ns > end_ns]

    def _out_of_tokens(self) -> bool:
        if self._go.tokens_left is None:
            return False
        tokens = self._closer.tokens + self._meter.window.total("tokens")
        if self._phases:
            tokens += self._phases.earlier.total("tokens")
        return tokens >= self._go.tokens_left

    def _next_edge_s(self) -> float:
        return self._go.start_s + (self._closer.windows + 1) * self._go.window_s

    def _cut_phases(self, until_s: float) -> None:
        while self._phases and self._phases.next_edge_s < until_s:
            self._phases.cut(self._phases.next_edge_s)

    def _close(self, end_s: float, ending: Ending | None = None) -> None:
        if self._phases:
            self._cut_phases(end_s - _ROUNDING_S)
            self._phases.before_close(end_s)
        self._send(self._closer.close(end_s, self._last_tick_s, ending))
