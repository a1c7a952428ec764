"""The heap of a JVM, a Go program or Node, by the names that their client libraries give it.

Heap in use rises and falls with the collector, so `heap` is what the latest collection left.
"""

import re
from collections import deque
from typing import NamedTuple

from loadeval.monitor.pages.page import Page, Readings

# A page comes at some time after a collection, with new garbage on top. Where collections are
# frequent, the lowest of a few pages has little of it. A longer span would hide a leak's start.
LOW_POINT_SPAN_S = 10.0
# Each JVM series has the name that Micrometer and the Prometheus Java client 1.x give it, and
# then that of the Java client 0.x.
_JVM_IN_USE = ('jvm_memory_used_bytes{area="heap"}', 'jvm_memory_bytes_used{area="heap"}')
_JVM_LIMIT = ('jvm_memory_max_bytes{area="heap"}', 'jvm_memory_bytes_max{area="heap"}')
_JVM_POOLS = ("jvm_memory_pool_used_bytes", "jvm_memory_pool_bytes_used", "jvm_memory_used_bytes")
_JVM_DIRECT_BUFFERS = (
    'jvm_buffer_memory_used_bytes{id="direct"}',
    'jvm_buffer_pool_used_bytes{pool="direct"}',
)
# These are the pools that new objects go to, in HotSpot's generational collectors and in OpenJ9.
_JVM_NEW_OBJECTS = re.compile("Eden|nursery-allocate|balanced-eden")
# These collectors run beside the program, and have no pool for new objects alone.
_JVM_CONCURRENT_POOLS = ("ZHeap", "Shenandoah")
# A query asks Prometheus for the series that this matches. They are all that are read here.
RUNTIME_SERIES = (
    "jvm_memory_(pool_)?((used|max)_bytes|bytes_(used|max))|jvm_memory_pool_collection_used_bytes"
    "|jvm_buffer_(memory|pool)_used_bytes"
    "|jvm_gc_(collection|pause)_seconds_count|jvm_gc_live_data_size_bytes|jvm_heap_after_gc_bytes"
    "|nodejs_heap_(space_)?size_used_bytes|nodejs_heap_after_major_gc_bytes"
    "|(nodejs|go)_gc_duration_seconds_count|go_gc_(gomemlimit_bytes|gogc_percent|heap_live_bytes)"
    "|go_memstats_(next_gc|heap_alloc|heap_inuse)_bytes"
)
# Go's limit covers more than the heap, so the heap's goal is surely free of it only below this.
_GO_UNCAPPED_SHARE = 0.5
_GO_USUAL_PERCENT = 100.0  # This is GOGC where it is not set.
_GO_UNSET = 2.0**62  # Go shows no memory limit, and GOGC=off, as the largest number that it has.


class _Heap(NamedTuple):
    """What one page says. A figure that the page lacks is None."""

    in_use: float | None  # This holds garbage too, unless a collection has just run.
    collected: float | None  # It is zero until the first collection.
    collections: float | None  # This counts from the start of the process.
    limit: float | None = None


class HeapReader:
    """Follows the heap of one life of one process, from page to page."""

    def __init__(self) -> None:
        self._before: _Heap | None = None
        self._low_points: deque[tuple[float, float]] = deque()  # Each is a time and a size.
        self._falls = 0  # These stand for collections where the page does not count them.

    def read(self, page: Page, at_s: float) -> Readings:
        readings = Readings({}, {})
        heap = _heap_on(page)
        if heap is None:
            return readings
        if heap.collected is None and heap.in_use and self._was_collected(heap):
            self._add_low_point(at_s, heap.in_use)
        self._before = heap

        lowest = min((size for _, size in self._low_points), default=None)
        if size := heap.collected or lowest:
            readings.levels["heap"] = size
        if off_heap := _jvm_off_heap(page):
            readings.levels["off_heap"] = off_heap
        if heap.limit:
            readings.levels["heap_limit"] = heap.limit
        if heap.collections is not None:
            readings.counters["collections"] = heap.collections
        elif heap.collected is None:
            readings.counters["collections"] = self._falls
        return readings

    def read_forced(self, page: Page) -> float | None:
        """The heap on a page that came just after a forced collection, if one did run."""
        before, heap = self._before, _heap_on(page)
        self._before = heap
        if heap is None:
            return None
        if heap.collections is not None and before and heap.collections == before.collections:
            return None  # The command reached some other process, or this one ignored it.
        return heap.collected or heap.in_use

    def _was_collected(self, now: _Heap) -> bool:
        before = self._before
        if before is None:
            return False
        if now.collections is not None:
            return now.collections > (before.collections or 0)
        return (now.in_use or 0) < (before.in_use or 0)

    def _add_low_point(self, at_s: float, size: float) -> None:
        self._falls += 1
        self._low_points.append((at_s, size))
        while self._low_points[0][0] <= at_s - LOW_POINT_SPAN_S:
            self._low_points.popleft()


