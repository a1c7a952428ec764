"""Times for which a user was kept waiting by the target, and the arithmetic on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadeval.core.measures import WAIT_AGES_S

Times = NDArray[np.float64]

# A shorter wait for a reply reaches no age that is counted, so users do not note it.
SHORTEST_WAIT_NS = WAIT_AGES_S[0] * 1_000_000_000
# This stands in place of a workload for a user who is backing off, or obeying Retry-After.
PARKED = ""


class Wait(NamedTuple):
    workload: str
    start_ns: int
    end_ns: int  # For a wait that is still going on, this is the present.


def time_within(starts: Times, ends: Times, low: float, high: float) -> float:
    """The time that these waits spent between `low` and `high`, added up."""
    return float(np.maximum(np.minimum(ends, high) - np.maximum(starts, low), 0).sum())


def most_at_once(starts: Times, ends: Times, low: float, high: float) -> int:
    """The most of these waits that were going on at one moment between `low` and `high`."""
    starts, ends = np.maximum(starts, low), np.minimum(ends, high)
    inside = starts < ends
    starts, ends = np.sort(starts[inside]), np.sort(ends[inside])
    # The number only rises when a wait starts, so the peak is at one of those moments.
    going_on = np.arange(1, len(starts) + 1) - np.searchsorted(ends, starts, "right")
    return int(going_on.max(initial=0))


class Silences:
    """The times when the worker itself was held up. They age no wait, as the target had no part."""

    def __init__(self) -> None:
        self._spans: list[tuple[float, float]] = []

    def add(self, start_s: float, end_s: float) -> None:
        self._spans.append((start_s, end_s))

    def forget_before(self, at_s: float) -> None:
        self._spans = [span for span in self._spans if span[1] >= at_s]

    def taken_out_of(self, times_s: Times) -> Times:
        """These times, as read on a clock that stands still during each silence."""
        if not self._spans:
            return times_s
        spans = np.array(self._spans)
        lengths = spans[:, 1] - spans[:, 0]
        so_far = np.cumsum(lengths)
        silent_at_edges = np.column_stack([so_far - lengths, so_far])
        return np.asarray(times_s - np.interp(times_s, spans.ravel(), silent_at_edges.ravel()))
