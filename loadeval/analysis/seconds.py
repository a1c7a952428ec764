"""Reads a run second by second, an hour at a time, and groups its bad seconds into episodes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.history import HOUR_S
from loadeval.core.counts import Array, CountArray
from loadeval.core.window import Window

# Bad seconds this close together are one episode, whatever happened between them.
_JOIN_S = 2
# Seconds with hardly a turn show nothing either way, so an episode may span them. It may not span
# more than this many usual pauses between turns, or a night without load would join two blips.
_MOST_PAUSES, _LEAST_BRIDGE_S = 10, 60
# A worker reports a second once it is over, which may be in the next window.
_LATE_S = 2


@dataclass
class Stretch:
    """The seconds from `start` up to `stop`, with the hour before them at hand."""

    start: int
    stop: int
    earliest: int
    counts: Mapping[tuple[str, str], CountArray]

    def column(self, name: str, workload: str | None = None, start: int | None = None) -> Array:
        """One workload's counts, or all added up. They begin at `start`, if that is given."""
        start = self.start if start is None else start
        total = np.zeros(self.stop - start, np.int64)
        for (its_name, its_workload), counts in self.counts.items():
            if its_name == name and workload in (None, its_workload):
                total += counts.between(start, self.stop)
        return total


def stretches(hours: Iterable[Window]) -> Iterator[Stretch]:
    """Each second of the run is in exactly one of these, bar those of its longer gaps."""
    earlier, start = Window(), 0
    for hour in hours:
        if hour.start_s > earlier.end_s + _LATE_S:  # A gap came between the two.
            yield from _stretch(earlier, Window(), start, ceil(earlier.end_s) + 1)
            earlier, start = Window(), int(hour.start_s)
        stop = max(start, int(hour.end_s) - _LATE_S)
        yield from _stretch(earlier, hour, start, stop)
        # An hour that has only just begun is too short to show what is usual on its own.
        is_whole = hour.end_s - hour.start_s > HOUR_S / 2
        earlier, start = hour if is_whole else _joined(earlier, hour), stop
    yield from _stretch(earlier, Window(), start, ceil(earlier.end_s) + 1)


def _joined(earlier: Window, later: Window) -> Window:
    both = Window(earlier.start_s if earlier.end_s else later.start_s)
    for window in (earlier, later):
        both.merge(Window(end_s=window.end_s, seconds=window.seconds))
    return both


def _stretch(earlier: Window, hour: Window, start: int, stop: int) -> Iterator[Stretch]:
    both = _joined(earlier, hour)
    if both.seconds and start < stop:
        yield Stretch(start, stop, min(int(both.start_s), start), both.seconds)


@dataclass
class Episodes:
    """A row for each episode. `sums` covers all its seconds, and not only the bad ones."""

    first: Array
    last: Array
    sums: dict[str, Array]

    def chained(self, chosen: NDArray[np.bool_], most_turns_between: int) -> "Episodes | None":
        """Joins the chosen ones that lie close together. The column `parts` counts them."""
        if not chosen.any():
            return None
        own = {name: column[chosen] for name, column in self.sums.items()}
        since, until = own["turns_since"], own["turns_since"] + own["turns"]
        firsts = np.append(0, 1 + np.flatnonzero(since[:-1] - until[1:] > most_turns_between))
        lasts = np.append(firsts[1:], len(since)) - 1
        sums = {name: np.add.reduceat(column, firsts) for name, column in own.items()}
        sums["turns"], sums["turns_since"] = until[firsts] - since[lasts], since[lasts]
        sums["parts"] = lasts - firsts + 1
        return Episodes(self.first[chosen][firsts], self.last[chosen][lasts], sums)


class EpisodeFinder:
    """Is fed each stretch's bad seconds. Its columns must include one named `turns`."""

    def __init__(self, most_good_turns: int, turns_per_s: float) -> None:
        """An episode ends once more than `most_good_turns` have come in seconds that were good."""
        self._most_good_turns = most_good_turns
        self._most_bridge_s = max(_LEAST_BRIDGE_S, _MOST_PAUSES / (turns_per_s or 1))
        self._seconds: list[Array] = []
        # These hold each column's running total, and what that was around each bad second.
        self._totals: dict[str, int] = {}
        self._before: dict[str, list[Array]] = {}
        self._after: dict[str, list[Array]] = {}

    def feed(self, start: int, bad: Array, /, **columns: Array) -> None:
        """`bad` holds the places of the bad seconds in the columns, which begin at `start`."""
        self._seconds.append(start + bad)
        for name, column in columns.items():
            running = self._totals.get(name, 0) + np.cumsum(column)
            self._totals[name] = int(running[-1])
            self._before.setdefault(name, []).append(running[bad] - column[bad])
            self._after.setdefault(name, []).append(running[bad])

    def episodes(self) -> Episodes | None:
        if not sum(map(len, self._seconds)):
            return None
        seconds = np.concatenate(self._seconds)
        before = {name: np.concatenate(parts) for name, parts in self._before.items()}
        after = {name: np.concatenate(parts) for name, parts in self._after.items()}
        apart_s, good_turns = np.diff(seconds), before["turns"][1:] - after["turns"][:-1]
        recovered = (good_turns > self._most_good_turns) | (apart_s > self._most_bridge_s)
        breaks = np.flatnonzero(recovered & (apart_s > _JOIN_S))
        firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(seconds) - 1)
        sums = {name: after[name][lasts] - before[name][firsts] for name in after}
        sums["turns_since"] = self._totals["turns"] - after["turns"][lasts]
        return Episodes(seconds[firsts], seconds[lasts], sums)
