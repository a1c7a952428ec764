"""When each conversation is due, at a fixed rate. It is arithmetic, so a backlog takes no memory.

Arrivals are spaced in seconds of full load, and the timeline turns those into run time. That is
what makes the rate rise along the ramp, and a later segment carry on from the right place.
"""

from math import ceil
from random import Random

from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline
from loadeval.worker.protocol import Go

# Rounding must not lose an arrival that falls on the very start of a segment.
_ROUNDING_ARRIVALS = 1e-6


class Arrivals:
    """One worker's share of the arrivals."""

    def __init__(self, scenario: Scenario, go: Go, start_ns: int) -> None:
        """`start_ns` is the clock's stamp at the run time `go.start_s`."""
        rate, timeline = scenario.load.rate, Timeline(scenario)
        assert rate
        self._time_of_load = timeline.time_of_load
        self._zero_ns = start_ns - round(go.start_s * 1e9)
        self._mean_gap_s = go.workers / rate
        self._random: Random | None = None

        # The workers take the run's arrivals in rotation, from the first that is not yet past.
        already_past = ceil(timeline.load_until(go.start_s) * rate - _ROUNDING_ARRIVALS)
        self._load_s = (already_past + go.index) / rate
        if scenario.load.arrivals == "poisson":
            self._random = Random(f"{scenario.seed}:{go.index}")
        else:
            self._load_s -= self._mean_gap_s  # `take` adds it back, to give the first arrival.
        self.due_ns = 0  # This is when the first arrival that no user has taken is due.
        self.take()

    def take(self) -> int:
        """Returns when the next arrival is due, and moves on to the one after it."""
        taken_ns = self.due_ns
        self._load_s += self._mean_gap_s * (self._random.expovariate(1) if self._random else 1)
        self.due_ns = self._zero_ns + round(self._time_of_load(self._load_s) * 1e9)
        return taken_ns
