"""A simulated system and the load on it. Whatever changes has one value for each second."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 7 * 86400
PerSecond = np.ndarray


@dataclass
class Route:
    """One way in which a turn is served. Its latency is log-normal."""

    weight: float | PerSecond  # This sets its share of the workload's turns.
    median_ms: float | PerSecond
    spread: float  # This is the standard deviation of the latency's logarithm.


@dataclass
class Workload:
    """A suite of labelled cases, each of which is one turn."""

    name: str
    routes: list[Route]
    accuracy: PerSecond
    weight: float = 1
    cases: int = 600
    labels: int = 60  # A case's label is its row modulo this.
    # Near 0, a case is always right or always wrong. Well above 1, all cases are alike.
    flakiness: float = 0.5
    # These rows are always right until `lost_from_s`, and always wrong after it.
    lost_rows: list[int] = field(default_factory=list)
    lost_from_s: int = 0
    # If replies are streamed, a route's latency is the time after the first token.
    first_token_ms: PerSecond | None = None


@dataclass
class Failure:
    """Turns that fail at once."""

    kind: str
    share: PerSecond
    pause_s: float = 0  # The user then backs off, or obeys Retry-After, for this long.


@dataclass
class System:
    length_s: int
    started: datetime
    users: int
    think_s: tuple[float, float]
    workloads: list[Workload]
    slowness: PerSecond  # This multiplies the latency of every route.
    active: PerSecond  # The users with numbers below this are sending.
    # This share of the turns that are sent in a second are not served before `held_until_s`.
    held_share: PerSecond
    held_until_s: PerSecond
    failures: list[Failure] = field(default_factory=list)
    # The last `replica_users` stick to a replica whose latency is multiplied by this as well.
    replica_users: int = 0
    replica_slowness: float | PerSecond = 1
    imported: bool = False
    timeout_s: float = 10
    ramp_s: int = 0
    profile: object = None  # This is `load.profile` as a scenario has it. `active` must follow it.
    gates: list[str] = field(default_factory=list)
    maintenance: list[str] = field(default_factory=list)

    @property
    def window_s(self) -> int:
        """The length of a window in a real run that is this long."""
        return 1 if self.length_s <= HOUR else 10

    @property
    def time_s(self) -> PerSecond:
        """Run time, in steps of a window. Curves of it change seldom, which saves work."""
        return np.repeat(np.arange(0.0, self.length_s, self.window_s), self.window_s)

    def hold(self, start_s: int, end_s: int, share: float = 1) -> None:
        self.held_share[start_s:end_s], self.held_until_s[start_s:end_s] = share, end_s

    def fail(
        self, kind: str, periods: list[tuple[int, int]], share: float = 1, pause_s: float = 0
    ) -> None:
        shares = np.zeros(self.length_s)
        for start_s, end_s in periods:
            shares[start_s:end_s] = share
        self.failures.append(Failure(kind, shares, pause_s))
