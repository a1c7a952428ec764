"""A workload as one worker runs it: its numbers, and its turns since the last drain."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, cycle

import numpy as np

from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import OVERDUE, UNANSWERED
from loadeval.core.histogram import Array
from loadeval.core.meter import Meter
from loadeval.workloads.base import Workload

# Latency by turn number is kept for each of these and the turns up to the next.
TURN_GROUPS = np.array([*range(1, 11), 11, 21, 31, 51, 101, 201, 301, 501, 1001, 2001, 5001])
_MIX = 1000


class WorkloadCounters:
    """Users append to its lists, which is far cheaper than counting each turn."""

    def __init__(self, workload: Workload, prefix: str, numbers: Iterator[int]) -> None:
        self.workload, self.name = workload, workload.name
        self.script, self.judge = workload.script, workload.judge
        self.prefix = prefix  # of its session ids
        self.numbers = numbers
        self.latest = 0  # the last number dealt
        self.latencies: list[int] = []
        self.turn_numbers: list[int] = []
        self.text_bytes = 0
        self.waited_ns = 0  # the part of `latencies` spent waiting for a free user
        self.services: list[int] = []  # those turns without their wait
        self.failures: list[tuple[str, int, int]] = []  # kind, time waited, time in flight
        self.verdicts: list[bool | str | None] = []
        self.cut_off: list[str] = []  # by variant

    def drain(self, meter: Meter, bands_ns: Array) -> bool:
        """Move everything into the open window, and say whether the target answered at all."""
        window, name = meter.window, self.name
        answered = bool(self.latencies) or any(f[0] not in UNANSWERED for f in self.failures)
        nanos = np.array(self.latencies, np.int64)
        if self.latencies:
            total = float(nanos.sum())
            window.count("turns", (name, "ok"), len(nanos))
            window.count("text_bytes", (name,), self.text_bytes)
            window.count("answer_ns", (name,), total)
            window.count("busy_ns", (), total - self.waited_ns)
            window.count("waited_ns", (name,), self.waited_ns)
            if self.services:
                meter.record("service", name, np.array(self.services, np.int64))
            if name == DIALOGUES:
                self._by_turn_number(meter, nanos)
        if self.failures:
            for kind, times in Counter(kind for kind, _, _ in self.failures).items():
                window.count("turns", (name, kind), times)
            window.count("busy_ns", (), float(sum(flew for _, _, flew in self.failures)))
            overdue = [waited + flew for kind, waited, flew in self.failures if kind in OVERDUE]
            nanos = np.concatenate([nanos, np.array(overdue, np.int64)])
        if len(nanos):
            meter.record("latency", name, nanos)
            # A value on the first bound is not under it, and one on a later bound is not above it.
            bands = np.maximum(np.searchsorted(bands_ns, nanos), nanos >= bands_ns[0])
            for band, times in enumerate(np.bincount(bands).tolist()):
                window.count("bands", (str(band),), times)
        dropped = sum(kind == "dropped" for kind, _, _ in self.failures)
        window.count("started", (), len(self.verdicts) + len(self.cut_off) - dropped)
        for verdict, times in Counter(self.verdicts).items():
            if verdict is not None:
                label = verdict if isinstance(verdict, str) else "right" if verdict else "wrong"
                window.count("judged", (name, label), times)
        for variant in self.cut_off if name == DIALOGUES else ():
            window.count("dialogues", (variant, "cut_off"))
        self.workload.drain(window)
        self.text_bytes = self.waited_ns = 0
        self.latencies.clear()
        self.services.clear()
        self.turn_numbers.clear()
        self.failures.clear()
        self.verdicts.clear()
        self.cut_off.clear()
        return answered

    def _by_turn_number(self, meter: Meter, nanos: Array) -> None:
        groups = np.searchsorted(TURN_GROUPS, np.array(self.turn_numbers, np.int64), "right") - 1
        counts, sums = np.bincount(groups), np.bincount(groups, nanos)
        for group in np.flatnonzero(counts).tolist():
            first = str(TURN_GROUPS[group])
            meter.window.detail("by_turn", (first, "turns"), int(counts[group]))
            meter.window.detail("by_turn", (first, "ns"), float(sums[group]))


def make_counters(
    workloads: Sequence[Workload], nonce: str, first: int, step: int, once: bool
) -> list[WorkloadCounters]:
    return [
        WorkloadCounters(
            workload,
            f"{nonce}-{place}-",
            iter(range(first, workload.size, step)) if once else count(first, step),
        )
        for place, workload in enumerate(workloads)
    ]


def mixed(
    workload_counters: Sequence[WorkloadCounters], weights: Mapping[str, float]
) -> Iterator[WorkloadCounters]:
    """The lanes for ever, evenly interleaved in proportion to their weights."""
    total = sum(weights.values())
    places = []
    for counters in workload_counters:
        turns = (
            max(1, round(_MIX * weights[counters.name] / total)) if weights[counters.name] else 0
        )
        places += [((turn + 0.5) / turns, counters) for turn in range(turns)]
    return cycle([counters for _, counters in sorted(places, key=lambda place: place[0])])
