"""The ways in which the analysis reads a run's windows, whether from its record or from memory.

None of them needs the whole run in memory, nor more than a few hundred windows of a week.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Protocol

from loadeval.core.manifest import Manifest
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window

Skip = Callable[[Window], bool]
HOUR_S = 3600
# Details and items are kept for this many eras. In a week, each is half a day.
ERAS = 14
# A run is compared with itself in the longest blocks of which it has at least this many.
LEAST_BLOCKS = 48


class History(Protocol):
    def hours(self) -> Iterable[Window]:
        """The run in order, about an hour at a time, with its seconds."""

    def blocks(self, skip: Skip) -> list[Window]:
        """The run in order, in equal blocks, less the shortest windows that `skip` is true of."""

    def eras(self) -> list[Window]:
        """The details, the items and the count of turns of each era, in order."""

    def cut_at(self, edges_s: Sequence[float]) -> list[Window]:
        """The totals before, between and after these times."""

    def finest(self, start_s: float, end_s: float) -> Iterable[Window]:
        """The windows that reach into this span, as they came."""

    def moments(self, start_s: float, end_s: float) -> list[Transcript]:
        """The transcripts that were kept for this span, and perhaps a few from beside it."""


def era_of(start_s: float, manifest: Manifest) -> int:
    """An eval has no planned length, and so only one era."""
    era_s = max(manifest.planned_s / ERAS, manifest.window_s)
    return int(start_s / era_s + 1e-9) if manifest.planned_s else 0


def total_of(windows: Iterable[Window]) -> Window:
    total = Window()
    for window in windows:
        total.extend(window)
    return total


def totals_between(edges_s: Sequence[float], windows: Iterable[Window]) -> list[Window]:
    """A window counts where it starts."""
    totals = [Window() for _ in range(len(edges_s) + 1)]
    for window in windows:
        totals[bisect_right(edges_s, window.start_s + 1e-6)].extend(window)
    return totals


def rolled_up(windows: Iterable[Window]) -> Window:
    whole = Window()
    for window in windows:
        whole.roll_up(window)
    return whole


class WindowList:
    """A history in memory, whose windows are its blocks."""

    def __init__(self, windows: Sequence[Window], manifest: Manifest) -> None:
        self._windows, self._manifest = windows, manifest

    def hours(self) -> Iterator[Window]:
        for _, windows in groupby(self._windows, lambda window: window.start_s // HOUR_S):
            yield rolled_up(windows)

    def blocks(self, skip: Skip) -> list[Window]:
        return [window for window in self._windows if not skip(window)]

    def eras(self) -> list[Window]:
        eras = groupby(self._windows, lambda window: era_of(window.start_s, self._manifest))
        return [total_of(windows) for _, windows in eras]

    def cut_at(self, edges_s: Sequence[float]) -> list[Window]:
        return totals_between(edges_s, self._windows)

    def finest(self, start_s: float, end_s: float) -> list[Window]:
        return [one for one in self._windows if one.end_s > start_s and one.start_s < end_s]

    def moments(self, start_s: float, end_s: float) -> list[Transcript]:
        return []
