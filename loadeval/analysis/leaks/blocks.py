"""Samples reduced to one low value for each block of time.

Memory in use is what is live plus garbage and bursts, so a block's low point is nearest to what
is live. Blocks are numbered from 0, and a number is skipped where a block has no samples.
"""

from typing import NamedTuple

import numpy as np

from loadeval.analysis.series import Column

MIN_BLOCKS = 6  # A line through fewer leaves too little over to estimate the noise from.
# A block with under this share of the usual samples may have missed its low point.
MIN_FILLED_SHARE = 0.5
_LAST_SAMPLES = 50  # These give the interval between samples at the end of the run.


class Blocks(NamedTuple):
    numbers: Column
    times: Column  # The mean time of each block's samples.
    lows: Column


def block_numbers(times: Column, block_s: float) -> Column:
    """Each sample's block. They are laid out from the end, so that the last block is whole."""
    half_interval_s = min(float(np.median(np.diff(times[-_LAST_SAMPLES:]))), block_s) / 2
    blocks_from_end = np.floor((times[-1] + half_interval_s - times) / block_s)
    return np.asarray(blocks_from_end[0] - blocks_from_end)


def split_into_blocks(times: Column, values: Column, block_s: float, quantile: float) -> Blocks:
    numbers, starts, counts = np.unique(
        block_numbers(times, block_s), return_index=True, return_counts=True
    )
    if quantile:
        parts = np.split(values, starts[1:])
        lows = np.array([np.sort(part)[int(quantile * len(part))] for part in parts])
    else:
        lows = np.minimum.reduceat(values, starts)
    mean_times = np.add.reduceat(times, starts) / counts
    filled = counts >= MIN_FILLED_SHARE * np.median(counts)
    if filled.sum() < MIN_BLOCKS:
        return Blocks(numbers, mean_times, lows)
    return Blocks(numbers[filled], mean_times[filled], lows[filled])
