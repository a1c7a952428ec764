"""What all the users of one worker share: what to say, how fast, and whether to go on."""

import os
from collections.abc import Callable, Sequence

import numpy as np

from loadeval.core.clock import NEVER, Clock
from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.scenario.base import Span
from loadeval.scenario.root import Scenario
from loadeval.worker.arrivals import Arrivals
from loadeval.worker.counters import make_counters
from loadeval.worker.invariants import Invariants
from loadeval.worker.judging import BackgroundJudging
from loadeval.worker.order import conversations_in_order
from loadeval.worker.pacer import Pacer
from loadeval.worker.protocol import Breached, Go
from loadeval.worker.results import ResultLines
from loadeval.worker.think_timer import ThinkTimer
from loadeval.worker.transcripts import TranscriptSampler
from loadeval.worker.waits import SHORTEST_WAIT_NS, Wait
from loadeval.workloads.base import Workload

# Session ids start with this many random bytes, so that no two workers or runs use the same id.
_NONCE_BYTES = 6


class UserContext:
    """Users read these attributes on every turn, so most are plain values and not methods."""

    def __init__(
        self,
        scenario: Scenario,
        workloads: Sequence[Workload],
        accounts: Sequence[dict[str, str]],
        meter: Meter,
        go: Go,
        on_breach: Callable[[Breached], None],
        clock: Clock,
    ) -> None:
        self.scenario, self.meter, self.go, self.clock = scenario, meter, go, clock
        self._accounts = accounts
        nonce = os.urandom(_NONCE_BYTES).hex()
        once = go.duration_s is None

        # These decide what is said.
        first_number = go.first_number + go.index
        self.workload_counters = make_counters(
            workloads, nonce, first_number, go.workers, once, scenario.unjudged
        )
        self.conversations = conversations_in_order(self.workload_counters, scenario.weights, once)
        self.dialogues_per_session = (
            scenario.dialogues.dialogues_per_session if scenario.dialogues else 1
        )

        # These decide when it is said.
        self.think: Span | None = scenario.load.think if scenario.load.think.high else None
        self.pause = ThinkTimer(clock).pause
        self.pacer = _make_pacer(scenario, go, clock) if scenario.load.rate else None
        self.timeout_ns = int(scenario.target.timeout * 1e9)
        # A turn that takes longer than this is either late or a wait to be noted.
        self.long_turn_ns = min(self.timeout_ns, SHORTEST_WAIT_NS)

        # These keep what came of it.
        users = len(range(go.index, scenario.load.peak_users, go.workers))
        self.judging = BackgroundJudging(workloads, users, once, meter, clock)
        self.ended_waits: list[Wait] = []
        self.transcripts = TranscriptSampler(
            meter, workloads, [name for name in scenario.unjudged if once or scenario.weights[name]]
        )
        self.invariants = Invariants(scenario, meter, self.transcripts, nonce, on_breach)
        # A gate on latency must also hold with each user weighted equally.
        self.keeps_latency_by_user = any("latency" in gate.path for gate in scenario.gates)
        self.results = ResultLines() if once else None
        self.bands_ns = np.array([round(ms * 1e6) for ms in scenario.bands_ms], np.int64)

        # These tell the users to end.
        self.stopping = False  # Turns in flight may finish, but no other starts.
        self.capped = False  # The cap on turns or tokens has been reached.
        self.aborted = False  # Even turns in flight are given up, and are not counted.
        self.on_cap: Callable[[], None] = self.stop
        self._turns_left = go.turns_left

        # While these are off, a plain scenario saves a call on every turn.
        self.check_before_send = go.turns_left is not None
        self.on_reply: Callable[[Conversation, Reply], None] | None = None
        self.on_new_session: Callable[[Conversation], None] | None = None
        if scenario.invariants:
            self.on_reply = self.invariants.check
        if accounts or scenario.uses_marker:
            self.on_new_session = self._give_account_and_marker

    def stop(self) -> None:
        self.stopping = self.check_before_send = True
        self.judging.stop()
        if self.pacer:
            self.pacer.close()

    def abort(self) -> None:
        """Without this, users would carry on when their task group cancels them."""
        self.aborted = True
        self.stop()

    def may_send(self, already_due: bool) -> bool:
        """Counts a turn against the cap, and says whether it may be sent.

        An arrival that was due before the end is `already_due`, and still gets its first turn.
        Otherwise a target that had fallen behind would be spared its backlog.
        """
        if self._turns_left is not None:
            self._turns_left -= 1
            self.capped = self.capped or self._turns_left < 0
            if self.capped:
                self.on_cap()
        if self.capped or self.aborted:
            return False
        return already_due or not self.stopping

    def drain(self, second: int = 0) -> None:
        """Moves the tallies into the open window. Their turns ended in this second of run time."""
        self.meter.drain()
        for counters in self.workload_counters:
            counters.drain(self.meter, self.bands_ns, second)

    def _give_account_and_marker(self, conversation: Conversation) -> None:
        account = 0
        if self._accounts:
            account = conversation.user % len(self._accounts)
            conversation.account = self._accounts[account]
        self.invariants.plant(conversation, account)


def _make_pacer(scenario: Scenario, go: Go, clock: Clock) -> Pacer:
    start_ns = clock.stamp_ns()
    end_ns = NEVER if go.duration_s is None else start_ns + int(go.duration_s * 1e9)
    return Pacer(Arrivals(scenario, go, start_ns), end_ns, clock)
