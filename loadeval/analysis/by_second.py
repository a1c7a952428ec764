"""The turns of every second of a run, for the few rules that must look back and forth in it."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil

import numpy as np

from loadeval.core import measures
from loadeval.core.counts import Array
from loadeval.core.window import Window

_KEPT = (measures.ANSWERED, measures.FAILED, measures.LOG_LATENCY, measures.WRONG, measures.FORGOT)


class BySecond:
    def __init__(self, hours: Iterable[Window], end_s: float) -> None:
        self.length = ceil(end_s)
        self._columns: dict[tuple[str, str | None], Array] = defaultdict(
            lambda: np.zeros(self.length, np.int64)
        )
        for hour in hours:
            for (name, workload), counts in hour.seconds.items():
                if name in _KEPT and counts.first < (stop := min(counts.stop, self.length)):
                    added = counts.between(counts.first, stop)
                    for key in ((name, workload), (name, None)):
                        self._columns[key][counts.first : stop] += added

    def column(self, name: str, workload: str | None = None) -> Array:
        """One workload's count of each second, or all added up."""
        return self._columns[name, workload]
