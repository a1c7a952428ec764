"""Durations in HdrHistogram's buckets: microseconds to three significant digits.

The library's own class records one value at a time and takes 0.3 ms to merge. This one records
whole arrays, holds only the span of buckets in use, and has no top, so no value is dropped.
"""

from math import ceil
from typing import Any

import numpy as np
from msgspec import Struct

from loadeval.core.counts import Array as Array
from loadeval.core.counts import add_spans

_BITS = 10  # This gives 1,024 buckets to each doubling.


def bucket_of(micros: Array) -> Array:
    shift = np.maximum(np.frexp(micros)[1] - _BITS - 1, 0).astype(np.int64)
    return np.asarray((shift << _BITS) + (micros >> shift))


def top_of(bucket: int) -> int:
    """The most microseconds that fall in `bucket`."""
    shift = max((bucket >> _BITS) - 1, 0)
    return ((bucket - (shift << _BITS) + 1) << shift) - 1


class Histogram(Struct, array_like=True, eq=False):
    count: int = 0
    sum_ns: float = 0.0  # A week of sums can pass 2**63.
    min_ns: int = 0
    max_ns: int = 0
    first: int = 0  # This is the bucket that counts[0] stands for.
    counts: np.ndarray = np.zeros(0, np.int64)  # It is never changed in place while it is empty.

    def record(self, nanos: Array) -> None:
        if len(nanos):
            low, high = int(nanos.min()), int(nanos.max())
            buckets = bucket_of(nanos // 1000)
            first = int(buckets.min())
            counts = np.bincount(buckets - first)
            self.merge(Histogram(len(nanos), float(nanos.sum()), low, high, first, counts))

    def merge(self, other: "Histogram") -> None:
        if not other.count:
            return
        self.first, self.counts = add_spans(self.first, self.counts, other.first, other.counts)
        self.min_ns = min(self.min_ns, other.min_ns) if self.count else other.min_ns
        self.max_ns = max(self.max_ns, other.max_ns)
        self.count += other.count
        self.sum_ns += other.sum_ns

    def percentiles_ms(self, *percents: float) -> list[float]:
        """Nearest-rank percentiles, never outside the true range. Needs at least one value."""
        ranks = [max(1, ceil(round(percent * self.count / 100, 6))) for percent in percents]
        places = np.searchsorted(np.cumsum(self.counts), ranks).tolist()
        tops = (top_of(self.first + place) * 1000 + 999 for place in places)
        return [min(max(top, self.min_ns), self.max_ns) / 1e6 for top in tops]

    def count_up_to(self, millis: float) -> int:
        """How many values were at most `millis`, to the buckets' precision."""
        bucket = int(bucket_of(np.array([round(millis * 1000)]))[0])
        return int(self.counts[: max(0, bucket - self.first + 1)].sum())

    def log_mean_and_spread(self) -> tuple[float, float]:
        """The mean and the standard deviation of the logarithm of the microseconds."""
        places = np.flatnonzero(self.counts)
        shifts = np.maximum(((places + self.first) >> _BITS) - 1, 0)
        logs = np.log1p((places + self.first - (shifts << _BITS)) << shifts)
        mean = float(np.average(logs, weights=self.counts[places]))
        return mean, float(np.average((logs - mean) ** 2, weights=self.counts[places])) ** 0.5

    def items(self) -> list[tuple[int, int]]:
        """(microseconds, count) for each bucket in use."""
        places = np.flatnonzero(self.counts).tolist()
        return [(top_of(self.first + place), int(self.counts[place])) for place in places]


def pack_counts(counts: Any) -> bytes:
    """msgspec's enc_hook for `Histogram.counts`: a width in bytes, then numbers of that width."""
    width = np.min_scalar_type(int(counts.max(initial=0))).itemsize
    return bytes([width]) + bytes(counts.astype(f"<u{width}").data)


def unpack_counts(_: type, packed: bytes) -> Array:
    return np.frombuffer(packed, f"<u{packed[0]}", offset=1).astype(np.int64)
