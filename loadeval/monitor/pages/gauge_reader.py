"""Turns the successive pages of one life of one process into gauges."""

from collections.abc import Mapping

from loadeval.monitor.pages.page import Page, Readings
from loadeval.monitor.pages.runtimes import HeapReader


class Rates:
    def __init__(self) -> None:
        self._last: dict[str, tuple[float, float]] = {}  # By resource, a time and the count then.

    def gauges(self, readings: Readings, at_s: float) -> dict[str, float]:
        """The levels, and each counter's rate since it was last seen."""
        gauges = dict(readings.levels)
        for resource, count in readings.counters.items():
            before_s, before = self._last.get(resource, (at_s, count))
            # A counter that fell was reset, and gives no rate until the next page.
            if count >= before and at_s > before_s:
                gauges[resource] = (count - before) / (at_s - before_s)
            self._last[resource] = at_s, count
        return gauges


class GaugeReader:
    """`named` is the watch's `gauges`."""

    def __init__(self, named: Mapping[str, str]) -> None:
        self._named = named
        self._rates, self._heap, self._forced_heap = Rates(), HeapReader(), HeapReader()
        self._forced_count = 0
        self._forced_size: float | None = None
        self._last_s: float | None = None

    def read(self, page: Page, at_s: float, forced_s: float | None) -> dict[str, float]:
        """`forced_s` is when the latest forced collection ended, in a watch that has `collect`."""
        heap, rest = self._heap.read(page, at_s), page.read(self._named)
        readings = Readings(heap.levels | rest.levels, heap.counters | rest.counters)
        if forced_s is not None:
            self._read_forced(page, rest.levels.get("heap"), at_s, forced_s)
            for resource in ("heap", "collections"):
                readings.levels.pop(resource, None)
            if self._forced_size:  # As after any collection, it holds until the next.
                readings.levels["heap"] = self._forced_size
            readings.counters["collections"] = self._forced_count
        self._last_s = at_s
        return self._rates.gauges(readings, at_s)

    def _read_forced(self, page: Page, named: float | None, at_s: float, forced_s: float) -> None:
        # A process that is first seen after the command may have started after it too.
        is_first_after = self._last_s is not None and self._last_s < forced_s <= at_s
        if is_first_after and (size := named or self._forced_heap.read_forced(page)):
            self._forced_size = size
            self._forced_count += 1


def shows_anything(page: Page, named: Mapping[str, str]) -> bool:
    return not (page.read(named).is_empty and HeapReader().read(page, 0).is_empty)


def shows_heap(page: Page, named: Mapping[str, str]) -> bool:
    return "heap" in page.read(named).levels or bool(HeapReader().read_forced(page))
