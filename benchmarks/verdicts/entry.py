"""An entry of the catalogue: how to make a system, and what the verdict on it should be."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

import numpy as np

from benchmarks.verdicts.draft import Draft
from benchmarks.verdicts.simulate import simulate
from benchmarks.verdicts.system import DAY, HOUR, MINUTE, WEEK
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Part


class Shortest(NamedTuple):
    """The shortest run in which a system is plainly healthy or broken, and why it is not sooner."""

    length_s: int
    reason: str


ANY_LENGTH = Shortest(MINUTE, "")
TOO_FEW_TURNS = Shortest(HOUR, "a minute has too few turns to show it")
OVER_BUDGET = Shortest(HOUR, "one second is more than 0.1% of a minute")
NEEDS_A_NIGHT = Shortest(DAY, "it happens once a night")
NEEDS_DAYS = Shortest(WEEK, "it takes several days to happen")


@dataclass(frozen=True)
class Entry:
    change: Callable[[Draft], None]  # This turns an ordinary system into this one.
    fails: Part | None = None  # It is None for a healthy system.
    shortest: Shortest = ANY_LENGTH
    needs_nab: bool = False

    @property
    def name(self) -> str:
        return self.change.__name__

    def draft(self, length_s: int, seed: int) -> Draft:
        draft = Draft(np.random.default_rng([crc32(self.name.encode()), length_s, seed]), length_s)
        self.change(draft)
        return draft

    def run(self, length_s: int, seed: int) -> Run:
        draft = self.draft(length_s, seed)
        return simulate(draft.system, draft.rng)
