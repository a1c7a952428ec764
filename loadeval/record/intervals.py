"""A run's latencies as the lines of HdrHistogram's interval log, in microseconds.

The lines of its minutes are stored an hour at a time. Encoding a week's ten thousand would take
longer than all the rest of its report.
"""

import zlib
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

import numpy as np
from msgspec import Struct

from loadeval.core.histogram import top_of
from loadeval.core.window import Window
from loadeval.record.store import HOURS, MINUTES, RAW, Record, Writer

_TABLE, _MINUTES_IN_A_PART = "intervals", 60
# A reader may add the intervals into a histogram like the first, so each has room for this much.
_LEAST_HIGHEST_US = 3600 * 10**6


class _Part(Struct):
    end_s: float
    lines: str


def read_intervals(record: Record, level: int) -> Iterator[str]:
    stored_s = 0.0
    for part in record.parts(_TABLE, _Part) if level != RAW else ():
        stored_s = part.end_s
        yield part.lines
    yield from interval_lines(record.windows(level, stored_s))


class IntervalWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._stored_s = max((part.end_s for part in writer.parts(_TABLE, _Part)), default=0.0)

    def catch_up(self) -> None:
        """Stores an hour at most, so that the backlog of an older record holds up no window."""
        writer, rolled_s = self._writer, self._writer.end_s(HOURS)
        if rolled_s <= self._stored_s:
            return
        minutes = islice(writer.windows(MINUTES, self._stored_s), _MINUTES_IN_A_PART)
        if hour := list(takewhile(lambda minute: minute.start_s < rolled_s, minutes)):
            part = _Part(hour[-1].end_s, "".join(interval_lines(hour)))
            writer.add_part(_TABLE, part, zlib.Z_NO_COMPRESSION)  # Each line is compressed already.
            self._stored_s = part.end_s


def interval_lines(windows: Iterable[Window]) -> Iterator[str]:
    from hdrh.histogram import HdrHistogram

    # With these settings the library's buckets are the same as ours, so counts can be copied.
    theirs = HdrHistogram(1, _LEAST_HIGHEST_US, 3)
    for window in windows:
        ours = window.histogram("latency")
        if ours.max_ns // 1000 > theirs.highest_trackable_value:
            theirs = HdrHistogram(1, 2 * ours.max_ns // 1000, 3)
        counts, end = np.frombuffer(theirs.counts, np.int64), ours.first + len(ours.counts)
        counts[ours.first : end] = ours.counts
        theirs.total_count, theirs.max_value = ours.count, top_of(end - 1) if ours.count else 0
        times = f"{window.start_s:.3f},{window.end_s - window.start_s:.3f}"
        yield f"{times},{ours.max_ns / 1e6:.3f},{theirs.encode().decode()}\n"
        counts[ours.first : end] = 0
