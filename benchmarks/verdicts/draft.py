"""An ordinary healthy system with sizes drawn by seed, and the changes that the catalogue makes."""

import os
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from benchmarks.verdicts.system import DAY, HOUR, MINUTE, WEEK, PerSecond, Route, System, Workload

Periods = list[tuple[int, int]]
_A_MONDAY = datetime(2030, 1, 7, tzinfo=UTC)
# These are the verdict's documented defaults. They are repeated here on purpose: if the analysis
# moves a limit, the catalogue must not move with it.
_WARM_UP_SHARE, _LONGEST_WARM_UP_S = 0.2, 6 * HOUR
_SLOWDOWN_LIMIT, _FALL_LIMIT = 1.3, 0.03
# A fault passes its limit by at least a margin, and by this many deviations of the run's wander.
_SLOWDOWN_MARGIN, _FALL_MARGIN, _WANDERS = 1.1, 0.015, 2.5
_NAB_STEP_S = 300
BACKOFF_S = 0.75  # This is the mean pause of a user whose server has been unreachable for a while.


class Draft:
    """Latency and accuracy wander from the start. Sizes of wander are standard deviations."""

    def __init__(self, rng: np.random.Generator, length_s: int) -> None:
        self.rng, self.length_s = rng, length_s
        self.warm_up_s = int(min(_WARM_UP_SHARE * length_s, _LONGEST_WARM_UP_S))
        users = self.whole(20, 120)
        self.system = System(
            length_s=length_s,
            started=_A_MONDAY + timedelta(hours=int(rng.integers(WEEK // HOUR))),
            users=users,
            think_s=(1, 3),
            workloads=[],
            slowness=np.ones(length_s),
            active=np.full(length_s, users),
            held_share=np.zeros(length_s),
            held_until_s=np.zeros(length_s),
        )
        self.time_s = self.system.time_s
        self.set_wander(rng.uniform(0.05, 0.15))
        self.accuracy_wander = rng.uniform(0.005, 0.02)
        self.main = self.add_workload("main", self.usual_routes(self.size(40, 80)))

    # Drawing sizes and curves.

    def size(self, low: float, high: float) -> float:
        """Evenly on a logarithmic scale, so that moderate sizes are as common as gross ones."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def whole(self, low: float, high: float) -> int:
        return round(self.size(low, high))

    def moment_s(self, low: float, high: float) -> int:
        """A second between these shares of the run."""
        return int(self.rng.uniform(low, high) * self.length_s)

    def slowdown(self, most: float = 5) -> float:
        least = _SLOWDOWN_LIMIT * _SLOWDOWN_MARGIN * np.exp(_WANDERS * self.latency_wander)
        return self.size(least, most)

    def fall(self, most: float = 0.3) -> float:
        return self.size(_FALL_LIMIT + _FALL_MARGIN + _WANDERS * self.accuracy_wander, most)

    def wander(self, deviation: float, memory_s: float | None = None) -> PerSecond:
        """An Ornstein-Uhlenbeck process. By default its memory is from two hours to a day."""
        step_s = self.system.window_s
        kept = np.exp(-step_s / (memory_s or self.size(2 * HOUR, DAY)))
        shocks = self.rng.normal(0, deviation, self.length_s // step_s)
        shocks[1:] *= np.sqrt(1 - kept**2)
        return np.repeat(lfilter([1], [1, -kept], shocks), step_s)

    def creep(self) -> PerSecond:
        """It is 0 until the warm-up is over, and rises evenly to 1 at the end."""
        return np.maximum(self.time_s - self.warm_up_s, 0) / (self.length_s - self.warm_up_s)

    def step(self, low: float = 0.4, high: float = 0.7) -> PerSecond:
        """It goes from 0 to 1 somewhere between these shares of the run."""
        return (self.time_s >= self.moment_s(low, high)).astype(float)

    def during(self, periods: Periods) -> PerSecond:
        inside = np.zeros(self.length_s)
        for start_s, end_s in periods:
            inside[start_s:end_s] = 1
        return inside

    def period(self, least_s: int, most_share: float) -> tuple[int, int]:
        """One period that is over well before the run is."""
        length_s = self.whole(least_s, max(least_s, most_share * self.length_s))
        start_s = int(self.rng.uniform(0.4, 0.8) * (self.length_s - length_s))
        return start_s, start_s + length_s

    def scattered(self, share: float, each_s: int) -> Periods:
        """Periods after the warm-up that never touch, and add up to at least `share` of the run."""
        count = int(np.ceil(share * self.length_s / each_s))
        slot_s = (self.length_s - self.warm_up_s) / count
        offsets_s = self.rng.uniform(0.1, 0.8, count) * (slot_s - each_s)
        starts_s = (self.warm_up_s + np.arange(count) * slot_s + offsets_s).astype(int)
        return [(start_s, start_s + each_s) for start_s in starts_s.tolist()]

    def nightly(self, each_s: int) -> Periods:
        """Periods that start at 03:00 by the calendar."""
        first_s = (3 - self.system.started.hour) % 24 * HOUR
        return [(start_s, start_s + each_s) for start_s in range(first_s, self.length_s, DAY)]

    def once_a_day(self, each_s: int) -> Periods:
        """A run that is shorter than a day has one too."""
        span_s = min(DAY, self.length_s)
        starts_s = [
            day_s + int(self.rng.uniform(0.05, 0.95) * span_s)
            for day_s in range(0, self.length_s, span_s)
        ]
        return [(start_s, start_s + each_s) for start_s in starts_s]

    def weekday(self) -> PerSecond:
        """Monday is 0."""
        return (self._since_monday_s() // DAY % 7).astype(int)

    def daily_load(self) -> PerSecond:
        """It is 1 at three in the afternoon, and a fifth to a half of that at night."""
        night = self.rng.uniform(0.2, 0.5)
        wave = np.cos(2 * np.pi * (self._since_monday_s() - 15 * HOUR) / DAY)
        return (night + (1 - night) * (1 + wave) / 2) * np.exp(self.wander(0.05, HOUR))

    def real_series(self, name: str) -> PerSecond:
        """A stretch of one of NAB's series, as a multiple of its median."""
        values = _read_nab(name)
        samples = (self.time_s // _NAB_STEP_S).astype(int)
        return values[self.rng.integers(len(values) - samples[-1]) + samples] / np.median(values)

    def _since_monday_s(self) -> PerSecond:
        return self.time_s + (self.system.started - _A_MONDAY).total_seconds()

    # Changing the system.

    def set_users(self, users: int, think_s: tuple[float, float] = (1, 3)) -> None:
        self.system.users, self.system.think_s = users, think_s
        self.system.active[:] = users

    def set_wander(self, deviation: float, memory_s: float | None = None) -> None:
        """This replaces the slowness so far. On top of the slow wander lies a small, quick one."""
        self.latency_wander = deviation
        quick = self.wander(0.03, MINUTE / 2)
        self.system.slowness = np.exp(self.wander(deviation, memory_s) + quick)

    def slow_by(self, factor: float, curve: PerSecond) -> None:
        """Latency is multiplied by `factor` where the curve is 1, and unchanged where it is 0."""
        self.system.slowness *= 1 + (factor - 1) * curve

    def usual_routes(self, median_ms: float) -> list[Route]:
        """About one turn in a hundred takes a few times as long as the rest."""
        return [
            Route(1, median_ms, self.rng.uniform(0.3, 0.5)),
            Route(self.size(0.005, 0.02), 3 * median_ms, 0.7),
        ]

    def add_workload(self, name: str, routes: list[Route], weight: float = 1) -> Workload:
        accuracy = self.rng.uniform(0.9, 0.94) + self.wander(self.accuracy_wander)
        workload = Workload(name, routes, accuracy, weight)
        self.system.workloads.append(workload)
        return workload

    def add_slower_workloads(self) -> tuple[Workload, Workload]:
        """Each has a little wander of its own, beside the wander that all share."""
        self.set_users(self.whole(15, 40))
        search_ms = self.size(120, 250) * np.exp(self.wander(0.03))
        report_ms = self.size(1500, 3000) * np.exp(self.wander(0.03))
        return (
            self.add_workload("search", [Route(1, search_ms, 0.4)], weight=0.5),
            self.add_workload("report", [Route(1, report_ms, 0.3)], weight=0.04),
        )

    def make_light(self, users: int) -> None:
        """The bot is always right, since so few turns could not tell 90% from 80% in a minute."""
        self.set_users(users, (5, 15))
        self.main.accuracy[:] = 1

    def make_crowd(self) -> None:
        self.set_users(self.whole(1500, 5000), (10, 30))

    def make_llm(self, users: int) -> None:
        self.make_light(users)
        self.main.routes = [Route(1, self.size(3000, 8000), self.rng.uniform(0.4, 0.6))]
        self.main.first_token_ms = np.full(self.length_s, self.size(250, 600))
        self.system.timeout_s = 120

    def follow_load(self, load: PerSecond, busiest: float | None = None) -> None:
        """Makes it a log of real traffic. At a load of 1, latency is `busiest` times that at 0."""
        active = np.maximum(np.rint(load * self.whole(60, 150)), 1).astype(np.int64)
        self.system.active, self.system.users = active, int(active.max())
        self.system.imported = True
        self.slow_by(busiest or self.size(1.5, 2.5), load)

    def start_cold(self) -> None:
        """The start is slow, and that has worn off by the end of the warm-up."""
        self.slow_by(self.size(3, 6), np.exp(-self.time_s * self.size(8, 40) / self.warm_up_s))


def nab_folder() -> Path | None:
    data = os.environ.get("LOADEVAL_TEST_DATA")
    return Path(data, "nab") if data and Path(data, "nab").is_dir() else None


@cache
def _read_nab(name: str) -> np.ndarray:
    return np.loadtxt(nab_folder() / f"{name}.csv", delimiter=",", skiprows=1, usecols=1)
