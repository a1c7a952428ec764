"""A resource's baseline: one low value for each block of time.

Memory in use is what is live plus garbage, bursts and whatever follows the day's traffic. So the
low point of a block is nearest to what is live, provided that the block is long enough to hold
one. How long that is cannot be known, so several lengths are tried and the smoothest is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.leaks.units import DAY, HOUR
from loadeval.analysis.series import Column

MOST_BLOCKS = 85  # This is a week in blocks of two hours, with a little to spare.
LEAST_BLOCKS = 6  # A line through fewer leaves too little over to measure the noise from.
# A block with under this share of the usual samples may have missed its low point.
LEAST_FILLED_SHARE = 0.5
# Where the noise has heavy tails, the low quantile is steadier. Under garbage, the minimum is.
LOW_QUANTILES = (0.1, 0.0)
# Roughness under this share of the least rise hides nothing, and is not worth longer blocks.
SMOOTH_SHARE = 0.05
# A spike stands this many usual changes above both of its neighbours. Few blocks show no usual one.
SPIKE_USUAL_CHANGES, LEAST_BLOCKS_FOR_SPIKES = 3, 20

DAILY_CYCLE_FROM_S = 2 * DAY  # Each time of day must be seen twice to be known as usual.
# Each of these divides a day, so that every day is cut up alike.
DAILY_BLOCKS_S = tuple(hours * HOUR for hours in (1, 2, 4, 8, 12, 24))
# Days differ most in their busy hours, so one baseline keeps only this share, the quietest.
QUIET_SHARE = 1 / 3
LONGEST_QUIET_BLOCK_S = 4 * HOUR  # Longer blocks would mix quiet hours with busy ones.


@dataclass(frozen=True)
class Baseline:
    block_s: float
    numbers: Column  # Blocks are counted from the end, and one without samples is skipped.
    times: Column  # This is the mean time of each block's samples.
    lows: Column

    @property
    def seconds_each(self) -> float:
        return float(self.times[-1] - self.times[0]) / (len(self.times) - 1)

    @property
    def leaves_out_busy_hours(self) -> bool:
        return self.seconds_each > LONGEST_QUIET_BLOCK_S

    @cached_property
    def roughness(self) -> float:
        """How much the change from block to block varies. Few blocks may agree by chance."""
        changes, pauses = np.diff(self.lows), np.diff(self.times)
        scatter = np.mean(np.abs(changes - pauses * np.median(changes / pauses)))
        return float(scatter) * (1 + 2 / len(changes))


def find_baselines(times: Column, values: Column, least_rise: float) -> list[Baseline]:
    """The baseline that shows most, and then any that is coarser but smoother.

    The samples are in time order, and there are at least three.
    """
    baselines = [found for found in _baselines(times, values) if len(found.lows) >= LEAST_BLOCKS]
    if not baselines:
        each_s = float(np.median(np.diff(times)))
        return [Baseline(each_s, np.arange(len(times), dtype=float), times, values)]
    # Averaging makes even white noise smoother by the root of the length, which is no gain.
    floor = SMOOTH_SHARE * least_rise
    best = min(baselines, key=lambda one: (one.roughness + floor) * one.seconds_each**0.5)
    smoothest = min(baselines, key=lambda baseline: baseline.roughness)
    return [best] if smoothest is best else [best, smoothest]


def _baselines(times: Column, values: Column) -> Iterator[Baseline]:
    interval_s = float(np.median(np.diff(times)))
    span_s = float(times[-1] - times[0]) + interval_s
    has_days = span_s >= DAILY_CYCLE_FROM_S
    if has_days:
        sizes = [*DAILY_BLOCKS_S, *_doublings(2 * DAY, span_s)]
    else:
        sizes = _doublings(interval_s * np.ceil(span_s / interval_s / MOST_BLOCKS), span_s)
        sizes.append(span_s / LEAST_BLOCKS)
    by_value = np.argsort(values)
    for block_s in sizes:
        if LEAST_BLOCKS <= round(span_s / block_s) <= MOST_BLOCKS:
            # Blocks are laid out from the end, so that the last one is whole.
            numbers = np.ceil((times - times[-1] - min(interval_s, block_s) / 2) / block_s)
            for baseline in _low_points(times, values, numbers, by_value, block_s):
                yield baseline
                if has_days and block_s <= LONGEST_QUIET_BLOCK_S:
                    yield _quiet_hours(baseline)


def _doublings(block_s: float, span_s: float) -> list[float]:
    return [float(block_s * 2**power) for power in range(int(np.log2(span_s / block_s + 1)))]


def _low_points(
    times: Column, values: Column, numbers: Column, by_value: NDArray[np.intp], block_s: float
) -> Iterator[Baseline]:
    blocks, starts, counts = np.unique(numbers, return_index=True, return_counts=True)
    # The samples are put in order of block, and within each block in order of value.
    in_order = values[by_value[np.argsort(numbers[by_value].astype(np.int16), kind="stable")]]
    mean_times = np.add.reduceat(times, starts) / counts
    filled = counts >= LEAST_FILLED_SHARE * np.median(counts)
    for quantile in LOW_QUANTILES:
        lows = in_order[starts + (quantile * counts).astype(int)]
        yield Baseline(block_s, blocks[filled], mean_times[filled], _without_spikes(lows[filled]))


def _without_spikes(lows: Column) -> Column:
    """A burst can fill a whole block. Left in, it would pass for noise throughout the run."""
    if len(lows) < LEAST_BLOCKS_FOR_SPIKES:
        return lows
    neighbours = np.maximum(lows[:-2], lows[2:])
    is_spike = lows[1:-1] - neighbours > SPIKE_USUAL_CHANGES * np.median(np.abs(np.diff(lows)))
    return np.concatenate([lows[:1], np.where(is_spike, neighbours, lows[1:-1]), lows[-1:]])


def _quiet_hours(baseline: Baseline) -> Baseline:
    """Only the blocks at the times of day that are usually lowest, less what is usual for each."""
    per_day = round(DAY / baseline.block_s)
    every_number = np.arange(baseline.numbers[0], baseline.numbers[-1] + 1)
    changes = np.diff(np.interp(every_number, baseline.numbers, baseline.lows))
    if len(changes) < per_day:
        return baseline
    # The median change into each time of day is untouched by a step, a leak or a weekend.
    usual_changes = np.array([np.median(changes[at::per_day]) for at in range(per_day)])
    cycle = np.cumsum(usual_changes - usual_changes.mean())
    usual = cycle[(baseline.numbers - baseline.numbers[0] - 1).astype(int) % per_day]
    quiet = usual <= np.quantile(cycle, QUIET_SHARE)
    lows = baseline.lows - (usual - cycle.min())
    return Baseline(baseline.block_s, baseline.numbers[quiet], baseline.times[quiet], lows[quiet])
