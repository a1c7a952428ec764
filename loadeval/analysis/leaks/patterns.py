"""Patterns in a series of blocks that a straight line would misread: spikes, days and steps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadeval.analysis.series import Column

# With fewer blocks, the filter's window would span so much of the run that it hid a late rise.
MIN_BLOCKS_FOR_SPIKES = 70
SPIKE_NEIGHBOURS = 4  # A block is compared with this many on either side.
SPIKE_USUAL_CHANGES = 4  # A spike lies this many usual block-to-block changes from them.

MIN_DAYS_FOR_CYCLE = 1.5  # With blocks for fewer days, the cycle cannot be told from a slope.

MIN_BLOCKS_FOR_LONE_STEP = 10
# A lone step is this many times the size of any other jump. In a few long blocks any rise looks
# abrupt, so it must then stand out further: by 1 + FEW_BLOCKS / count.
LONE_STEP_RATIO = 2
FEW_BLOCKS = 80
SUDDEN_STEP_BLOCKS = 2  # Even a sudden step may fall inside a block, and so span two.
GRADUAL_STEPS_PER_RUN = 24  # A gradual step may take a 24th of the run.
GRADUAL_STEP_RATIO = 1.1  # It replaces a sudden one only if it is this many times as large.
HOLDS_PER_RUN = 20  # A step must hold for a 20th of the run...
MIN_HOLD_BLOCKS = 2  # ...and for two blocks at least.
STILL_MOVING_SHARE = 0.7  # If the next jump is this share of its size, the step has not ended.
MIN_HELD_SHARE, MAX_HELD_SHARE = 0.7, 1.4  # The lasting change must be about the jump's size.

MIN_BLOCKS_FOR_STAIRS = 12
TREAD_BLOCKS = 3  # The level must be flat for this many blocks on either side of a step up.
TREAD_SPREAD_SHARE = 0.7  # Flat means that the two spreads add up to under this share of the step.
STEP_USUAL_CHANGES = 3  # A smaller step than this many usual block-to-block changes is noise.


def without_spikes(values: Column) -> Column:
    """A Hampel filter, which leaves steps and slopes alone."""
    if len(values) < MIN_BLOCKS_FOR_SPIKES:
        return values
    padded = np.pad(values, SPIKE_NEIGHBOURS, "reflect")
    usual = np.median(sliding_window_view(padded, 2 * SPIKE_NEIGHBOURS + 1), axis=1)
    is_spike = np.abs(values - usual) > SPIKE_USUAL_CHANGES * _usual_change(values)
    return np.where(is_spike, usual, values)


def daily_cycle(numbers: Column, values: Column, per_day: int) -> Column:
    """For each block, how far that time of day usually lies from the day's moving mean."""
    if per_day < 2 or len(values) < MIN_DAYS_FOR_CYCLE * per_day:
        return np.zeros(len(values))
    every_number = np.arange(numbers[0], numbers[-1] + 1)
    gaps_filled = np.interp(every_number, numbers, values)
    day_means = np.convolve(gaps_filled, np.ones(per_day) / per_day, "valid")
    day_centres = every_number[: len(day_means)] + (per_day - 1) / 2
    # The first and the last half-day have no whole day around them.
    has_mean = (numbers >= day_centres[0]) & (numbers <= day_centres[-1])
    offsets = values - np.interp(numbers, day_centres, day_means)
    times_of_day = (numbers % per_day).astype(int)
    usual = np.zeros(per_day)
    for time_of_day in np.unique(times_of_day[has_mean]):
        seen = np.sort(offsets[has_mean & (times_of_day == time_of_day)])
        # This is the median. numpy's own takes many times as long for so few values.
        usual[time_of_day] = (seen[len(seen) // 2] + seen[(len(seen) - 1) // 2]) / 2
    return np.asarray(usual[times_of_day])


def lone_step(values: Column, least_size: float) -> Column | None:
    """What one jump that dwarfs all others has added to each block, if there is such a jump.

    Loading a model or resizing a pool moves the level once, which is no leak. A leak that comes in
    steps has no such jump, so it stays in. So does a jump too late to have settled.
    """
    count = len(values)
    if count < MIN_BLOCKS_FOR_LONE_STEP:
        return None
    smooth = values.copy()
    smooth[1:-1] = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    ratio = max(LONE_STEP_RATIO, 1 + FEW_BLOCKS / count)
    hold_blocks = max(count // HOLDS_PER_RUN, MIN_HOLD_BLOCKS)
    gradual_blocks = max(count // GRADUAL_STEPS_PER_RUN, SUDDEN_STEP_BLOCKS)
    added: Column | None = None
    size_found = 0.0
    for width in sorted({SUDDEN_STEP_BLOCKS, gradual_blocks}):
        # Each jump is the change over `width` blocks, beyond what the usual slope explains.
        jumps = smooth[width:] - smooth[:-width]
        slope = np.median(jumps) / width
        jumps -= slope * width
        start = int(np.argmax(np.abs(jumps)))
        end, jump = start + width, float(jumps[start])

        overlapping = slice(max(start - width, 0), end + 1)
        largest_other = np.abs(np.delete(jumps, overlapping)).max(initial=0)
        to_beat = max(ratio * largest_other, GRADUAL_STEP_RATIO * size_found, least_size)
        next_jump = jumps[min(end, len(jumps) - 1)]
        has_ended = abs(next_jump) < STILL_MOVING_SHARE * abs(jump)
        if abs(jump) <= to_beat or not has_ended or end + hold_blocks > count:
            continue
        # The edge of a spike is a jump too, but it leaves the blocks on either side of it level.
        side = min(hold_blocks, start + 1, count - end)
        before, after = values[start + 1 - side : start + 1], values[end : end + side]
        held = np.median(after) - np.median(before) - slope * (width + side - 1)
        if MIN_HELD_SHARE < held / jump < MAX_HELD_SHARE:
            added, size_found = np.where(np.arange(count) > start, held, 0.0), abs(jump)
            # The blocks within the step are taken down to a straight line across it.
            across = np.linspace(smooth[start], smooth[end] - held, width + 1)
            added[start + 1 : end] = values[start + 1 : end] - across[1:-1]
    return added


def steps_up(times: Column, values: Column, least_size: float) -> tuple[Column, float]:
    """When the level jumped up by at least this much and stayed up, and how far in all."""
    if len(values) < MIN_BLOCKS_FOR_STAIRS:
        return np.empty(0), 0.0
    treads = sliding_window_view(values, TREAD_BLOCKS)
    apart = TREAD_BLOCKS + 1  # One block lies between two treads, since the step may fall in it.
    before, after = treads[:-apart], treads[apart:]
    jumps = after.min(axis=1) - before.max(axis=1)
    is_abrupt = TREAD_SPREAD_SHARE * jumps > np.ptp(after, axis=1) + np.ptp(before, axis=1)
    is_step = is_abrupt & (jumps > max(least_size, STEP_USUAL_CHANGES * _usual_change(values)))
    is_new = is_step & ~np.roll(is_step, 1)  # One step may show at two places in a row.
    return times[TREAD_BLOCKS:-TREAD_BLOCKS][is_new], float(jumps[is_new].sum())


def _usual_change(values: Column) -> float:
    return float(np.median(np.abs(np.diff(values))))
