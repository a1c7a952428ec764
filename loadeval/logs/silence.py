"""Finds the gaps in a log: times when the tool was sending nothing and waiting for nothing.

Such a time shows nothing about the target, so it must not count as time under load. It is no hang,
since nobody was waiting. Nor is it a gap if the test pauses like that by habit, as in slow pacing.
"""

import numpy as np

from loadeval.analysis.history import HOUR_S
from loadeval.core.counts import Array
from loadeval.core.progress import Period
from loadeval.logs.requests import SECOND_NS, Requests

# A shorter silence may be think time. A longer one is a gap even if it comes every night.
_SHORTEST_GAP_S, _LONGEST_HABIT_S = 10, HOUR_S // 2
# A silence is a habit if this many others of at least this share of its length lie within this many
# of its lengths. The longest pause that chance gives light traffic in a week has dozens of them.
_LEAST_OTHERS, _LEAST_SHARE, _REACH = 3, 0.2, 20
# A request shows that the tool was alive for only so long. Users who were all stuck for this long
# have failed the run already, and one request that never ends must not stand for days of load.
_LONGEST_PROOF_S = 600


class Silences:
    """Times count from the start of the run. It keeps a byte for each second."""

    def __init__(self) -> None:
        self._busy = np.zeros(0, bool)

    def add(self, requests: Requests) -> None:
        """The requests must be in the order of their starts."""
        if not len(requests):
            return
        firsts, lasts = requests.start_ns // SECOND_NS, requests.end_ns // SECOND_NS
        self._reach(int(lasts.max()) + 1)
        self._busy[lasts] = True
        first, stops = int(firsts[0]), np.minimum(lasts, firsts + _LONGEST_PROOF_S) + 1
        # Each second gets the furthest stop of the requests that have begun by then.
        reached = np.zeros(int(stops.max()) - first, np.int32)
        np.maximum.at(reached, firsts - first, stops.astype(np.int32))
        seconds = np.arange(first, first + len(reached), dtype=np.int32)
        self._busy[first : first + len(reached)] |= np.maximum.accumulate(reached) > seconds

    def gaps(self, last_active_s: int) -> list[Period]:
        """If the tool's users ran on until `last_active_s`, the last gap may end the run."""
        if last_active_s < len(self._busy) + HOUR_S:  # A later time than that is a stray.
            self._reach(last_active_s)
        edges = np.flatnonzero(np.diff(~self._busy, prepend=False, append=False))
        starts, stops = edges[::2], edges[1::2]
        long = np.flatnonzero(stops - starts >= _SHORTEST_GAP_S).tolist()
        return [
            Period(float(starts[at]), float(stops[at]))
            for at in long
            if not _is_habit(starts, stops, at)
        ]

    def _reach(self, seconds: int) -> None:
        if seconds > len(self._busy):
            self._busy = np.append(self._busy, np.zeros(seconds - len(self._busy), bool))


def _is_habit(starts: Array, stops: Array, at: int) -> bool:
    length = stops[at] - starts[at]
    reach = _REACH * length
    near = slice(*np.searchsorted(starts, [starts[at] - reach, stops[at] + reach]))
    others = np.sum(stops[near] - starts[near] >= _LEAST_SHARE * length) - 1
    return bool(length <= _LONGEST_HABIT_S and others >= _LEAST_OTHERS)
