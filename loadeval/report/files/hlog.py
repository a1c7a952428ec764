"""`latency.hlog`: HdrHistogram's interval log, in microseconds."""

from collections.abc import Iterable, Iterator

import numpy as np
from hdrh.histogram import HdrHistogram

from loadeval.analysis.run import Run
from loadeval.core.histogram import top_of
from loadeval.core.window import Window


def hlog_lines(run: Run, windows: Iterable[Window]) -> Iterator[str]:
    """hdrh encodes the intervals. Its log writer cannot write a start time, so we do."""
    yield "#[Histogram log format version 1.2]\n"
    yield "#[Values are in microseconds, and Interval_Max in milliseconds]\n"
    epoch_s = run.started.timestamp()
    yield f"#[StartTime: {epoch_s:.3f} (seconds since epoch), {run.manifest.started}]\n"
    yield f"#[BaseTime: {epoch_s:.3f} (seconds since epoch)]\n"
    yield '"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"\n'
    # With these settings the library's buckets are the same as ours, so counts can be copied.
    theirs = HdrHistogram(1, max(2 * run.total.histogram("latency").max_ns // 1000, 4096), 3)
    counts = np.frombuffer(theirs.counts, np.int64)
    for window in windows:
        ours = window.histogram("latency")
        end = ours.first + len(ours.counts)
        counts[ours.first : end] = ours.counts
        theirs.total_count, theirs.max_value = ours.count, top_of(end - 1) if ours.count else 0
        times = f"{window.start_s:.3f},{window.end_s - window.start_s:.3f}"
        yield f"{times},{ours.max_ns / 1e6:.3f},{theirs.encode().decode()}\n"
        counts[ours.first : end] = 0
