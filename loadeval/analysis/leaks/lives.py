"""When each watched process and each replica lived, and which replicas were too brief to count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.leaks.judge import lives_between
from loadeval.analysis.series import LOW, Column, Series
from loadeval.core.lives import LifeEvent, belongs_to
from loadeval.scenario.root import Scenario


@dataclass
class Lives:
    series: Series
    scenario: Scenario

    def watch_of(self, owner: str) -> str:
        """The watch that a replica belongs to. Any other owner is its own."""
        names = [watch.name for watch in self.scenario.watch or ()]
        if owner in names:
            return owner
        return next((name for name in names if belongs_to(owner, name)), owner)

    def of(self, owner: str) -> list[tuple[float, float]]:
        """The start and the end of each of its lives."""
        starts, ends, seen = self.series["start_s"], self.series["end_s"], self._seen[owner]
        # A replica may join at any time. Anything else was there from the start.
        first = int(np.argmax(seen)) if self.watch_of(owner) != owner else 0
        events = [event for event in self.series.marks if event.owner == owner]
        endings = [event.at_s for event in events if event.kind != LifeEvent.START]
        lives = lives_between(endings, float(starts[first]), float(ends[-1]))
        is_gone = len(lives) > 1 and events[-1].kind != LifeEvent.START
        # The row in which it ended may still hold its last samples.
        if is_gone and not seen[starts >= lives[-1][0]].any():
            lives.pop()
        return lives

    def share_of_load(self, owner: str) -> Column:
        """For each row, the share of the turns that it got, if its replicas shared them evenly."""
        return 1 / np.maximum(self._running[self.watch_of(owner)], 1)

    @cached_property
    def _seen(self) -> dict[str, NDArray[np.bool_]]:
        """For each owner, the rows in which it has a sample."""
        seen: dict[str, NDArray[np.bool_]] = {}
        for (owner, _), gauge in self.series.gauges.items():
            seen[owner] = seen.get(owner, False) | np.isfinite(gauge[:, LOW])
        return seen

    @cached_property
    def _running(self) -> dict[str, Column]:
        """For each watch, how many of its replicas were running in each row."""
        times = self.series.middles_s
        running: dict[str, Column] = {}
        for owner in self._seen:
            watch = self.watch_of(owner)
            count = running.setdefault(watch, np.zeros(len(times)))
            if watch != owner:
                lives = self.of(owner)
                count += (times >= lives[0][0]) & (times <= lives[-1][1])
        return running
