"""From a resource's line to a verdict and its reason.

`growing` and `stable` each need their own evidence, and whatever has neither is inconclusive.
The numbers here were chosen on the series of `benchmarks/trend.py` and on recordings of real
runtimes. Run both benchmarks after changing one.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loadeval.analysis.leaks.baseline import LEAST_BLOCKS, Baseline, find_baselines
from loadeval.analysis.leaks.fit import fit_line
from loadeval.analysis.leaks.line import Line, Slope, Step
from loadeval.analysis.leaks.trend import Doubt, TrendVerdict
from loadeval.analysis.leaks.units import HOUR, amount_in, slope_in
from loadeval.analysis.series import Column
from loadeval.core.resources import MB, ResourceKind
from loadeval.messages.phrase import Phrase, phrase

# Shares of the level.
LEAST_RISE_SHARE = 0.01  # A smaller rise is never growth.
STABLE_RISE_SHARE = 0.05
LARGEST_STABLE_STEP = 0.25
TINY_RISE = 1e-12  # At a level of zero, a rounding error must still not count as a rise.
# A proved rise of memory by more than this is not stable if it would double the level in time.
LEAST_DOUBLING_BYTES = MB

# Standard errors.
INTERVAL_ERRORS = 2.0  # These are the ends of a slope's interval.
PROOF_ERRORS = 2.5
# Over a short run the budget adds up to nothing, so it leaves no margin for what the fit misses.
SHORT_RUN_PROOF_ERRORS = 4.0
BUDGET_ERRORS = 0.8  # A proved slope must also pass the budget by this much.
# Within this time a collector may pause a leak for much of the run, and memory hardly wanders.
SHORT_RUN_S = 6 * HOUR
# Memory wanders over days, so a longer run's rise may be unsure by this many stable rises.
WANDER_ALLOWANCE = 1.5

# Before a bend, the slope is of the same leak if it is between these shares of the final slope.
SAME_LEAK_SHARES = (0.5, 1.25)
SLOWED_SHARE = 0.5  # A warm-up ends at under this share of its earlier slope.
# Of a rise within this last share of the run, this share must lie above every earlier level.
RECOVERY_SHARE, REGAINED_SHARE = 0.15, 0.5
PAUSED_SHARE = 0.25  # A rise has paused where the level moves by under this share of its due.
SETTLED_SHARE = 1 / 3  # A rise is over if the level has held for this share of the run.
# A climb is over once the level has held for this share of the run. In a week it is a long weekend.
HELD_SHARE, SHORT_RUN_HELD_SHARE = 0.36, 0.5
# A climb by more than this share of the level is never stable. In a week, caches may double it.
FAR_SHARE, SHORT_RUN_FAR_SHARE = 1.0, LARGEST_STABLE_STEP
STEP_HELD_SHARE = 0.05  # A step that has held for this share of the run is not the start of a rise.
EARLIER_SHARE = 0.8  # The samples just before the end may be part of the same rise.
NO_RISE_SHARE = 1e-2  # A bound below this share of the stable rise is not worth quoting.


class Judgement(NamedTuple):
    verdict: TrendVerdict
    reason: Phrase
    slope: Slope
    doubt: Doubt | None = None


@dataclass(frozen=True)
class Thresholds:
    """What a resource must pass to be growing, or stay within to be stable."""

    kind: ResourceKind
    level: float  # This is never negative.
    budget_share: float
    standard_s: float
    life_s: float

    @property
    def budget(self) -> float:
        """The slope allowed, per second."""
        return self.budget_share * self.level / self.standard_s

    @property
    def least_rise(self) -> float:
        return max(LEAST_RISE_SHARE * self.level, self.kind.least_rise, TINY_RISE)

    @property
    def stable_rise(self) -> float:
        return max(STABLE_RISE_SHARE * self.level, self.least_rise)

    @property
    def least_doubling_rise(self) -> float:
        return LEAST_DOUBLING_BYTES if self.kind.unit == "bytes" else LEAST_RISE_SHARE * self.level

    @property
    def least_stairs(self) -> float:
        least = LEAST_DOUBLING_BYTES if self.kind.unit == "bytes" else self.least_rise
        return max(least, LEAST_RISE_SHARE * self.level)

    @property
    def is_short_run(self) -> bool:
        return self.life_s <= SHORT_RUN_S

    @property
    def proof_errors(self) -> float:
        return SHORT_RUN_PROOF_ERRORS if self.is_short_run else PROOF_ERRORS

    def slowest_proved(self, slope: Slope) -> float:
        """The least slope that would be growth, over this stretch and with its error."""
        return max(
            self.proof_errors * slope.error,
            self.budget + BUDGET_ERRORS * slope.error,
            self.least_rise / slope.seconds,
        )

    def matters(self, slope: Slope) -> bool:
        """Whether it would be growth, if it were certain."""
        return slope.per_s > self.budget and slope.rise > self.least_rise


def weigh(thresholds: Thresholds, times: Column, values: Column) -> Judgement:
    """Judge one life's samples after its warm-up."""
    for baseline in find_baselines(times, values, thresholds.least_rise):
        judgement = _weigh_baseline(baseline, thresholds, times, values)
        # A slow saw-tooth can hide a leak in short blocks, yet leave a flat floor in long ones.
        if judgement.doubt is not Doubt.NOISY:
            break
    return judgement


