"""Turns that are drawn one by one, in a closed loop: a user has only one turn at a time.

In a small run these are all the turns. In a large one they are only those that fail, are held or
are slow, and bulk.py counts the rest. So the users who wait always follow from real turns.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.verdicts import bulk
from benchmarks.verdicts.conditions import Conditions
from benchmarks.verdicts.system import System

# These outcomes are followed by one for each of the system's failures.
ANSWERED, TIMED_OUT, FIRST_FAILURE = 0, 1, 2
_FAILURE_S = 0.003  # This is how long it takes to fail at once.
_FIRST_TOKEN_SPREAD = 0.35
# Each user's run is cut into stretches of about this many turns, and all are stepped together.
_TURNS_A_STRETCH = 200


@dataclass
class Turns:
    user: np.ndarray
    workload: np.ndarray
    outcome: np.ndarray
    start_s: np.ndarray
    end_s: np.ndarray
    free_s: np.ndarray  # This is when the user has also finished backing off.
    first_token_s: np.ndarray  # It is 0 where the reply was not streamed.

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def where(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))

    @property
    def latency_ns(self) -> np.ndarray:
        return np.rint((self.end_s - self.start_s) * 1e9).astype(np.int64)


def turns_a_second(system: System, conditions: Conditions) -> np.ndarray:
    """For each row, about how many turns one user sends in a second."""
    pauses_s = np.array([failure.pause_s + _FAILURE_S for failure in system.failures])
    served_s = (conditions.served * (conditions.mean_s + conditions.first_token_s)).sum(axis=1)
    left_s = system.held_until_s[conditions.starts_s] - conditions.starts_s
    held_s = conditions.held * np.clip(left_s, 0, system.timeout_s)
    return 1 / (np.mean(conditions.think_s) + served_s + held_s + conditions.failing @ pauses_s)


class Sampler:
    """Draws one group's turns: `every_turn`, or only those that bulk.py leaves out."""

    def __init__(
        self, system: System, conditions: Conditions, rng: np.random.Generator, every_turn: bool
    ) -> None:
        self._system, self._conditions, self._rng = system, conditions, rng
        self._every_turn = every_turn
        # This is the share of each route's served turns that are drawn here.
        self._tail = np.ones_like(conditions.share)
        if not every_turn:
            self._tail = ndtr(-bulk.limit_in_deviations(conditions))
        # A turn's fate is a route, and whether it is served, held or met by one of the failures.
        shares = [conditions.held, *conditions.failing.T]
        chances = np.hstack(
            [conditions.served * self._tail, *(conditions.share * s[:, None] for s in shares)]
        )
        self._fates = np.flatnonzero(chances.any(axis=0))
        self._chances_up_to = np.cumsum(chances[:, self._fates], axis=1)
        self._drawn_share = chances.sum(axis=1)
        self._edges_s = np.append(conditions.starts_s, system.length_s)
        self._hazard = self._added_up(self._drawn_share * bulk.attempts_a_second(conditions))
        self._pauses_s = np.array([0, 0, *(failure.pause_s for failure in system.failures)])

    def draw(self) -> Turns:
        users, free_s, stops_s = self._stretches()
        stretches = np.arange(len(users))
        parts, stretch_parts = [], []
        last_free_s = np.zeros(len(users))
        while len(stretches):
            starts_s = self._next_starts_s(free_s)
            going = starts_s < stops_s[stretches]
            stretches = stretches[going]
            turns = self._send(users[stretches], starts_s[going])
            last_free_s[stretches] = free_s = turns.free_s
            parts.append(turns)
            stretch_parts.append(stretches)
        turns = Turns.joined(parts)
        # A stretch does not know that its user was still busy with the last turn of the one before.
        by_user = last_free_s.reshape(len(self._conditions.users), -1)
        busy_until_s = np.zeros_like(by_user)
        busy_until_s[:, 1:] = np.maximum.accumulate(by_user, axis=1)[:, :-1]
        was_free = turns.start_s >= busy_until_s.ravel()[np.concatenate(stretch_parts)]
        was_active = turns.user < self._system.active[turns.start_s.astype(np.int64)]
        return turns.where(was_free & was_active)

    def _added_up(self, rates: np.ndarray) -> np.ndarray:
        return np.append(0, np.cumsum(rates * self._conditions.lengths_s))

    def _stretches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each stretch's user, start and stop. Users' edges differ, or all would pause at once."""
        users = np.array(self._conditions.users)
        turns = self._added_up(self._drawn_share * turns_a_second(self._system, self._conditions))
        count = int(turns[-1] / _TURNS_A_STRETCH) + 1
        places = np.arange(count + 1) - self._rng.random((len(users), 1))
        edges_s = np.interp(places * _TURNS_A_STRETCH, turns, self._edges_s)
        edges_s[:, 0], edges_s[:, -1] = 0, self._system.length_s
        return np.repeat(users, count), edges_s[:, :-1].ravel(), edges_s[:, 1:].ravel()

    def _next_starts_s(self, free_s: np.ndarray) -> np.ndarray:
        if self._every_turn:
            return free_s + self._rng.uniform(*self._conditions.think_s, len(free_s))
        # The quick turns in between are skipped, by taking the wait to have no memory.
        hazard = np.interp(free_s, self._edges_s, self._hazard)
        hazard += self._rng.standard_exponential(len(free_s))
        return np.interp(hazard, self._hazard, self._edges_s)

    def _send(self, users: np.ndarray, starts_s: np.ndarray) -> Turns:
        system, conditions, rng, count = self._system, self._conditions, self._rng, len(users)
        seconds = starts_s.astype(np.int64)
        rows = conditions.row_of_second[seconds]
        draws = rng.random(count) * self._drawn_share[rows]
        fates = self._fates[(self._chances_up_to[rows, :-1] < draws[:, None]).sum(axis=1)]
        kinds, routes = np.divmod(fates, len(conditions.spread))
        served, held, failed = kinds == 0, kinds == 1, kinds >= FIRST_FAILURE

        deviations = -ndtri(rng.random(count) * np.where(served, self._tail[rows, routes], 1))
        logs = conditions.log_median_s[rows, routes] + conditions.spread[routes] * deviations
        first_token_s = conditions.first_token_s[rows, routes]
        if first_token_s.any():
            first_token_s = first_token_s * rng.lognormal(0, _FIRST_TOKEN_SPREAD, count)
        held_s = np.where(held, system.held_until_s[seconds] - starts_s, 0)
        latency_s = np.where(failed, _FAILURE_S, held_s + first_token_s + np.exp(logs))
        outcomes = np.where(latency_s > system.timeout_s, TIMED_OUT, ANSWERED)
        outcomes = np.where(failed, kinds, outcomes)
        ends_s = starts_s + np.minimum(latency_s, system.timeout_s)
        return Turns(
            user=users,
            workload=conditions.workload_of_route[routes],
            outcome=outcomes,
            start_s=starts_s,
            end_s=ends_s,
            free_s=ends_s + self._pauses_s[outcomes],
            first_token_s=np.where(first_token_s > 0, held_s + first_token_s, 0),
        )
