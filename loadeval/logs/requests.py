"""Requests as columns of numbers, whichever tool logged them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loadeval.analysis.figures import ERROR_KINDS
from loadeval.core.counts import Array

SECOND_NS, MILLISECOND_NS = 10**9, 10**6
# The tool gave up on the request because its test ended. A user waited, but there was no turn.
CUT_OFF = "cut_off"
OUTCOMES = ("ok", CUT_OFF, *ERROR_KINDS, *(f"http_{status}" for status in range(100, 1000)))
OUTCOME_CODES = {outcome: code for code, outcome in enumerate(OUTCOMES)}
OK = OUTCOME_CODES["ok"]
UNKNOWN = -1  # This stands in `right`, `user` and `active_users` where the log does not say.


@dataclass
class Requests:
    start_ns: Array
    elapsed_ns: Array
    workload: Array  # This is a place in the list of workloads.
    outcome: Array  # This is a place in OUTCOMES.
    right: Array  # It is 1 if the answer was right, and 0 if it was wrong.
    user: Array  # Users are numbered from 0.
    active_users: Array  # This many users were running when the request ended.
    line: Array  # This is where the log has the request, for messages.

    @classmethod
    def of(
        cls,
        start_ns: ArrayLike,
        elapsed_ns: ArrayLike,
        workload: ArrayLike = 0,
        outcome: ArrayLike = OK,
        right: ArrayLike = UNKNOWN,
        user: ArrayLike = UNKNOWN,
        active_users: ArrayLike = UNKNOWN,
        line: ArrayLike = 0,
    ) -> Self:
        """A single number in place of a column holds for every request."""
        given = (start_ns, elapsed_ns, workload, outcome, right, user, active_users, line)
        return cls(*(column.astype(np.int64) for column in np.broadcast_arrays(*given)))

    @classmethod
    def joined(cls, parts: Sequence["Requests"]) -> Self:
        if not parts:
            return cls.of([], [])
        return cls(*map(np.concatenate, zip(*(part.columns for part in parts), strict=True)))

    @property
    def columns(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    @property
    def end_ns(self) -> Array:
        return self.start_ns + self.elapsed_ns

    def __len__(self) -> int:
        return len(self.start_ns)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(*(column[rows] for column in self.columns))

    def by_start(self) -> Self:
        return self[np.argsort(self.start_ns, kind="stable")]

    def has_outcome(self, *outcomes: str) -> NDArray[np.bool_]:
        wanted = np.zeros(len(OUTCOMES), bool)
        wanted[[OUTCOME_CODES[outcome] for outcome in outcomes]] = True
        return wanted[self.outcome]
