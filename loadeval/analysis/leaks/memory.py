"""One account of a process's memory, from the several gauges that show it.

Resident memory moves with the collector and with the pages of files. The heap after a collection
does neither, but leaves out whatever the runtime does not manage.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import structs

from loadeval.analysis.leaks.trend import Doubt, Trend, TrendVerdict
from loadeval.analysis.series import Column
from loadeval.messages.phrase import phrase

# A line through the heap after fewer collections would have no noise to be judged by.
LEAST_COLLECTIONS = 3
# A runtime touches the heap that it has reserved during its first few collections. Only resident
# growth that outlasts this many is outside the heap.
COLLECTIONS_TO_TOUCH_HEAP = 5
ROOM_IN_HEAPS = 3  # A collector may keep this many times the live heap as room for garbage.
# A collection that frees this share of the heap's rise shows that the readings hold garbage.
FREED_SHARE = 0.15


class HeapFacts(NamedTuple):
    """What one owner's gauges show of its heap, beside the heap's own trend."""

    # This counts the collections from a time on. It gives None where none is shown.
    collections_since: Callable[[float], float | None]
    rise_since: Callable[[float], float]  # What collections leave has risen by so many bytes.
    unseen: float  # This is the size of a heap that the process has but does not show, or zero.


def memory_judged(trends: Mapping[str, Trend]) -> str:
    """The gauge that speaks for resident memory. Unlike `rss`, `memory` holds no file's pages."""
    has_memory = "memory" in trends and trends["memory"].doubt is not Doubt.ALWAYS_ZERO
    return "memory" if has_memory or "rss" not in trends else "rss"


def reconcile(trends: dict[str, Trend], facts: HeapFacts) -> None:
    """Changes the verdicts on one owner's memory, where one gauge speaks for another."""
    name = memory_judged(trends)
    if name not in trends:
        return
    memory = _by_heap(trends[name], trends.get("heap"), facts)
    if memory.verdict is TrendVerdict.GROWING and memory.rise < facts.unseen:
        # A healthy JVM fills its heap with garbage for hours, which from outside looks the same.
        reason = phrase("leak.unseen_heap", reason=memory.reason, size=facts.unseen)
        memory = memory.in_doubt(Doubt.FEW_COLLECTIONS, reason)
    trends[name] = memory
    # The pages of files come and go, so `rss` must not contradict the gauge that is judged.
    rss, reason = trends.get("rss", memory), phrase("leak.as_memory", reason=memory.reason)
    if rss.verdict is TrendVerdict.STABLE and memory.verdict is not TrendVerdict.STABLE:
        trends["rss"] = rss.in_doubt(memory.doubt or Doubt.RISING, reason)
    elif memory.held and not rss.held:
        figures = rss.in_doubt(Doubt.SETTLED, reason)
        trends["rss"] = structs.replace(figures, verdict=memory.verdict, doubt=memory.doubt)


def allowing_for_garbage(heap: Trend, times: Column, readings: Column) -> Trend:
    """Doubts a heap that grew, if a few of its collections freed much of the growth.

    A JVM's young collections leave garbage in the old generation. Only the rare ones that clear it
    show what is live, and one or two of those cannot tell a leak from a cache that has filled.
    """
    if heap.verdict is not TrendVerdict.GROWING or not heap.line:
        return heap
    readings = readings[(times >= heap.line[0][0]) & (times <= heap.line[1][0])]
    # One high reading is no rise, so the fall that follows it frees nothing.
    highs = np.maximum.accumulate(np.minimum(readings[:-1], readings[1:]))
    freed = highs - readings[1:]
    falls = np.count_nonzero(np.diff(1 * (freed > FREED_SHARE * heap.rise), prepend=0) > 0)
    if not 0 < falls < LEAST_COLLECTIONS:
        return heap
    reason = phrase("leak.freed_garbage", rise=heap.rise, freed=float(freed.max()))
    return heap.in_doubt(Doubt.RISING, reason)


def _by_heap(memory: Trend, heap: Trend | None, facts: HeapFacts) -> Trend:
    count = facts.collections_since(0)
    has_heap_trend = heap is not None and heap.doubt is not Doubt.FEW_COLLECTIONS
    if count is not None and count < LEAST_COLLECTIONS and not has_heap_trend:
        return _uncollected(memory, count)
    if heap is None:
        return memory
    if memory.verdict is TrendVerdict.STABLE and (
        heap.is_rising or heap.doubt is Doubt.MAY_BE_RISING
    ):
        return memory.in_doubt(Doubt.MAY_BE_RISING, phrase("leak.heap_rises", reason=heap.reason))
    if heap.verdict is not TrendVerdict.STABLE:
        # A runtime goes on reserving room for some collections after its heap has grown.
        room = ROOM_IN_HEAPS * (heap.level or 0)
        follows_heap = heap.verdict is TrendVerdict.INCONCLUSIVE and memory.rise < room
        if memory.verdict is TrendVerdict.GROWING and follows_heap:
            reason = phrase("leak.follows_heap", reason=memory.reason, heap=heap.reason)
            return memory.in_doubt(Doubt.RISING, reason)
        return memory
    if memory.doubt in (Doubt.NOISY, Doubt.MAY_BE_RISING, Doubt.CREEPING):
        return memory.in_doubt(Doubt.SETTLED, phrase("leak.settled", reason=memory.reason))
    if memory.verdict is TrendVerdict.GROWING:
        count = facts.collections_since(memory.onset_s or 0)
        if count is not None and count < COLLECTIONS_TO_TOUCH_HEAP:
            return _uncollected(memory, count)
        # A heap that is level by the end may have climbed first, as when a cache fills.
        if ROOM_IN_HEAPS * (rise := facts.rise_since(memory.onset_s or 0)) > memory.rise:
            reason = phrase("leak.heap_climbed", reason=memory.reason, rise=rise)
            return memory.in_doubt(Doubt.RISING, reason)
        return structs.replace(memory, reason=phrase("leak.native", reason=memory.reason))
    return memory


def _uncollected(memory: Trend, count: float) -> Trend:
    """Garbage that has not been collected looks like a leak, and room to spare hides one."""
    reason = phrase("leak.uncollected", reason=memory.reason, count=count)
    return memory.in_doubt(Doubt.FEW_COLLECTIONS, reason)
