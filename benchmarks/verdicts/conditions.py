"""What a group of users meets, as tables with a row for each span in which nothing changes."""

from dataclasses import dataclass

import numpy as np

from benchmarks.verdicts.system import PerSecond, System

# Even a user who does not think takes this long between a reply and the next turn.
_LEAST_THINK_S = 2e-4


@dataclass
class Conditions:
    """The columns of the tables are the routes of all workloads, or else the failures."""

    users: range
    think_s: tuple[float, float]
    starts_s: np.ndarray  # This is each row's first second.
    row_of_second: PerSecond
    workload_of_route: np.ndarray
    spread: np.ndarray
    share: np.ndarray  # This is the share of all turns that take each route.
    log_median_s: np.ndarray
    first_token_s: np.ndarray  # This is the median, or 0 for a route that does not stream.
    failing: np.ndarray
    held: np.ndarray

    @property
    def lengths_s(self) -> np.ndarray:
        return np.diff(self.starts_s, append=len(self.row_of_second))

    @property
    def served(self) -> np.ndarray:
        """The share of all turns that each route serves without failing or holding them."""
        return self.share * (1 - self.failing.sum(axis=1) - self.held)[:, None]

    @property
    def mean_s(self) -> np.ndarray:
        return np.exp(self.log_median_s + self.spread**2 / 2)


def conditions_of(system: System, edges_s: np.ndarray) -> list[Conditions]:
    """One for each group of users that meets the same latency. No row crosses one of `edges_s`."""
    changes = np.zeros(system.length_s, bool)
    changes[edges_s[:-1]] = True
    for values in _all_that_may_change(system):
        if np.ndim(values):
            changes[1:] |= values[1:] != values[:-1]
    first_on_replica = system.users - system.replica_users
    groups = [
        (range(first_on_replica), system.slowness),
        (range(first_on_replica, system.users), system.slowness * system.replica_slowness),
    ]
    return [_tabulate(system, users, slowness, changes) for users, slowness in groups if users]


def _all_that_may_change(system: System) -> list[float | PerSecond | None]:
    found = [system.slowness, system.replica_slowness, system.held_share, system.held_until_s]
    found += [failure.share for failure in system.failures]
    for workload in system.workloads:
        found.append(workload.first_token_ms)
        for route in workload.routes:
            found += [route.weight, route.median_ms]
    return found


def _tabulate(system: System, users: range, slowness: PerSecond, changes: PerSecond) -> Conditions:
    starts_s = np.flatnonzero(changes)

    def table(columns: list[float | PerSecond]) -> np.ndarray:
        cells = np.empty((len(starts_s), len(columns)))
        for place, values in enumerate(columns):
            cells[:, place] = values[starts_s] if np.ndim(values) else values
        return cells

    shares, routes, owners, first_tokens_ms = [], [], [], []
    for number, workload in enumerate(system.workloads):
        weights = table([route.weight for route in workload.routes])
        shares.append(workload.weight * weights / weights.sum(axis=1, keepdims=True))
        routes += workload.routes
        owners += [number] * len(workload.routes)
        first_token_ms = 0 if workload.first_token_ms is None else workload.first_token_ms
        first_tokens_ms += [first_token_ms] * len(workload.routes)
    # Where two failures overlap, they share the turns between them.
    failing = table([failure.share for failure in system.failures])
    failing /= np.maximum(failing.sum(axis=1, keepdims=True), 1)
    medians_ms = table([route.median_ms for route in routes]) * slowness[starts_s, None]
    return Conditions(
        users=users,
        think_s=(max(system.think_s[0], _LEAST_THINK_S), max(system.think_s[1], _LEAST_THINK_S)),
        starts_s=starts_s,
        row_of_second=np.cumsum(changes) - 1,
        workload_of_route=np.array(owners),
        spread=np.array([route.spread for route in routes]),
        share=np.hstack(shares) / sum(workload.weight for workload in system.workloads),
        log_median_s=np.log(medians_ms / 1000),
        first_token_s=table(first_tokens_ms) * slowness[starts_s, None] / 1000,
        failing=failing,
        held=system.held_share[starts_s] * np.maximum(1 - failing.sum(axis=1), 0),
    )
