"""The verdict on one resource, and the figures behind it.

docs/reference/stability.md explains each.
"""

from enum import StrEnum
from typing import Self

from msgspec import Struct, structs

from loadeval.messages.phrase import Phrase


class TrendVerdict(StrEnum):
    STABLE = "stable"
    GROWING = "growing"
    INCONCLUSIVE = "inconclusive"


class Doubt(StrEnum):
    """Why a trend is inconclusive."""

    RISING = "rising"  # A large rise is certain, but it was one step or is slowing.
    CREEPING = "creeping"  # A rise is certain, but still too small to be called a leak.
    MAY_BE_RISING = "may_be_rising"
    NOISY = "noisy"
    TOO_SHORT = "too_short"
    UNSAMPLED = "unsampled"  # Samples are missing, or too coarse.
    FEW_COLLECTIONS = "few_collections"
    ALWAYS_ZERO = "always_zero"
    SETTLED = "settled"  # Resident memory leaves a doubt, but the heap after collection is flat.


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
    limit: float | None = None  # This is the value at which it would be exhausted.
    per_conversation: float | None = None  # This is what each conversation leaves behind.
    doubt: Doubt | None = None

    @classmethod
    def unknown(cls, doubt: Doubt, reason: Phrase, unit: str) -> Self:
        """A trend that has no figures."""
        return cls(TrendVerdict.INCONCLUSIVE, reason, unit, doubt=doubt)

    @property
    def rise(self) -> float:
        """From one end of the line to the other."""
        return self.line[1][1] - self.line[0][1] if self.line else 0

    @property
    def is_rising(self) -> bool:
        """Whether a rise is certain, be it a leak or not."""
        return self.verdict is TrendVerdict.GROWING or self.doubt in (Doubt.RISING, Doubt.CREEPING)

    @property
    def held(self) -> bool:
        return self.verdict is TrendVerdict.STABLE or self.doubt is Doubt.SETTLED

    def in_doubt(self, doubt: Doubt, reason: Phrase) -> Self:
        """The same figures as inconclusive, less those that only a leak has."""
        return structs.replace(
            self,
            verdict=TrendVerdict.INCONCLUSIVE,
            reason=reason,
            doubt=doubt,
            onset_s=None,
            exhaustion_s=None,
            limit=None,
            per_conversation=None,
        )