def _heap_on(page: Page) -> _Heap | None:
    for heap in (_jvm(page), _node(page), _go(page)):
        if heap.in_use is not None or heap.collected is not None:
            return heap
    return None


def _jvm(page: Page) -> _Heap:
    in_use = page.first(*_JVM_IN_USE)
    collections = page.first("jvm_gc_collection_seconds_count", "jvm_gc_pause_seconds_count")
    collected = page.value("jvm_heap_after_gc_bytes")
    pools = _jvm_pools(page)
    new_objects = next((pools[pool] for pool in pools if _JVM_NEW_OBJECTS.search(pool)), None)
    if collected is None and not pools.keys().isdisjoint(_JVM_CONCURRENT_POOLS):
        # With other collectors these two stay at zero until the old generation is collected,
        # which a process that leaks may not do for days.
        collected = page.first(
            "jvm_memory_pool_collection_used_bytes", "jvm_gc_live_data_size_bytes"
        )
    if collected is None and in_use is not None and new_objects is not None:
        # Only a collection moves objects to the other pools, so they hold what the last one left.
        collected = in_use - new_objects if collections else 0
        collections = collections or 0  # Micrometer shows no count before the first.
    # A pool that has no limit of its own shows -1, and pools that share one each show it.
    limits = {size for selector in _JVM_LIMIT for size in page.values(selector) if size > 0}
    return _Heap(in_use, collected, collections, sum(limits))


def _jvm_off_heap(page: Page) -> float:
    """Compiled code is left out, since it grows for hours in a healthy process, up to a bound."""
    return (page.first(*_JVM_DIRECT_BUFFERS) or 0) + _jvm_pools(page).get("Metaspace", 0)


def _jvm_pools(page: Page) -> dict[str, float]:
    """The bytes in use in each pool."""
    return {
        each.labels.get("pool") or each.labels.get("id", ""): each.value
        for name in _JVM_POOLS
        for each in page.series(name)
    }


def _node(page: Page) -> _Heap:
    in_use = page.value("nodejs_heap_size_used_bytes")
    new_space = page.value('nodejs_heap_space_size_used_bytes{space="new"}')
    if in_use is not None and new_space is not None:
        in_use -= new_space  # It refills within moments of a collection, and holds nothing long.
    # Only a major collection frees the old space. prom-client shows no count before the first.
    collections = page.value('nodejs_gc_duration_seconds_count{kind="major"}')
    if collections is None and new_space is not None:
        collections = 0
    return _Heap(in_use, page.value("nodejs_heap_after_major_gc_bytes"), collections)


def _go(page: Page) -> _Heap:
    limit = page.value("go_gc_gomemlimit_bytes")
    if limit is not None and limit >= _GO_UNSET:
        limit = None
    percent = page.value("go_gc_gogc_percent") or _GO_USUAL_PERCENT
    goal = page.value("go_memstats_next_gc_bytes")
    collected = page.value("go_gc_heap_live_bytes")
    # The next collection is due when the heap has grown by GOGC percent over what the last one
    # left. Near a memory limit that goal is capped, and would stay flat while the heap leaks.
    free_below = _GO_UNCAPPED_SHARE * (limit or _GO_UNSET)
    if collected is None and goal is not None and goal < free_below and 0 < percent < _GO_UNSET:
        collected = goal / (1 + percent / 100)
    in_use = page.first("go_memstats_heap_alloc_bytes", "go_memstats_heap_inuse_bytes")
    return _Heap(in_use, collected, page.value("go_gc_duration_seconds_count"), limit)
