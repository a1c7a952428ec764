"""A run's windows while they are being filled: one for each block that the record would give."""

from itertools import pairwise

import numpy as np

from benchmarks.verdicts.system import HOUR, MINUTE, PerSecond
from loadeval.analysis.history import LEAST_BLOCKS, era_of
from loadeval.core.counts import CountArray
from loadeval.core.manifest import Manifest
from loadeval.core.window import Labels, Window
from loadeval.scenario.timeline import Phase, Timeline


class Blocks:
    def __init__(self, manifest: Manifest, timeline: Timeline) -> None:
        length_s = int(manifest.planned_s)
        # The record never rolls up its last minute or hour, so that one does not count.
        spans_s = [span_s for span_s in (HOUR, MINUTE) if length_s > LEAST_BLOCKS * span_s]
        block_s = max(spans_s, default=int(manifest.window_s))
        # The record takes a block apart to leave maintenance out, and a list of windows cannot.
        periods = timeline.maintenance(0, length_s)
        cuts_s = [int(at_s) for period in periods for at_s in (period.start_s, period.end_s)]
        edges_s = [*range(0, length_s, block_s), length_s, *cuts_s]
        self.edges_s = np.unique(np.clip(edges_s, 0, length_s))
        self.of_second = np.repeat(np.arange(len(self.edges_s) - 1), np.diff(self.edges_s))
        self.windows = [
            Window(start_s, end_s, loaded_s=end_s - start_s)
            for start_s, end_s in pairwise(self.edges_s.astype(float).tolist())
        ]
        for window in self.windows:
            timeline.stamp(window)
        eras = [era_of(window.start_s, manifest) for window in self.windows]
        _, self._era_starts, self.era = np.unique(eras, return_index=True, return_inverse=True)
        # Details and items are read only by the era, so each era's first window holds them all.
        self.era_windows = [self.windows[block] for block in self._era_starts]
        # Cases and users are followed only outside maintenance.
        self.followed = np.array([Phase.MAINTENANCE not in w.phases for w in self.windows])

    def sums(self, values: PerSecond) -> np.ndarray:
        return np.add.reduceat(values, self.edges_s[:-1])

    def era_sums(self, by_block: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_block, self._era_starts)

    def count(self, name: str, labels: Labels, by_block: np.ndarray) -> None:
        for window, amount in zip(self.windows, by_block.tolist(), strict=True):
            if amount:
                window.count(name, labels, amount)

    def set_seconds(self, name: str, workload: str, values: PerSecond) -> None:
        counts = np.rint(values).astype(np.int64) if values.dtype.kind == "f" else values
        for block in np.flatnonzero(self.sums(counts)).tolist():
            start_s, end_s = self.edges_s[block : block + 2].tolist()
            self.windows[block].seconds[name, workload] = CountArray(start_s, counts[start_s:end_s])
