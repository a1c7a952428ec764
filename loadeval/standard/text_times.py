"""The response time of each of a suite's cases, over a whole run."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from loadeval.analysis.history import total_of
from loadeval.core import measures
from loadeval.core.counts import Array
from loadeval.core.window import Window


class TextTime(NamedTuple):
    row: int  # This counts from 1, as in `results.jsonl`.
    answered: int
    mean_ms: float


class TextTimes:
    def __init__(self, counts: Array, micros: Array) -> None:
        self._rows = np.flatnonzero(counts)
        self._counts = counts[self._rows]
        self._means_ms = micros[self._rows] / self._counts / 1000

    def __iter__(self) -> Iterator[TextTime]:
        columns = (self._rows + 1, self._counts, self._means_ms)
        return map(TextTime._make, zip(*(column.tolist() for column in columns), strict=True))

    @property
    def slowest(self) -> TextTime:
        return max(self, key=lambda text: text.mean_ms)


def text_times(eras: Iterable[Window]) -> dict[str, TextTimes]:
    """By suite. A record from before these were kept gives none."""
    items = total_of(eras).items
    return {
        suite: TextTimes(
            counts.between(0, counts.stop),
            items[measures.TEXT_MICROS, suite].between(0, counts.stop),
        )
        for (name, suite), counts in items.items()
        if name == measures.TEXTS and counts.counts.any()
    }
