"""Turns requests into the windows that workers would have reported for them. It does no I/O.

    requests = Requests.of(start_ns, elapsed_ns, workload, outcome, right, user, active_users)
    for window in windows_of([requests.by_start()], scenario, manifest):
        recorder.add(window)

Each workload is one of the scenario's suites, and each request is a conversation of one turn.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import ceil

import numpy as np

from loadeval.analysis.history import HOUR_S, era_of
from loadeval.core import measures
from loadeval.core.counts import Array, CountArray
from loadeval.core.errors import OVERDUE
from loadeval.core.histogram import Histogram
from loadeval.core.manifest import Manifest
from loadeval.core.progress import Period
from loadeval.core.window import Window
from loadeval.logs.requests import (
    CUT_OFF,
    MILLISECOND_NS,
    OK,
    OUTCOMES,
    SECOND_NS,
    UNKNOWN,
    Requests,
)
from loadeval.logs.seconds import turns_by_second, users_by_second, waits_by_second
from loadeval.scenario.root import Scenario

_VERDICTS = ("wrong", "right", "failed")


def windows_of(
    batches: Iterable[Requests],
    scenario: Scenario,
    manifest: Manifest,
    gaps: Sequence[Period] = (),
) -> Iterator[Window]:
    """The windows up to `manifest.planned_s`, whose `window_s` must be whole seconds.

    The requests must come in the order of their starts, which count from the start of the run, and
    must end within it. Gaps begin and end on whole seconds, and no request touches one.
    """
    builder = _Builder(scenario, manifest, gaps)
    for batch in batches:
        yield from builder.add(batch)
    yield from builder.count_until(ceil(manifest.planned_s))


class _Builder:
    """Counts a second once every request that touches it has come. It holds only the others."""

    def __init__(self, scenario: Scenario, manifest: Manifest, gaps: Sequence[Period]) -> None:
        self._manifest, self._workloads = manifest, list(scenario.weights)
        self._bands_ns = np.array(scenario.bands_ms) * MILLISECOND_NS
        self._spans = _window_spans(manifest, gaps)
        self._window = next(self._spans, None)
        self._pending = Requests.joined([])
        self._counted_to = 0  # This is the first second that has not been counted.
        self._active_users = 0.0
        # The record merges an era's items each time that it is given any, which is slow. So they
        # are gathered here, and go with the era's last window.
        self._era = Window()

    def add(self, batch: Requests) -> Iterator[Window]:
        if len(batch):
            self._pending = Requests.joined([self._pending, batch])
            last_second = ceil(self._manifest.planned_s) - 1
            yield from self.count_until(min(int(batch.start_ns[-1]) // SECOND_NS, last_second))

    def count_until(self, stop: int) -> Iterator[Window]:
        while self._window and (start := max(self._counted_to, int(self._window.start_s))) < stop:
            # An hour at a time keeps the arrays of seconds small, however sparse the requests.
            self._counted_to = min(stop, (start // HOUR_S + 1) * HOUR_S)
            yield from self._count(start, self._counted_to)

    def _count(self, start: int, stop: int) -> Iterator[Window]:
        in_flight, ended = self._take(stop)
        user_ms = users_by_second(ended, start, stop, self._active_users)
        self._active_users = user_ms[-1] / 1000
        seconds = [
            (measures.USER_MS, "", user_ms),
            *turns_by_second(ended, self._workloads, start, stop),
            *waits_by_second(in_flight, self._workloads, start, stop),
        ]
        turns = ended[~ended.has_outcome(CUT_OFF)]
        turn_seconds = turns.end_ns // SECOND_NS
        while (window := self._window) and window.start_s < stop:
            first, last = max(int(window.start_s), start), min(ceil(window.end_s), stop)
            own = slice(first - start, last - start)
            for name, workload, counts in seconds:
                if counts[own].any():
                    window.per_second(name, workload).merge(CountArray(first, counts[own]))
            # The run's last second is only a part of one.
            lengths_s = np.minimum(window.end_s - np.arange(first, last), 1)
            window.count("user_s", (), float(user_ms[own] @ lengths_s) / 1000)
            rows = slice(*np.searchsorted(turn_seconds, [first, last]))
            self._count_turns(window, turns[rows])
            if window.end_s > stop:
                return
            yield self._close(window)

    def _take(self, stop: int) -> tuple[Requests, Requests]:
        """The pending requests that began before this second, and those of them that ended."""
        pending, stop_ns = self._pending, stop * SECOND_NS
        begun = pending[: np.searchsorted(pending.start_ns, stop_ns)]
        if stop >= self._manifest.planned_s:
            # A request that ends at the run's very last instant belongs to its last second.
            begun = Requests.joined([pending])
            begun.start_ns -= np.maximum(begun.end_ns - (stop_ns - 1), 0)
        ends_ns = begun.end_ns
        ended = np.flatnonzero(ends_ns < stop_ns)
        self._pending = Requests.joined([begun[ends_ns >= stop_ns], pending[len(begun) :]])
        return begun, begun[ended[np.argsort(ends_ns[ended], kind="stable")]]

    def _close(self, window: Window) -> Window:
        self._window = following = next(self._spans, None)
        era = era_of(window.start_s, self._manifest)
        if not following or era_of(following.start_s, self._manifest) != era:
            window.items, self._era = self._era.items, Window()
        return window

    def _count_turns(self, window: Window, turns: Requests) -> None:
        if not len(turns):
            return
        window.count("started", (), len(turns))
        window.count("busy_ns", (), float(turns.elapsed_ns.sum(dtype=float)))
        for (workload, outcome), count in _tally(turns.workload, turns.outcome, len(OUTCOMES)):
            window.count("turns", (self._workloads[workload], OUTCOMES[outcome]), count)
        self._count_verdicts(window, turns)
        # A turn that ran out of time enters the latencies, or the tail would hide the worst.
        timed = np.flatnonzero(turns.has_outcome("ok", *OVERDUE))
        turns = turns[timed[np.argsort(turns.workload[timed], kind="stable")]]
        for band, count in enumerate(measures.band_counts(turns.elapsed_ns, self._bands_ns)):
            window.count("bands", (str(band),), count)
        edges = np.searchsorted(turns.workload, np.arange(len(self._workloads) + 1)).tolist()
        for name, (low, high) in zip(self._workloads, pairwise(edges), strict=True):
            if low < high:
                self._count_latencies(window, name, turns[low:high])

    def _count_verdicts(self, window: Window, turns: Requests) -> None:
        """A request with no `right` was not sampled, and stays out even if it failed."""
        known = turns.right != UNKNOWN
        verdicts = np.where(turns.outcome == OK, turns.right, _VERDICTS.index("failed"))
        tally = _tally(turns.workload[known], verdicts[known], len(_VERDICTS))
        for (workload, verdict), count in tally:
            window.count("judged", (self._workloads[workload], _VERDICTS[verdict]), count)
            window.count("cases", (self._workloads[workload], "valid", _VERDICTS[verdict]), count)

    def _count_latencies(self, window: Window, workload: str, turns: Requests) -> None:
        nanos = turns.elapsed_ns
        window.histograms.setdefault(("latency", workload), Histogram()).record(nanos)
        window.count("answer_ns", (workload,), float(nanos[turns.outcome == OK].sum(dtype=float)))
        if (known := turns.user != UNKNOWN).any():
            indexes = measures.user_latency_index(turns.user[known], nanos[known])
            self._era.per_item(measures.USER_LATENCY, workload).add_each(indexes)


def _window_spans(manifest: Manifest, gaps: Sequence[Period]) -> Iterator[Window]:
    """Empty windows. They lie on multiples of their length, and are cut short by gaps."""
    starts_s = [0.0, *(gap.end_s for gap in gaps)]
    ends_s = [*(gap.start_s for gap in gaps), manifest.planned_s]
    for start_s, last_s in zip(starts_s, ends_s, strict=True):
        while start_s < last_s:
            end_s = min((start_s // manifest.window_s + 1) * manifest.window_s, last_s)
            yield Window(float(start_s), float(end_s), float(end_s - start_s))
            start_s = end_s


def _tally(firsts: Array, seconds: Array, width: int) -> Iterator[tuple[tuple[int, int], int]]:
    """How often each pair occurs. The second of a pair is below `width`."""
    counts = np.bincount(firsts * width + seconds)
    for pair in np.flatnonzero(counts).tolist():
        yield divmod(pair, width), int(counts[pair])
