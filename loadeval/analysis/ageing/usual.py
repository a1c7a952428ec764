"""A workload's usual latency at the load of each second, for a run whose load varies."""

import numpy as np

from loadeval.analysis.by_second import BySecond
from loadeval.analysis.load_shape import LIKE_LOAD, LoadShape
from loadeval.analysis.series import Column
from loadeval.core import measures
from loadeval.core.counts import Array

# The usual level is that of the best quarter of the blocks, so that a spell may last most of a run.
USUAL_QUANTILE = 0.25
TURNS_FOR_LEVEL = 20
_MOST_BLOCKS = 400
# Where no such load brought enough turns, any latency is usual. This is the logarithm of days.
_UNKNOWN = 27.0


def usual_by_load(shape: LoadShape, seconds: BySecond, workload: str) -> Column:
    """For each second, the usual logarithm of a turn's microseconds."""
    turns = seconds.column(measures.ANSWERED, workload)
    logs = seconds.column(measures.LOG_LATENCY, workload) / measures.LOG_SCALE
    bands, borne = _bands(shape.levels), _bands(shape.borne)
    size = max(TURNS_FOR_LEVEL, turns.sum() / _MOST_BLOCKS)
    usual = np.full(len(turns), _UNKNOWN)
    starts, levels = np.zeros(0, np.int64), np.zeros(0)
    # A busier time can stand as the reference too, so the bands are taken from the top down.
    for band in np.unique(bands)[::-1].tolist():
        inside = np.flatnonzero((bands == band) & (turns > 0))
        _, firsts = np.unique((np.cumsum(turns[inside]) - turns[inside]) // size, return_index=True)
        counts, sums = (np.add.reduceat(each[inside], firsts) for each in (turns, logs))
        enough = counts >= TURNS_FOR_LEVEL
        own = sums[enough] / counts[enough]
        starts, levels = np.append(starts, inside[firsts][enough]), np.append(levels, own)
        if not len(levels):
            continue
        best = min(np.quantile(each, USUAL_QUANTILE) for each in (own, levels) if len(each))
        # A target that gets faster was not in a spell before, so no later level is the usual.
        order, wanted = np.argsort(starts), np.flatnonzero(borne == band)
        so_far = np.append(_UNKNOWN, np.minimum.accumulate(levels[order]))
        begun = np.searchsorted(starts[order], wanted + 1, "right")
        usual[wanted] = np.maximum(best, so_far[np.maximum(begun, 1)])
    return usual


def _bands(levels: Column) -> Array:
    """The loads in one band are alike."""
    return np.asarray(np.floor(np.log(np.maximum(levels, 1e-9)) / -np.log(LIKE_LOAD)), np.int64)
