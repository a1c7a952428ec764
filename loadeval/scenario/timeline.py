"""The plan of a run over time: how much load, and in which phase, at any moment.

It is pure arithmetic on run time, which counts from the run's first start and includes its gaps.
So every worker, a resumed run and the analysis all find the same plan without sharing any state.
"""

from datetime import UTC, datetime
from enum import StrEnum
from math import sqrt

from loadeval.core.window import Window
from loadeval.scenario.events import Maintenance, Period
from loadeval.scenario.root import Scenario

_EPOCH = datetime.fromtimestamp(0, UTC)


class Phase(StrEnum):
    """Where two overlap, the one listed first holds."""

    MAINTENANCE = "maintenance"
    RAMP = "ramp"
    FULL_LOAD = "full_load"


class Timeline:
    def __init__(self, scenario: Scenario, started: datetime = _EPOCH) -> None:
        """`started` places maintenance that is given by the calendar. Load never depends on it."""
        self._load = scenario.load
        self._maintenance = Maintenance(scenario.events, started)
        self.ramp_s = float(scenario.load.ramp)

    def level_at(self, at_s: float) -> float:
        """The planned load, as a share of the scenario's `users` or `rate`."""
        return at_s / self.ramp_s if at_s < self.ramp_s else 1.0

    def phase_at(self, at_s: float) -> Phase:
        if any(at_s < end_s for _, end_s in self.maintenance(at_s, at_s)):
            return Phase.MAINTENANCE
        return Phase.RAMP if at_s < self.ramp_s else Phase.FULL_LOAD

    def load_until(self, at_s: float) -> float:
        """The load planned from the start until then, in seconds of full load."""
        return at_s**2 / (2 * self.ramp_s) if at_s < self.ramp_s else at_s - self.ramp_s / 2

    def time_of_load(self, load_s: float) -> float:
        """The inverse of `load_until`, which tells when each arrival is due."""
        if load_s < self.ramp_s / 2:
            return sqrt(2 * self.ramp_s * max(load_s, 0))
        return load_s + self.ramp_s / 2

    def joins_at(self, user: int) -> float:
        """When a user starts. With a rate, all stand ready from the start, and the rate rises."""
        return 0.0 if self._load.rate else self.ramp_s * user / self._load.users

    def maintenance(self, start_s: float, end_s: float) -> list[Period]:
        """The periods of maintenance that touch this span, in order and whole."""
        return self._maintenance.periods(start_s, end_s)

    def phases(self, start_s: float, end_s: float) -> dict[str, float]:
        """The seconds of this span that lie in each phase."""
        edges = [self.ramp_s, *(s for period in self.maintenance(start_s, end_s) for s in period)]
        seconds: dict[str, float] = {}
        for edge_s in [*sorted(s for s in edges if start_s < s < end_s), end_s]:
            if edge_s > start_s:
                phase = self.phase_at(start_s).value
                seconds[phase] = seconds.get(phase, 0) + edge_s - start_s
                start_s = edge_s
        return seconds

    def stamp(self, window: Window) -> None:
        """Write the plan onto a window, so that it is merged and stored with what was measured."""
        window.phases = self.phases(window.start_s, window.end_s)
        window.planned_load_s = self.load_until(window.end_s) - self.load_until(window.start_s)
