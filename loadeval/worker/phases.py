"""Keeps what a worker measures in each named phase of the profile, in `Window.during`.

A turn belongs to the phase in which it was sent, or the slowest turns of a spike would count
against whatever followed it. Everything else belongs to the phase in which it ended.
"""

from collections import defaultdict
from math import inf

import numpy as np

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import OVERDUE
from loadeval.core.histogram import Histogram
from loadeval.core.window import Window
from loadeval.scenario.timeline import Timeline
from loadeval.worker.context import UserContext
from loadeval.worker.counters import count_bands
from loadeval.worker.window_closer import count_own_cpu

# A worker's share of a core is taken over this long at least, since a moment proves nothing.
_SHORTEST_FOR_CPU_S = 0.5
_BY_SENDING = ("turns", "bands", "latency")


class PhaseCounter:
    def __init__(self, context: UserContext, timeline: Timeline, end_s: float) -> None:
        self._context, self._timeline = context, timeline
        self._from_s, self._end_s = context.go.start_s, end_s
        self._cpu_s = context.clock.cpu_s()
        spans = timeline.named_spans(self._from_s, end_s)
        self._edges_s = (at_s for span in spans for at_s in (span.start_s, span.end_s))
        self.next_edge_s = self._from_s
        self._pass_edges(self._from_s)
        # This holds the parts of the open window that earlier edges have cut off.
        self.earlier = Window(self._from_s)
        self._answered: list[tuple[str, int, int]] = []
        self._other_on_reply, context.on_reply = context.on_reply, self._on_reply

    def count_turns(self, now_s: float) -> None:
        """Call it at each tick, before the workloads' lists are drained."""
        context = self._context
        now_ns = context.clock.stamp_ns()
        latencies: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        turns = [(name, "ok", ended_ns, took_ns) for name, ended_ns, took_ns in self._answered]
        for counters in context.workload_counters:
            turns += [(counters.name, kind, now_ns, a + b) for kind, a, b in counters.failures]
        self._answered.clear()
        current = self._timeline.name_at(self._from_s)
        for workload, outcome, ended_ns, took_ns in turns:
            sent_s = now_s - (now_ns - ended_ns + took_ns) / 1e9
            is_current = self._from_s <= sent_s < min(self.next_edge_s, self._end_s)
            name = (
                current if is_current else self._timeline.name_at(min(sent_s, self._end_s - 1e-3))
            )
            if name:
                latencies[name, workload, outcome].append(took_ns)
        for (name, workload, outcome), nanos in latencies.items():
            during = self._during(name)
            during.count("turns", (workload, outcome), len(nanos))
            if outcome == "ok" or outcome in OVERDUE:
                timed = np.array(nanos, np.int64)
                during.histograms.setdefault(("latency", workload), Histogram()).record(timed)
                count_bands(during, timed, context.bands_ns)

    def cut(self, at_s: float) -> None:
        """Gives what the meter holds to the phase that has been under way until this time."""
        meter, length_s = self._context.meter, max(at_s - self._from_s, 0)
        part, meter.window = meter.window, Window(meter.window.start_s)
        self.earlier.merge(part)
        before_s, self._cpu_s = self._cpu_s, self._context.clock.cpu_s()
        if name := self._timeline.name_at(self._from_s + length_s / 2):
            own = Window(self._from_s, at_s, length_s)
            own.counters = {k: v for k, v in part.counters.items() if k not in _BY_SENDING}
            own.histograms = {k: v for k, v in part.histograms.items() if k[0] not in _BY_SENDING}
            count_own_cpu(own, self._cpu_s - before_s, max(length_s, _SHORTEST_FOR_CPU_S))
            self._during(name).extend(own)
        self._from_s = at_s
        self._pass_edges(at_s)

    def before_close(self, end_s: float) -> None:
        """Puts the whole window back into the meter."""
        self.cut(end_s)
        self._context.meter.window, self.earlier = self.earlier, Window(end_s)

    def _during(self, name: str) -> Window:
        return self.earlier.during.setdefault(name, Window())

    def _pass_edges(self, at_s: float) -> None:
        while self.next_edge_s <= at_s:
            self.next_edge_s = next(self._edges_s, inf)

    def _on_reply(self, conversation: Conversation, reply: Reply) -> None:
        if not reply.error:  # Failed turns are taken from the workloads' own lists.
            self._answered.append((conversation.workload, reply.ended_ns, reply.latency_ns))
        if self._other_on_reply:
            self._other_on_reply(conversation, reply)
