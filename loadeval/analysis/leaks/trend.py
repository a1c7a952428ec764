"""The verdict on one resource, and the figures behind it. docs/stability.md explains each."""

from enum import StrEnum

from msgspec import Struct

from loadeval.messages.phrase import Phrase


class TrendVerdict(StrEnum):
    STABLE = "stable"
    GROWING = "growing"
    INCONCLUSIVE = "inconclusive"


class Trend(Struct, frozen=True):
    verdict: TrendVerdict
    reason: Phrase
    unit: str  # `units.amount_in` writes an amount in it.
    level: float | None = None
    pace_per_day: float | None = None
    pace_low_per_day: float | None = None
    pace_high_per_day: float | None = None
    budget_per_day: float | None = None
    detectable_per_day: float | None = None  # The slowest leak that the run could have seen.
    onset_s: float | None = None
    exhaustion_s: float | None = None  # It is counted from the end of the line.
    line: list[list[float]] | None = None  # Two points, each [seconds, value].
