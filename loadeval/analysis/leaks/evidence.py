"""From a baseline's slopes to a verdict and its reason.

`growing` and `stable` each need their own evidence, and whatever has neither is inconclusive.
The numbers here were chosen on the series of `benchmarks/trend.py`; run it after changing one.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from loadeval.analysis.leaks.baseline import Baseline, Slope
from loadeval.analysis.leaks.patterns import steps_up
from loadeval.analysis.leaks.trend import TrendVerdict
from loadeval.analysis.leaks.units import DAY, HOUR, Unit, amount_in, slope_in
from loadeval.analysis.series import Column
from loadeval.messages.phrase import Phrase, phrase

# Shares of the level. A smaller rise never matters, and a stable resource rises by no more.
LEAST_RISE_SHARE = 0.01
STABLE_RISE_SHARE = 0.05
TINY_RISE = 1e-12  # At a level of zero, a rounding error must still not count as a rise.

# Standard errors.
INTERVAL_ERRORS = 2.0  # The ends of a slope's interval.
HINT_ERRORS = 1.3  # A slope this far above zero withholds `stable`.
# Growth must pass the budget by this much. It is more than usual because many stretches are
# searched, and more again in a shorter run, over which the budget adds up to no margin.
PROOF_ERRORS_SHORT_RUN = 5.0
PROOF_ERRORS_MEDIUM_RUN = 4.0
PROOF_ERRORS_LONG_RUN = 3.0
PROOF_ERRORS_BRIEF_STRETCH = 4.5  # A brief stretch may lie within one swing of slow noise.
SHORT_RUN_S, LONG_RUN_S = HOUR, 2 * DAY

# The lengths of stretches, as shares of the whole baseline.
OTHER_STRETCHES = (5 / 6, 2 / 3, 1 / 2, 5 / 12, 1 / 4)  # These join the whole, a third and a sixth.
LONG_STRETCH = 0.3  # Only a longer one can bound the rise, and a shorter one needs more proof.
HINTING_STRETCH = 0.2  # A shorter one needs `INTERVAL_ERRORS` even to hint at growth.
SHORTEST_PROVING_STRETCH = 0.1

# What else a proved slope could be.
BUSY_DAY_S = 1.5 * DAY  # A shorter rise may be one day that was busier than the others...
BUSY_DAY_SWING_SHARE = 0.7  # ...unless it is at least this share of the daily swing.
MIN_RISE_IN_DROPS = 3  # In a short run, the rise must be this many times any drop taken out.
# Shares of the proved slope that must be left in other stretches.
KEPT_WITHOUT_LAST_BLOCK = 0.4
KEPT_IN_NOISY_LAST_THIRD = 0.3
KEPT_IN_LAST_THIRD = 0.7
KEPT_AT_THE_END = 0.4
SLOWING_SHARE = 0.5  # A warm-up's last third has under this share of its first half's slope.

# A leak that comes in steps is flat between them.
MIN_STEPS = 3
STEPS_IN_LEAST_RISE = 3  # A step counts if this many of its size would matter.
MAX_RISE_PER_STEPPED_RISE = 3  # The steps must make up a third of the whole rise.
PAUSES_UNTIL_STEPS_END = 4  # They have ended after this many of the longest pause between two.
NO_RISE_SHARE = 1e-4  # A bound below this share of the stable rise is not worth quoting.

# The end of the run is compared with the rest in blocks of each of these shares of the samples.
END_BLOCK_SHARES = (0, 0.005, 0.01, 0.02, 0.04, 0.08)
MIN_END_BLOCKS = 4
EARLIER_SHARE = 0.8  # The blocks just before the end may be part of the same rise.
USUAL_QUANTILE = 0.75


class Judgement(NamedTuple):
    verdict: TrendVerdict
    reason: Phrase
    slope: Slope


@dataclass(frozen=True)
class Thresholds:
    """What a resource must pass to be growing, or stay within to be stable."""

    unit: str
    budget: float  # The slope allowed, per second.
    least_rise: float
    stable_rise: float
    drift: float  # The share by which things outside the target may move the level.
    run_s: float

    @classmethod
    def at(cls, level: float, share_per_s: float, unit: Unit, run_s: float) -> Self:
        least_rise = max(LEAST_RISE_SHARE * level, unit.least_rise, TINY_RISE)
        return cls(
            unit=unit.name,
            budget=share_per_s * level,
            least_rise=least_rise,
            stable_rise=max(STABLE_RISE_SHARE * level, least_rise),
            # A unit's drift is for an hour, and it averages out over a longer run.
            drift=unit.drift * min(1, HOUR / run_s),
            run_s=run_s,
        )

    @property
    def is_short_run(self) -> bool:
        return self.run_s < SHORT_RUN_S

    @property
    def proof_errors(self) -> float:
        if self.is_short_run:
            return PROOF_ERRORS_SHORT_RUN
        return PROOF_ERRORS_MEDIUM_RUN if self.run_s < LONG_RUN_S else PROOF_ERRORS_LONG_RUN


def weigh(
    baselines: list[Baseline], thresholds: Thresholds, times: Column, values: Column
) -> Judgement:
    """Judge the samples by their baselines, of which the last is the quietest."""
    *finer, quietest = (_Evidence(baseline, thresholds) for baseline in baselines)
    if growth := quietest.growth():
        return growth
    # Long blocks are the quietest, but only short ones can show a leak that began late. They are
    # noisier, so their growth counts only if the samples end high too, and not for a lone step.
    settled_s = baselines[-1].settled_s
    growths = [growth for evidence in reversed(finer) if (growth := evidence.growth())]
    after_step = [growth for growth in growths if growth.slope.start_s >= settled_s]
    ends_high = _ends_high(values[times >= settled_s], thresholds)
    if after_step and ends_high:
        return after_step[0]
    steadiness = quietest.steadiness()
    if steadiness.verdict == TrendVerdict.STABLE and (growths or ends_high):
        return _inconclusive(phrase("leak.may_have_begun"), steadiness.slope)
    return steadiness


def _inconclusive(reason: Phrase, slope: Slope) -> Judgement:
    return Judgement(TrendVerdict.INCONCLUSIVE, reason, slope)


def _ends_high(values: Column, thresholds: Thresholds) -> bool:
    """Whether the run ends higher than it ever stayed before, which a baseline is slow to show."""
    for share in END_BLOCK_SHARES:
        block_size = max(int(share * len(values)), 1)
        blocks = len(values) // block_size
        if blocks < MIN_END_BLOCKS:
            break
        lows = values[-blocks * block_size :].reshape(blocks, block_size).min(axis=1)
        earlier = lows[: int(EARLIER_SHARE * blocks)]
        usual, highest = np.quantile(earlier, [USUAL_QUANTILE, 1])
        # A series whose earlier peaks stood far out must pass them by more.
        margin = np.clip(highest - usual, thresholds.least_rise, thresholds.stable_rise)
        if lows[-1] - highest > margin:
            return True
    return False


class _Evidence:
    """One baseline's slopes, over stretches that all reach the end of the run."""

    def __init__(self, baseline: Baseline, thresholds: Thresholds) -> None:
        self._baseline, self._thresholds = baseline, thresholds
        self._whole = baseline.slope_of_last(1)
        self._last_third = baseline.slope_of_last(1 / 3)
        self._last_sixth = baseline.slope_of_last(1 / 6)
        self._since_last_bend = baseline.slope(max(baseline.bends, default=baseline.start_s))
        stretches = [self._whole, self._last_third, self._last_sixth]
        stretches += [baseline.slope(bend_s) for bend_s in baseline.bends]
        stretches += [baseline.slope_of_last(share) for share in OTHER_STRETCHES]
        self._longest_first = sorted(stretches, key=lambda slope: slope.start_s)

    def growth(self) -> Judgement | None:
        """The judgement if some stretch proves a rise, and otherwise None."""
        proved = next(filter(self._proves_growth, self._longest_first), None)
        if proved is None or self._within_drift():
            return None
        # The latest rise gives the onset and the slope that holds now, if it is clear enough.
        slope = self._baseline.latest_rise()
        if slope.lower(INTERVAL_ERRORS) <= self._thresholds.budget:
            slope = proved
        unit = self._thresholds.unit
        how_fast = slope_in(unit, slope.per_s, self._whole.seconds)
        if self._thresholds.is_short_run and self._is_slowing():
            return _inconclusive(phrase("leak.slowing", slope=how_fast), slope)
        rise = amount_in(unit, slope.rise)
        reason = phrase("leak.growing", slope=how_fast, rise=rise, since_s=round(slope.start_s))
        return Judgement(TrendVerdict.GROWING, reason, slope)

    def steadiness(self) -> Judgement:
        """Stable if the lasting rise is bounded, and otherwise inconclusive."""
        unit, stable_rise = self._thresholds.unit, self._thresholds.stable_rise
        # A rise that has ended, as a cache's does, is not lasting. So the bound may come from any
        # long stretch, so long as no shorter one hints at growth.
        long = [s for s in self._longest_first if s.seconds > LONG_STRETCH * self._whole.seconds]
        flattest = min(long, key=self._steepest_likely)
        for slope in self._longest_first[self._longest_first.index(flattest) :]:
            if self._hints_at_growth(slope):
                rise, last_s = amount_in(unit, slope.rise), round(slope.seconds)
                return _inconclusive(phrase("leak.unproved", rise=rise, last_s=last_s), slope)
        most_rise = self._steepest_likely(flattest) * self._whole.seconds
        most, allowed = amount_in(unit, most_rise), amount_in(unit, stable_rise)
        if most_rise > stable_rise:
            return _inconclusive(phrase("leak.unbounded", most=most, allowed=allowed), flattest)
        if steps := self._unfinished_steps():
            return _inconclusive(phrase("leak.between_steps", steps=steps), self._whole)
        if most_rise < NO_RISE_SHARE * stable_rise:
            reason = phrase("leak.no_rise")
        else:
            reason = phrase("leak.bounded", most=most, allowed=allowed)
        return Judgement(TrendVerdict.STABLE, reason, flattest)

    def _proves_growth(self, slope: Slope) -> bool:
        return (
            self._passes_budget(slope)
            and slope.rise > self._thresholds.least_rise
            and slope.seconds >= SHORTEST_PROVING_STRETCH * self._whole.seconds
            and not self._may_be_one_busy_day(slope)
            and not self._may_be_garbage(slope)
            and not self._may_be_a_last_burst(slope)
            and self._goes_on_in_last_third(slope)
            and self._goes_on_at_the_end(slope)
        )

    def _passes_budget(self, slope: Slope) -> bool:
        errors = self._thresholds.proof_errors
        if slope.seconds < LONG_STRETCH * self._whole.seconds:
            errors = max(errors, PROOF_ERRORS_BRIEF_STRETCH)
        return slope.lower(errors) > self._thresholds.budget

    def _may_be_one_busy_day(self, slope: Slope) -> bool:
        """Only the usual daily cycle was taken out, so a busier day leaves a rise behind."""
        is_small = slope.rise < BUSY_DAY_SWING_SHARE * self._baseline.daily_swing
        return slope.seconds < BUSY_DAY_S and is_small

    def _may_be_garbage(self, slope: Slope) -> bool:
        """Rules out garbage that builds up before and after a short run's only collection.

        The collection's drop is taken out as a lone step, which joins the two climbs into one.
        """
        drop = -self._baseline.step
        return self._thresholds.is_short_run and slope.rise < MIN_RISE_IN_DROPS * drop

    def _may_be_a_last_burst(self, slope: Slope) -> bool:
        """Rules out a slope that is mostly due to one high block at the very end."""
        without_last_block = self._baseline.slope(slope.start_s, self._baseline.times[-2])
        return without_last_block.per_s < KEPT_WITHOUT_LAST_BLOCK * slope.per_s

    def _goes_on_in_last_third(self, slope: Slope) -> bool:
        """Rules out a cache that filled early and has levelled off."""
        third = self._last_third
        if slope.seconds <= third.seconds:
            return True
        may_be_as_steep = third.upper(INTERVAL_ERRORS) > slope.per_s
        if may_be_as_steep and third.per_s > KEPT_IN_NOISY_LAST_THIRD * slope.per_s:
            return True
        return third.per_s >= max(KEPT_IN_LAST_THIRD * slope.per_s, self._thresholds.budget)

    def _goes_on_at_the_end(self, slope: Slope) -> bool:
        """Rules out a rise that clearly halted within the last third."""
        in_last_sixth = self._last_sixth.upper(INTERVAL_ERRORS)
        since_last_bend = self._since_last_bend.upper(self._thresholds.proof_errors)
        return min(in_last_sixth, since_last_bend) > KEPT_AT_THE_END * slope.per_s

    def _within_drift(self) -> bool:
        """Whether things outside the target could explain the rise from early to late."""
        values, drift = self._baseline.values, self._thresholds.drift
        first_half, last_sixth = values[: len(values) // 2], values[-len(values) // 6 :]
        return bool(drift and np.median(last_sixth) <= (1 + drift) * np.median(first_half))

    def _is_slowing(self) -> bool:
        first_half = self._baseline.slope(self._baseline.start_s, self._whole.centre_s)
        return self._last_third.upper(errors=1) < SLOWING_SHARE * first_half.per_s

    def _hints_at_growth(self, slope: Slope) -> bool:
        is_brief = slope.seconds < HINTING_STRETCH * self._whole.seconds
        noise = (INTERVAL_ERRORS if is_brief else HINT_ERRORS) * slope.error
        is_steep = slope.per_s > max(self._thresholds.budget, noise)
        return is_steep and slope.rise > self._thresholds.least_rise

    def _steepest_likely(self, slope: Slope) -> float:
        """The top of the slope's interval.

        Among many stretches one will fall by chance, so only a fall of the whole lowers it.
        """
        if slope == self._whole:
            return slope.upper(INTERVAL_ERRORS)
        return max(slope.per_s, 0) + INTERVAL_ERRORS * slope.error

    def _unfinished_steps(self) -> int:
        """How many steps it rose in, if the next may be still to come, and otherwise 0."""
        thresholds, rise = self._thresholds, self._whole.rise
        least_step = thresholds.least_rise / STEPS_IN_LEAST_RISE
        times, stepped_rise = steps_up(self._baseline.times, self._baseline.values, least_step)
        rose_in_steps = len(times) >= MIN_STEPS and rise < MAX_RISE_PER_STEPPED_RISE * stepped_rise
        if not rose_in_steps or rise <= thresholds.stable_rise:
            return 0
        last_pause_s = self._baseline.end_s - times[-1]
        return len(times) if last_pause_s < PAUSES_UNTIL_STEPS_END * np.diff(times).max() else 0
