"""Counts by a whole-number index, such as the second of the run or the row of a case."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Array = NDArray[np.int64]


class CountArray(Struct, array_like=True, eq=False):
    """It holds only the span of indexes in use. Counts are never negative."""

    first: int = 0  # This is the index that counts[0] stands for.
    counts: np.ndarray = np.zeros(0, np.int64)  # It is never changed in place while it is empty.

    @property
    def stop(self) -> int:
        return self.first + len(self.counts)

    def add(self, index: int, amount: int) -> None:
        self.merge(CountArray(index, np.array([amount], np.int64)))

    def add_each(self, indexes: Array, amounts: Array | None = None) -> None:
        """Adds one, or the matching amount, at each of `indexes`, which may repeat."""
        if not len(indexes):
            return
        first = int(indexes.min())
        if self.first <= first and indexes.max() < self.stop:
            # A tick adds a few cases of a large suite, and must not pay for the span between them.
            added = 1 if amounts is None else amounts.astype(np.int64)
            np.add.at(self.counts, indexes - self.first, added)
        else:
            self.merge(CountArray(first, np.bincount(indexes - first, amounts).astype(np.int64)))

    def merge(self, other: "CountArray") -> None:
        self.first, self.counts = add_spans(self.first, self.counts, other.first, other.counts)

    def between(self, start: int, stop: int) -> Array:
        """The counts of these indexes, with 0 wherever it holds none."""
        counts = np.zeros(stop - start, np.int64)
        low, high = max(start, self.first), min(stop, self.stop)
        if low < high:
            counts[low - start : high - start] = self.counts[low - self.first : high - self.first]
        return counts


def add_spans(first: int, counts: Array, other_first: int, other: Array) -> tuple[int, Array]:
    """Adds two arrays that start at different indexes. `counts` is changed in place if it fits."""
    if not len(other):
        return first, counts
    if not len(counts):
        return other_first, other.astype(np.int64)
    start = min(first, other_first)
    length = max(first + len(counts), other_first + len(other)) - start
    if length > len(counts):
        grown = np.zeros(length, np.int64)
        grown[first - start :][: len(counts)] = counts
        counts = grown
    counts[other_first - start :][: len(other)] += other
    return start, counts
