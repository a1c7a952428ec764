"""A workload as one worker runs it: which conversations are its own, and the latest turns."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import count

import numpy as np

from loadeval.core import measures
from loadeval.core.conversation import DIALOGUES, Conversation
from loadeval.core.errors import OVERDUE, TESTER_LIMIT, UNREACHABLE
from loadeval.core.histogram import Array
from loadeval.core.meter import Meter
from loadeval.core.window import Window
from loadeval.worker.reply_sample import ReplySample
from loadeval.worker.seconds import count_in_second
from loadeval.workloads.base import Workload
from loadeval.workloads.dialogue.workload import DialogueWorkload

# Latency is also kept by turn number. Each of these starts a group that lasts until the next.
TURN_GROUPS = np.array([*range(1, 11), 11, 21, 31, 51, 101, 201, 301, 501, 1001, 2001, 5001])
FAILED = "failed"  # This is the verdict on a conversation that met an error.
_VERDICT_LABELS = {True: "right", False: "wrong", FAILED: FAILED}


class WorkloadCounters:
    """Users append to its lists, which is far cheaper than counting each turn into the window."""

    def __init__(
        self, workload: Workload, prefix: str, numbers: Iterator[int], is_judged: bool
    ) -> None:
        self.workload, self.name = workload, workload.name
        self.script, self.judge = workload.script, workload.judge
        self.ask_judge = workload.ask_judge
        self._reply_sample = None if is_judged else ReplySample(self.name)
        if self._reply_sample:
            self.judge = self._sample_replies
        self.prefix = prefix  # A session id is this, followed by the conversation's number.
        self.numbers = numbers  # These are the numbers that this worker has yet to start.
        self.last_number = 0

        # These hold the answered turns. Times are in nanoseconds.
        self.latencies: list[int] = []
        self.turn_numbers: list[int] = []
        self.text_bytes = 0
        # At a fixed rate, a first turn's latency is its wait for a free user plus its service time.
        self.waited_ns = 0
        self.service_times: list[int] = []
        # Each failed turn has its kind of error, its wait for a user and its time in flight.
        self.failures: list[tuple[str, int, int]] = []
        # Where latency is kept by user, these say who had each answered and each overdue turn.
        self.users: list[int] = []
        self.overdue_users: list[int] = []

        # These hold the conversations that have ended. None is one that could not be judged.
        self.verdicts: list[bool | str | None] = []
        self.cut_off_variants: list[str] = []

    def drain(self, meter: Meter, bands_ns: Array, second: int) -> None:
        """Moves everything into the open window. The turns ended in this second of run time."""
        if self.latencies or self.failures:
            self._count_turns(meter, bands_ns, second)
        self._count_conversations(meter.window, second)
        forgot_before = meter.window.total(measures.FORGOT)
        self.workload.drain(meter.window)
        forgot = int(meter.window.total(measures.FORGOT) - forgot_before)
        count_in_second(meter.window, measures.FORGOT, self.name, second, forgot)
        if self._reply_sample:
            self._reply_sample.drain(meter)
        self._clear()

    def _sample_replies(self, conversation: Conversation) -> bool | None:
        assert self._reply_sample
        self._reply_sample.offer(conversation)
        return self.workload.judge(conversation)

    def _count_turns(self, meter: Meter, bands_ns: Array, second: int) -> None:
        latencies = _as_array(self.latencies)
        if self.latencies:
            self._count_answered_turns(meter, latencies, second)
        if self.failures:
            self._count_failed_turns(meter.window, second)
            # A turn that ran out of time enters the latencies, or the tail would hide the worst.
            overdue = [
                waited_ns + in_flight_ns
                for kind, waited_ns, in_flight_ns in self.failures
                if kind in OVERDUE
            ]
            latencies = np.concatenate([latencies, _as_array(overdue)])
        if len(latencies):
            meter.record("latency", self.name, latencies)
            count_bands(meter.window, latencies, bands_ns)
        if users := self.users + self.overdue_users:
            _count_by_user(meter.window, self.name, _as_array(users), latencies)

    def _count_answered_turns(self, meter: Meter, latencies: Array, second: int) -> None:
        window, name = meter.window, self.name
        total_ns = float(latencies.sum())
        window.count("turns", (name, "ok"), len(latencies))
        window.count("text_bytes", (name,), self.text_bytes)
        window.count("answer_ns", (name,), total_ns)
        window.count("busy_ns", (), total_ns - self.waited_ns)
        window.count("waited_ns", (name,), self.waited_ns)
        logs = int(measures.log_latency(latencies).sum())
        count_in_second(window, measures.ANSWERED, name, second, len(latencies))
        count_in_second(window, measures.LOG_LATENCY, name, second, logs)
        if self.service_times:
            meter.record("service", name, _as_array(self.service_times))
        if name == DIALOGUES:
            _count_by_turn_number(window, _as_array(self.turn_numbers), latencies)

    def _count_failed_turns(self, window: Window, second: int) -> None:
        for kind, times in Counter(kind for kind, _, _ in self.failures).items():
            window.count("turns", (self.name, kind), times)
            if kind != TESTER_LIMIT:
                count_in_second(window, measures.FAILED, self.name, second, times)
            if kind in UNREACHABLE:
                count_in_second(window, measures.UNREACHABLE, self.name, second, times)
            if kind in OVERDUE:
                count_in_second(window, measures.OVERDUE, self.name, second, times)
        total_ns = sum(in_flight_ns for _, _, in_flight_ns in self.failures)
        window.count("busy_ns", (), float(total_ns))

    def _count_conversations(self, window: Window, second: int) -> None:
        started = len(self.verdicts) + len(self.cut_off_variants)
        if self.failures:
            # A dropped arrival is judged as failed, but the target never saw it.
            started -= sum(kind == "dropped" for kind, _, _ in self.failures)
        window.count("started", (), started)
        if self.verdicts:
            window.count("ended", (self.name,), len(self.verdicts))
        if self.verdicts and not self._reply_sample:
            for verdict, times in Counter(self.verdicts).items():
                if verdict is not None:
                    window.count("judged", (self.name, _VERDICT_LABELS[verdict]), times)
                if verdict is False:
                    count_in_second(window, measures.WRONG, self.name, second, times)
        if self.name == DIALOGUES:
            for variant in self.cut_off_variants:
                window.count("dialogues", (variant, "cut_off"))

    def _clear(self) -> None:
        self.text_bytes = self.waited_ns = 0
        self.latencies.clear()
        self.service_times.clear()
        self.turn_numbers.clear()
        self.failures.clear()
        self.users.clear()
        self.overdue_users.clear()
        self.verdicts.clear()
        self.cut_off_variants.clear()


def make_counters(
    workloads: Sequence[Workload],
    nonce: str,
    first: int,
    step: int,
    once: bool,
    unjudged: Collection[str] = (),
) -> list[WorkloadCounters]:
    """A worker holds every `step`th conversation from `first`; with `once`, only for one pass."""
    for workload in workloads:
        if once and isinstance(workload, DialogueWorkload):
            workload.cover_every_user_type()
    return [
        WorkloadCounters(
            workload,
            prefix=f"{nonce}-{place}-",
            numbers=iter(range(first, workload.size, step)) if once else count(first, step),
            is_judged=workload.name not in unjudged,
        )
        for place, workload in enumerate(workloads)
    ]


def _as_array(numbers: list[int]) -> Array:
    """`np.array` would first go through the list to learn its shape, at twice the cost."""
    return np.fromiter(numbers, np.int64, len(numbers))


def count_bands(window: Window, latencies: Array, bands_ns: Array) -> None:
    for band, times in enumerate(measures.band_counts(latencies, bands_ns)):
        window.count("bands", (str(band),), times)


def _count_by_user(window: Window, workload: str, users: Array, latencies: Array) -> None:
    if len(indexes := measures.user_latency_index(users, latencies)):
        window.per_item(measures.USER_LATENCY, workload).add_each(indexes)


def _count_by_turn_number(window: Window, turn_numbers: Array, latencies: Array) -> None:
    groups = np.searchsorted(TURN_GROUPS, turn_numbers, "right") - 1
    turns, totals_ns = np.bincount(groups), np.bincount(groups, latencies)
    for group in np.flatnonzero(turns).tolist():
        first_turn = str(TURN_GROUPS[group])
        window.detail("by_turn", (first_turn, "turns"), int(turns[group]))
        window.detail("by_turn", (first_turn, "ns"), float(totals_ns[group]))
