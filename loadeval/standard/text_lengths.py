"""The spread of a data set's text lengths, in characters."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable

import numpy as np
from msgspec import Struct, field

# The bins double in width, so that single words and whole articles fit in one short chart.
_BIN_STARTS = (1, 5, 10, 20, 40, 80, 160, 320, 640)


class LengthBin(Struct, kw_only=True):
    shortest: int = field(name="from")
    longest: int | None = field(name="to")  # The last bin has no upper end.
    count: int


class Lengths(Struct):
    """Percentiles are by nearest rank. The bins run from the shortest text to the longest."""

    min: int
    p50: int
    p90: int
    max: int
    mean: float
    sd: float
    bins: list[LengthBin]


def describe_lengths(lengths: Iterable[int]) -> Lengths:
    ordered = sorted(lengths)
    count = len(ordered)
    return Lengths(
        min=ordered[0],
        p50=ordered[(count - 1) // 2],
        p90=ordered[(count * 9 - 1) // 10],
        max=ordered[-1],
        mean=sum(ordered) / count,
        sd=float(np.std(ordered)),
        bins=_bins(ordered),
    )


def _bins(lengths: list[int]) -> list[LengthBin]:
    counts = Counter(bisect_right(_BIN_STARTS, length) - 1 for length in lengths)
    ends = [*(following - 1 for following in _BIN_STARTS[1:]), None]
    return [
        LengthBin(shortest=_BIN_STARTS[place], longest=ends[place], count=counts[place])
        for place in range(min(counts), max(counts) + 1)
    ]
