"""From a baseline's paces to a verdict and its reason."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from loadeval.analysis.leaks.fit import DAY, HOUR, Baseline, Slope
from loadeval.analysis.leaks.units import Unit
from loadeval.analysis.series import Column
from loadeval.messages.formatting import format_duration

# In standard errors: the ends of a pace's interval, and enough of a rise to withhold `stable`.
BOUND, HINT = 2.0, 1.3


class Judgement(NamedTuple):
    verdict: str
    reason: str
    pace: Slope


@dataclass(frozen=True)
class Thresholds:
    """What a resource must pass to be growing, or stay within to be stable."""

    unit: Unit
    budget: float  # a pace, per second
    floor: float  # a rise
    tolerance: float  # a rise
    drift: float  # a share of the level
    run_s: float

    @classmethod
    def at(cls, level: float, share_per_s: float, unit: Unit, run_s: float) -> Self:
        floor = max(0.01 * level, unit.floor, 1e-12)
        drift = unit.drift * min(1, HOUR / run_s)
        return cls(unit, share_per_s * level, floor, max(0.05 * level, floor), drift, run_s)

    @property
    def short(self) -> bool:
        return self.run_s < HOUR

    @property
    def proof(self) -> float:
        """Standard errors: many stretches are searched, and the budget is no margin over hours."""
        return 5.0 if self.short else 4.0 if self.run_s < 2 * DAY else 3.0


def weigh(
    baselines: list[Baseline], thresholds: Thresholds, times: Column, values: Column
) -> Judgement:
    *finer, quietest = (_Evidence(baseline, thresholds) for baseline in baselines)
    if found := quietest.growth():
        return found
    found = quietest.steadiness()
    settled_s = baselines[-1].settled_s
    # Long blocks are the quietest, but only short ones can show a leak that began late.
    growths = [growth for evidence in reversed(finer) if (growth := evidence.growth())]
    late = next((growth for growth in growths if growth.pace.start_s >= settled_s), None)
    high = _ends_high(values[times >= settled_s], thresholds)
    if late and high:
        return late
    if found.verdict == "stable" and (growths or high):
        return Judgement("inconclusive", "It may have begun to rise; run for longer.", found.pace)
    return found


def _ends_high(values: Column, thresholds: Thresholds) -> bool:
    """Whether the run ends higher than it ever stayed before, which blocks are slow to show."""
    for share in (0, 0.005, 0.01, 0.02, 0.04, 0.08):
        size = max(int(share * len(values)), 1)
        count = len(values) // size
        if count < 4:
            break
        lows = values[-count * size :].reshape(count, size).min(axis=1)
        usual, highest = np.quantile(lows[: int(0.8 * count)], [0.75, 1])
        if lows[-1] - highest > np.clip(highest - usual, thresholds.floor, thresholds.tolerance):
            return True
    return False


class _Evidence:
    """The baseline's pace over stretches that all reach the end."""

    def __init__(self, baseline: Baseline, thresholds: Thresholds) -> None:
        self.baseline, self.thresholds = baseline, thresholds
        self.whole, self.third, self.sixth = map(baseline.last, (1, 1 / 3, 1 / 6))
        self.since_bend = baseline.pace(max(baseline.bends, default=baseline.start_s))
        self.stretches = [self.whole, self.third, self.sixth, *map(baseline.pace, baseline.bends)]
        self.stretches += map(baseline.last, (5 / 6, 2 / 3, 1 / 2, 5 / 12, 1 / 4))
        self.stretches.sort(key=lambda pace: pace.start_s)

    def growth(self) -> Judgement | None:
        thresholds, baseline = self.thresholds, self.baseline
        proved = next(filter(self._proves_growth, self.stretches), None)
        if proved is None or not self._beyond_drift():
            return None
        pace = baseline.latest_rise()  # gives the onset, and the pace that holds now
        if pace.bound(-BOUND) <= thresholds.budget:
            pace = proved
        rate = thresholds.unit.format_pace(pace.value, self.whole.seconds)
        first_half = baseline.pace(baseline.start_s, self.whole.through[0])
        if thresholds.short and self.third.bound(1) < 0.5 * first_half.value:
            reason = f"It rises by {rate} but is slowing, as in a warm-up; run for longer."
            return Judgement("inconclusive", reason, pace)
        rise, since = thresholds.unit.format(pace.rise), format_duration(round(pace.start_s))
        return Judgement("growing", f"It rises by {rate}, {rise} since {since} into the run.", pace)

    def _proves_growth(self, pace: Slope) -> bool:
        thresholds, baseline, third = self.thresholds, self.baseline, self.third
        # A brief stretch can lie within one swing of a wander.
        proof = (
            max(thresholds.proof, 4.5)
            if pace.seconds < 0.3 * self.whole.seconds
            else thresholds.proof
        )
        if pace.bound(-proof) <= thresholds.budget or pace.rise <= thresholds.floor:
            return False
        if pace.seconds < 0.1 * self.whole.seconds:
            return False
        if pace.seconds < 1.5 * DAY and pace.rise < 0.7 * baseline.swing:
            return False  # one busy day
        if thresholds.short and pace.rise < -3 * baseline.step:
            return False  # two teeth of a sawtooth
        if baseline.pace(pace.start_s, baseline.times[-2]).value < 0.4 * pace.value:
            return False  # a burst in the last block
        # It must go on: through the last third, and with no clear halt after that.
        if pace.seconds > third.seconds:
            steady = third.value > 0.3 * pace.value and third.bound(BOUND) > pace.value
            if not steady and third.value < max(0.7 * pace.value, thresholds.budget):
                return False
        return (
            min(self.sixth.bound(BOUND), self.since_bend.bound(thresholds.proof)) > 0.4 * pace.value
        )

    def _beyond_drift(self) -> bool:
        values, drift = self.baseline.values, self.thresholds.drift
        early, late = np.median(values[: len(values) // 2]), np.median(values[-len(values) // 6 :])
        return not drift or bool(late > (1 + drift) * early)

    def hints_at_growth(self, pace: Slope) -> bool:
        errors = BOUND if pace.seconds < 0.2 * self.whole.seconds else HINT
        return pace.rise > self.thresholds.floor and pace.value > max(
            self.thresholds.budget, errors * pace.error
        )

    def _most(self, pace: Slope) -> float:
        """The top of the interval. Among many stretches one falls by draw, which earns nothing."""
        return pace.bound(BOUND) if pace == self.whole else max(pace.value, 0) + BOUND * pace.error

    def steadiness(self) -> Judgement:
        thresholds, size, span = self.thresholds, self.thresholds.unit.format, self.whole.seconds
        # A rise that has ended, as a cache's does, is not lasting: any long stretch may speak.
        long = [pace for pace in self.stretches if pace.seconds > 0.3 * span]
        best = min(long, key=self._most)
        for pace in self.stretches[self.stretches.index(best) :]:
            if self.hints_at_growth(pace):
                rise, last = size(pace.rise), format_duration(round(pace.seconds))
                reason = f"It rose by {rise} in the last {last}, which does not yet prove a leak."
                return Judgement("inconclusive", reason, pace)
        bound, allowed = self._most(best) * span, size(thresholds.tolerance)
        if bound > thresholds.tolerance:
            reason = f"Its lasting rise may be up to {size(bound)}; stable is within {allowed}."
            return Judgement("inconclusive", reason, best)
        stairs, climbed = self.baseline.stairs(thresholds.floor / 3)
        if len(stairs) >= 3 and thresholds.tolerance < self.whole.rise < 3 * climbed:
            pause = self.baseline.end_s - stairs[-1]
            if pause < 4 * np.diff(stairs).max():
                reason = f"It rose in {len(stairs)} steps, and may only be between two of them."
                return Judgement("inconclusive", reason, self.whole)
        if bound < 1e-4 * thresholds.tolerance:
            return Judgement("stable", "It has no lasting rise.", best)
        reason = f"Any lasting rise is under {size(bound)}, within the {allowed} allowed."
        return Judgement("stable", reason, best)
