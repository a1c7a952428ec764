"""One worker's users, and what they share."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from loadeval.core.clock import NEVER, Clock
from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.scenario.base import Span
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline
from loadeval.targets.base import Target
from loadeval.worker.arrivals import Arrivals
from loadeval.worker.counters import WorkloadCounters, make_counters, mixed
from loadeval.worker.invariants import Invariants
from loadeval.worker.pacer import Pacer
from loadeval.worker.protocol import Breached, Go
from loadeval.worker.think_timer import ThinkTimer
from loadeval.worker.transcripts import TranscriptSampler
from loadeval.worker.user import User
from loadeval.workloads.base import Workload


class UserPool:
    def __init__(
        self,
        scenario: Scenario,
        workloads: Sequence[Workload],
        accounts: Sequence[dict[str, str]],
        meter: Meter,
        go: Go,
        tell: Callable[[Breached], None],
        clock: Clock,
    ) -> None:
        self.clock = clock
        load, once = scenario.load, go.duration_s is None
        nonce = os.urandom(6).hex()  # no session id is used twice, across workers and runs
        self._scenario, self._accounts, self._meter, self._go = scenario, accounts, meter, go
        self._bands_ns = np.array([round(ms * 1e6) for ms in scenario.bands_ms], np.int64)
        self._tasks: dict[User, asyncio.Task[Any]] = {}
        self._turns_left = go.turns_left
        self.workload_counters = make_counters(
            workloads, nonce, go.first_number + go.index, go.workers, once
        )
        self.next_conversations = self._once() if once else self._for_ever()
        self.transcripts = TranscriptSampler(meter)
        self.pause = ThinkTimer(clock).pause
        self.invariants = Invariants(scenario, meter, self.transcripts, nonce, tell)
        self.results: list[dict[str, Any]] | None = [] if once else None
        self.think: Span | None = load.think if load.think.high else None
        self.timeout_ns = int(scenario.target.timeout * 1e9)
        self.dialogues_per_session = (
            scenario.dialogues.dialogues_per_session if scenario.dialogues else 1
        )
        self.pacer: Pacer | None = None
        if load.rate:
            now = self.clock.stamp_ns()
            end_ns = NEVER if go.duration_s is None else now + int(go.duration_s * 1e9)
            self.pacer = Pacer(Arrivals(scenario, go, now), end_ns, clock)
        self.stopping = self.capped = self.done = False
        # These three let a plain scenario skip a call on every turn.
        self.check_before_send = go.turns_left is not None
        self.on_reply: Callable[[Conversation, Reply], None] | None = None
        self.prepare: Callable[[Conversation], None] | None = None
        if scenario.invariants:
            self.on_reply = self.invariants.check
        if accounts or scenario.uses_marker:
            self.prepare = self._prepare

    def start(self, target: Target) -> None:
        load, timeline = self._scenario.load, Timeline(self._scenario)
        paired = target.releases_users and not load.rate and self.dialogues_per_session == 1
        for number in range(self._go.index, load.users, self._go.workers):
            # Two coroutines take turns as the one user: one talks while the other is aside.
            turn_lock = asyncio.Lock() if paired else None
            delay_s = max(timeline.joins_at(number) - self._go.start_s, 0)
            for _ in range(1 + paired):
                user = User(self, number, target.channel(), turn_lock)
                self.supervise(user, user.run(delay_s))

    def supervise(self, user: User, work: Any) -> asyncio.Task[Any]:
        self._tasks[user] = task = asyncio.create_task(work)
        return task

    def stop(self) -> None:
        """Turns in flight keep their timeout to finish in."""
        if not self.stopping:
            self.stopping = self.check_before_send = True
            if self.pacer:
                self.pacer.close()
            for user, task in self._tasks.items():
                already_due = self.pacer and not (user.busy or self.capped)  # the pacer ends these
                if not (user.since_ns or already_due) and task is not asyncio.current_task():
                    task.cancel()

    def may_send(self, already_due: bool) -> bool:
        """An arrival that was due before the end is still `already_due` its first turn."""
        if self._turns_left is not None:
            self._turns_left -= 1
            self.capped = self.capped or self._turns_left < 0
            if self.capped:
                self.stop()
        return not self.capped and (already_due or not self.stopping)

    def sweep(self) -> tuple[int, bool]:
        """Time out overdue calls, in place of a timer per turn.

        Returns how many users are active, and whether any is waiting on the target.
        """
        too_old = self.clock.stamp_ns() - self.timeout_ns
        active, waiting, self.done = 0, False, True
        for user, task in self._tasks.items():
            if task.done():
                if not task.cancelled():
                    task.result()  # raises what broke it
                continue
            active, self.done = active + user.busy, False
            if user.since_ns or user.held_back:
                waiting = True
                if 0 < user.since_ns < too_old and not user.overdue:
                    user.overdue = True
                    task.cancel()
        return active, waiting

    def drain(self) -> bool:
        """Move the tallies into the open window, and say whether the target answered at all."""
        self._meter.drain()
        return (
            sum(counters.drain(self._meter, self._bands_ns) for counters in self.workload_counters)
            > 0
        )

    def _prepare(self, conversation: Conversation) -> None:
        account = 0
        if self._accounts:
            account = conversation.user % len(self._accounts)
            conversation.account = self._accounts[account]
        self.invariants.plant(conversation, account)

    def _for_ever(self) -> Iterator[tuple[WorkloadCounters, int]]:
        if len(self.workload_counters) == 1:
            return zip(repeat(self.workload_counters[0]), self.workload_counters[0].numbers)
        return (
            (counters, next(counters.numbers))
            for counters in mixed(self.workload_counters, self._scenario.weights)
        )

    def _once(self) -> Iterator[tuple[WorkloadCounters, int]]:
        return (
            (counters, number) for counters in self.workload_counters for number in counters.numbers
        )
