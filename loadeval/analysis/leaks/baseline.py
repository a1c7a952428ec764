"""A resource's baseline: what is left once peaks, the daily cycle and one step are taken out."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loadeval.analysis.leaks.blocks import MIN_BLOCKS, block_numbers, split_into_blocks
from loadeval.analysis.leaks.noise import fit_bent_line, noise_covariance
from loadeval.analysis.leaks.patterns import daily_cycle, lone_step, without_spikes
from loadeval.analysis.leaks.units import DAY, HOUR
from loadeval.analysis.series import Column

MAX_BLOCKS = 170  # This is a week's hours, with a little to spare.
MIN_SLOPE_BLOCKS = 3  # Two blocks lie on a line whatever their noise.
BLOCK_DOUBLINGS = 5  # How many sizes of block are tried, each twice the last.
# A longer block is kept only if it cuts the slope's error to this share of the best so far.
QUIETER_SHARE = 0.6
LOW_QUANTILE = 0.1  # Where the noise has heavy tails, this is steadier than the minimum.
ALIKE_SLOPE_RATIO = 4  # Two slopes within this factor of each other are taken for one leak.

DAILY_CYCLE_FROM_S = 2 * DAY  # Each time of day must be seen twice to be known as usual.
# Each of these divides a day, so that like hours can be compared.
DAILY_BLOCKS_S = tuple(hours * HOUR for hours in (0.5, 1, 2, 4, 8, 12, 24))
JITTER_SHARE = 0.99  # Samples that come a little over an hour apart may still have hourly blocks.
# Days differ most in their busy hours, so one view keeps only this share, the quietest.
QUIET_SHARE = 0.35
MAX_QUIET_BLOCK_S = 2 * HOUR  # Longer blocks would mix quiet hours with busy ones.
MIN_BLOCKS_FOR_QUIET_HOURS = 3 * MIN_BLOCKS  # About a third of them are kept.
MIN_CYCLE_IN_LEAST_RISES = 2  # A flatter cycle has no hours that are really quiet.


@dataclass(frozen=True)
class Slope:
    """A straight line through a stretch of a baseline."""

    start_s: float
    seconds: float
    per_s: float
    error: float  # The standard error of `per_s`.
    # The line passes through the mean of the stretch's times and values.
    centre_s: float
    centre_value: float

    @property
    def rise(self) -> float:
        return self.per_s * self.seconds

    def lower(self, errors: float) -> float:
        return self.per_s - errors * self.error

    def upper(self, errors: float) -> float:
        return self.per_s + errors * self.error

    def value_at(self, at_s: float) -> float:
        return self.centre_value + self.per_s * (at_s - self.centre_s)


class View(NamedTuple):
    """One way to reduce samples to blocks."""

    block_s: float
    quantile: float = 0.0
    quiet_hours_only: bool = False


class Baseline:
    """A low quantile of each block of time, and a model of the noise in those."""

    def __init__(self, times: Column, values: Column, view: View, least_rise: float) -> None:
        self.start_s, self.end_s = float(times[0]), float(times[-1])
        self.block_s = view.block_s
        numbers, self.times, lows = split_into_blocks(times, values, view.block_s, view.quantile)
        lows = without_spikes(lows)
        has_days = self.end_s - self.start_s >= DAILY_CYCLE_FROM_S
        per_day = round(DAY / view.block_s) if has_days else 1
        cycle = daily_cycle(numbers, lows, per_day)

        self.step = 0.0  # The size of the lone step that was taken out. A drop is negative.
        self.settled_s = self.start_s  # The time by which that step was over.
        # A step bends the estimate of the cycle, and the cycle's steep hours can hide a step. So
        # the step is sought both with the cycle and without, and the cycle is then estimated anew.
        for candidate in (lows, lows - cycle):
            if (added := lone_step(candidate, least_rise)) is not None:
                self.step = float(added[-1])
                self.settled_s = float(self.times[np.argmax(added == self.step)])
                lows = lows - added + self.step
                cycle = daily_cycle(numbers, lows, per_day)
                break
        self.values = without_spikes(lows - cycle)
        lower_quartile, upper_quartile = np.quantile(cycle, [0.25, 0.75])
        self.daily_swing = float(upper_quartile - lower_quartile)

        if view.quiet_hours_only and np.ptp(cycle) > MIN_CYCLE_IN_LEAST_RISES * least_rise:
            quiet = cycle <= np.quantile(cycle, QUIET_SHARE)
            numbers, self.times, self.values = numbers[quiet], self.times[quiet], self.values[quiet]
        self.bends, residuals = fit_bent_line(self.times, self.values)
        self._covariance = noise_covariance(numbers, residuals, len(self.bends))

    def slope(self, start_s: float, end_s: float = np.inf) -> Slope:
        """Least squares over the blocks in a stretch, which is widened if it holds too few."""
        stop = max(MIN_SLOPE_BLOCKS, int(np.searchsorted(self.times, end_s, "right")))
        first = min(int(np.searchsorted(self.times, start_s)), stop - MIN_SLOPE_BLOCKS)
        times, values = self.times[first:stop], self.values[first:stop]
        # The slope is a weighted sum of the values, so their covariance gives its variance.
        weights = (times - times.mean()) / (times.var() * len(times))
        variance = weights @ self._covariance[first:stop, first:stop] @ weights
        start_s = max(min(start_s, float(times[0])), self.start_s)
        return Slope(
            start_s=start_s,
            seconds=min(end_s, self.end_s) - start_s,
            per_s=float(weights @ (values - values[0])),
            error=float(np.sqrt(max(variance, 0))),
            centre_s=float(times.mean()),
            centre_value=float(values.mean()),
        )

    def slope_of_last(self, share: float) -> Slope:
        return self.slope(self.end_s - share * (self.end_s - self.start_s))

    def latest_rise(self) -> Slope:
        """The slope from the bend at which the line took up anything like its final slope."""
        starts = [self.start_s, *self.bends]
        final = self.slope(starts[-1])
        for start_s, end_s in pairwise(starts):
            per_s = self.slope(start_s, end_s).per_s
            if final.per_s / ALIKE_SLOPE_RATIO < per_s < final.per_s * ALIKE_SLOPE_RATIO:
                return self.slope(start_s)
        return final


def find_baselines(times: Column, values: Column, least_rise: float) -> list[Baseline]:
    """Baselines of ever longer blocks, each much quieter than the one before.

    Garbage builds up between collections, so only a block that spans a collection shows what is
    live. How long that takes is not known, so several lengths are tried.
    """
    baselines: list[Baseline] = []
    least_error = np.inf
    for view in _views(times):
        needed = MIN_BLOCKS_FOR_QUIET_HOURS if view.quiet_hours_only else MIN_BLOCKS
        if len(np.unique(block_numbers(times, view.block_s))) < needed:
            continue
        baseline = Baseline(times, values, view, least_rise)
        error = baseline.slope_of_last(1).error
        if error < QUIETER_SHARE * least_error:
            baselines.append(baseline)
            least_error = error
    return baselines


def _views(times: Column) -> list[View]:
    """The views to try, with the shortest blocks first."""
    interval_s = float(np.median(np.diff(times)))
    span_s = float(times[-1] - times[0]) + interval_s
    has_days = span_s >= DAILY_CYCLE_FROM_S
    if has_days:
        shortest_s = max(span_s / MAX_BLOCKS, JITTER_SHARE * interval_s)
        whole_days = _doublings(DAY * np.ceil(shortest_s / DAY))
        sizes = sorted({size for size in (*DAILY_BLOCKS_S, *whole_days) if size >= shortest_s})
    else:
        samples_per_block = np.ceil(span_s / interval_s / MAX_BLOCKS)
        sizes = _doublings(interval_s * samples_per_block)
    views = [View(sizes[0], LOW_QUANTILE)]
    if has_days and sizes[0] <= MAX_QUIET_BLOCK_S:
        views.append(View(sizes[0], LOW_QUANTILE, quiet_hours_only=True))
    return views + [View(size) for size in sizes]


def _doublings(seconds: float) -> list[float]:
    return [float(seconds * 2**power) for power in range(BLOCK_DOUBLINGS)]
