"""What results are made of: numbers whose types say what they mean, and the figures of a time.

A gate may name any number in the summary. What must be known of that number to check and judge the
gate is declared on its field, with `Annotated`, and never guessed from its name.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Annotated

from msgspec import Struct

from loadeval.core.histogram import Histogram
from loadeval.core.window import ratio


class Meaning(Enum):
    """A mark on a field. It holds for every number inside that field too."""

    COUNT = auto()
    # It runs from 0 to 1.
    SHARE = auto()
    MILLISECONDS = auto()
    # It is measured against the clock, so a tester that was the limit has distorted it.
    TIMED = auto()
    # It is set by the few slowest turns, which the tester's own lag could account for.
    TAIL = auto()
    # It leaves out the dialogues that the end of the run cut off, which are often the bad ones.
    OMITS_CUT_OFF = auto()
    # The record keeps it once for the whole run, so it has no value for a period.
    WHOLE_RUN_ONLY = auto()
    # It is a mapping whose keys depend on the data or on what happens, and cannot be foreseen.
    OPEN_KEYS = auto()
    # A gate on it belongs to this part of the verdict. One on a timed figure belongs to `fast`,
    # and any other to `up`.
    OF_ANSWERS = auto()
    OF_RESOURCES = auto()
    # It says nothing of whether the bot understood, so a gate on it states no requirement on that.
    USER_SIDE_ONLY = auto()


# A figure with no data is None, never 0 or 1.
Count = Annotated[int, Meaning.COUNT]
Share = Annotated[float | None, Meaning.SHARE]
Milliseconds = Annotated[float | None, Meaning.MILLISECONDS]
PerSecond = Annotated[float | None, Meaning.TIMED]


class Times(Struct, kw_only=True):
    """The distribution of a duration, such as the latency or the time to the first token."""

    mean_ms: Milliseconds = None
    min_ms: Milliseconds = None
    p50_ms: Milliseconds = None
    p90_ms: Annotated[Milliseconds, Meaning.TAIL] = None
    p95_ms: Annotated[Milliseconds, Meaning.TAIL] = None
    p99_ms: Annotated[Milliseconds, Meaning.TAIL] = None
    p999_ms: Annotated[Milliseconds, Meaning.TAIL] = None
    max_ms: Annotated[Milliseconds, Meaning.TAIL] = None
    count: Count = 0


class Band(Struct):
    below_ms: float | None
    share: Share


PERCENTILES = {"p50_ms": 50, "p90_ms": 90, "p95_ms": 95, "p99_ms": 99, "p999_ms": 99.9}


def times_of(histogram: Histogram) -> Times:
    if not histogram.count:
        return Times()
    percentiles = histogram.percentiles_ms(*PERCENTILES.values())
    return Times(
        mean_ms=histogram.sum_ns / histogram.count / 1e6,
        min_ms=histogram.min_ns / 1e6,
        max_ms=histogram.max_ns / 1e6,
        count=histogram.count,
        **dict(zip(PERCENTILES, percentiles, strict=True)),
    )


def bands_of(counts: Mapping[str, float], bounds_ms: Sequence[float]) -> list[Band]:
    """`counts` is by the band's index."""
    return [
        Band(bound, ratio(counts.get(str(band), 0), sum(counts.values())))
        for band, bound in enumerate([*bounds_ms, None])
    ]