def _weigh_baseline(
    baseline: Baseline, thresholds: Thresholds, times: Column, values: Column
) -> Judgement:
    line, rivals = fit_line(baseline, thresholds.least_rise)
    run = float(times[0]), float(times[-1])
    slope, unit = _latest_slope(line, *run), thresholds.kind.unit
    if slope.per_s > thresholds.slowest_proved(slope) and not _is_recovery(baseline, slope, run):
        how_fast = slope_in(unit, slope.per_s, run[1] - run[0])
        if _is_slowing(line, slope, thresholds, run[0]):
            reason = phrase("leak.slowing", slope=how_fast)
            return Judgement(TrendVerdict.INCONCLUSIVE, reason, slope, Doubt.RISING)
        if _has_paused(baseline, slope):
            reason = phrase("leak.paused", slope=how_fast)
            return Judgement(TrendVerdict.INCONCLUSIVE, reason, slope, Doubt.RISING)
        rise = amount_in(unit, slope.rise)
        reason = phrase("leak.growing", slope=how_fast, rise=rise, since_s=round(slope.start_s))
        return Judgement(TrendVerdict.GROWING, reason, slope)

    uncertainty = INTERVAL_ERRORS * slope.error * (run[1] - run[0])
    most_rise = max(slope.per_s, 0) * (run[1] - run[0]) + uncertainty
    most, allowed = amount_in(unit, most_rise), amount_in(unit, thresholds.stable_rise)
    doubts = (
        (Doubt.RISING, _large_step(line, thresholds)),
        (Doubt.CREEPING, _creep(slope, thresholds)),
        (Doubt.MAY_BE_RISING, _unproved_rise(baseline, [line, *rivals], thresholds, run)),
        (Doubt.MAY_BE_RISING, _recent_climb(line, thresholds, run)),
        (Doubt.MAY_BE_RISING, _stairs(baseline, thresholds)),
        (Doubt.MAY_BE_RISING, _high_end(times, values, line.step, thresholds)),
    )
    for doubt, why in doubts:
        if why:
            return Judgement(TrendVerdict.INCONCLUSIVE, why, slope, doubt)
    if thresholds.is_short_run:
        could_hide_a_leak = most_rise > thresholds.stable_rise
    else:
        could_hide_a_leak = uncertainty > WANDER_ALLOWANCE * thresholds.stable_rise
    if could_hide_a_leak:
        reason = phrase("leak.unbounded", most=most, allowed=allowed)
        return Judgement(TrendVerdict.INCONCLUSIVE, reason, slope, Doubt.NOISY)
    if most_rise < NO_RISE_SHARE * thresholds.stable_rise or not np.ptp(values):
        return Judgement(TrendVerdict.STABLE, phrase("leak.no_rise"), slope)
    return Judgement(TrendVerdict.STABLE, phrase("leak.within", most=most), slope)


def _latest_slope(line: Line, start_s: float, end_s: float) -> Slope:
    """The slope that holds at the end, from the bend at which the line took up anything like it."""
    *earlier, final = (line.slope(*ends) for ends in pairwise([start_s, *line.bends, end_s]))
    low, high = (share * final.per_s for share in SAME_LEAK_SHARES)
    onset_s = final.start_s
    while earlier and low < earlier[-1].per_s < high:
        onset_s = earlier.pop().start_s
    return line.slope(onset_s, end_s)


def _is_recovery(baseline: Baseline, slope: Slope, run: tuple[float, float]) -> bool:
    """Rules out a brief climb back to an earlier level, as when a worker has been replaced."""
    if slope.seconds >= RECOVERY_SHARE * (run[1] - run[0]):
        return False
    earlier_high = np.max(baseline.lows[baseline.times <= slope.start_s])
    return bool(slope.end_value - earlier_high < REGAINED_SHARE * slope.rise)


def _is_slowing(line: Line, slope: Slope, thresholds: Thresholds, start_s: float) -> bool:
    """Rules out a cache that is nearly full. Given time, a slower slope that holds is a leak."""
    if slope.start_s == start_s:
        return False
    has_held = slope.seconds >= SETTLED_SHARE * (slope.end_s - start_s)
    has_slowed = slope.per_s < SLOWED_SHARE * line.slope(start_s, slope.start_s).per_s
    return has_slowed and (thresholds.is_short_run or not has_held)


def _has_paused(baseline: Baseline, slope: Slope) -> bool:
    """Rules out stairs that have ended, through which a line climbs as if they were noise."""
    last_s = SETTLED_SHARE * slope.seconds
    last = baseline.lows[baseline.times >= baseline.times[-1] - last_s]
    return len(last) >= LEAST_BLOCKS and bool(np.ptp(last) < PAUSED_SHARE * slope.per_s * last_s)


