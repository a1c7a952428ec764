"""`latency.hlog`: HdrHistogram's interval log, in microseconds."""

from collections.abc import Iterable, Iterator

from loadeval.analysis.run import Run


def hlog_lines(run: Run, intervals: Iterable[str]) -> Iterator[str]:
    """hdrh's log writer cannot write a start time, so we do."""
    yield "#[Histogram log format version 1.2]\n"
    yield "#[Values are in microseconds, and Interval_Max in milliseconds]\n"
    epoch_s = run.started.timestamp()
    yield f"#[StartTime: {epoch_s:.3f} (seconds since epoch), {run.manifest.started}]\n"
    yield f"#[BaseTime: {epoch_s:.3f} (seconds since epoch)]\n"
    yield '"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"\n'
    yield from intervals