def _large_step(line: Line, thresholds: Thresholds) -> Phrase | None:
    step, unit = line.step, thresholds.kind.unit
    if step and step.size > max(LARGEST_STABLE_STEP * abs(step.before), thresholds.least_rise):
        before, after = (amount_in(unit, abs(step.before + size)) for size in (0, step.size))
        return phrase("leak.stepped", before=before, after=after, at_s=round(step.at_s))
    return None


def _creep(slope: Slope, thresholds: Thresholds) -> Phrase | None:
    """A rise that is too small to be called growth, but is certain and will do harm in time."""
    rise, last_s = amount_in(thresholds.kind.unit, slope.rise), round(slope.seconds)
    doubles = slope.per_s * thresholds.standard_s > thresholds.level
    if doubles and slope.lower(PROOF_ERRORS) > 0 and slope.rise > thresholds.least_doubling_rise:
        doubling_s = thresholds.level / slope.per_s
        return phrase("leak.would_double", rise=rise, last_s=last_s, doubling_s=doubling_s)
    # How much is free says nothing of how much is used, so no share of it can be allowed.
    is_falling = slope.lower(BUDGET_ERRORS) > 0 and slope.rise > thresholds.kind.least_rise
    if thresholds.kind.is_free and is_falling:
        return phrase("leak.keeps_falling", rise=rise, last_s=last_s)
    return None


def _unproved_rise(
    baseline: Baseline, lines: list[Line], thresholds: Thresholds, run: tuple[float, float]
) -> Phrase | None:
    """A rise that may be a leak: one that is still going, or that ended too lately to tell.

    The first of `lines` is the likeliest, and the others are its rivals.
    """
    start_s, end_s = run
    slopes = [_latest_slope(line, *run) for line in lines]
    slopes.append(lines[0].slope(end_s - SETTLED_SHARE * (end_s - start_s), end_s))
    for slope in filter(thresholds.matters, slopes):
        if not (thresholds.is_short_run and _is_end_of_warm_up(baseline, slope)):
            rise = amount_in(thresholds.kind.unit, slope.rise)
            return phrase("leak.unproved", rise=rise, last_s=round(slope.seconds))
    return None


def _is_end_of_warm_up(baseline: Baseline, slope: Slope) -> bool:
    """Whether a rise lies mostly in the first third, and is too faint for the line to bend."""
    count = round(SETTLED_SHARE * len(baseline.times))
    later_per_s = np.polyfit(baseline.times[count:], baseline.lows[count:], 1)[0]
    return bool(slope.start_s < baseline.times[count] and later_per_s < SLOWED_SHARE * slope.per_s)


def _recent_climb(line: Line, thresholds: Thresholds, run: tuple[float, float]) -> Phrase | None:
    """A climb may only have paused, for a collector or a weekend, or have met a limit."""
    start_s, end_s = run
    held_share = SHORT_RUN_HELD_SHARE if thresholds.is_short_run else HELD_SHARE
    may_await_collector = thresholds.is_short_run and not thresholds.kind.is_collected
    far_share = SHORT_RUN_FAR_SHARE if may_await_collector else FAR_SHARE
    first, last = line.value_at(start_s), line.value_at(end_s)
    is_far = last - first > max(far_share * abs(first), thresholds.least_rise)
    # Each stretch is taken alone, since a fall, as of the pages of files, may have undone it.
    stretches = [line.slope(*ends) for ends in pairwise([start_s, *line.bends])]
    held_from_s = end_s - held_share * (end_s - start_s)
    recent = max((one.rise for one in stretches if one.end_s > held_from_s), default=0)
    if is_far or recent > thresholds.stable_rise:
        climb = amount_in(thresholds.kind.unit, max(last - first, recent))
        return phrase("leak.climbed", rise=climb)
    return None


def _stairs(baseline: Baseline, thresholds: Thresholds) -> Phrase | None:
    """A short run's level that rises from each third to the next, in steps that no line proves."""
    first, middle, last = (float(np.median(third)) for third in np.array_split(baseline.lows, 3))
    rise = last - first
    is_even = min(middle - first, last - middle) > PAUSED_SHARE * rise
    if thresholds.is_short_run and is_even and rise > thresholds.least_stairs:
        return phrase("leak.climbed", rise=amount_in(thresholds.kind.unit, rise))
    return None


def _high_end(
    times: Column, values: Column, step: Step | None, thresholds: Thresholds
) -> Phrase | None:
    """A run that ends higher than it ever stayed before, which a baseline is slow to show."""
    if step and times[-1] - step.at_s >= STEP_HELD_SHARE * (times[-1] - times[0]):
        values = values + step.size * (times < step.at_s)
    earlier = values[: int(EARLIER_SHARE * len(values))]
    if values[-1] - np.max(earlier) > thresholds.stable_rise:
        return phrase("leak.may_have_begun")
    return None
