"""When a run's spikes came: the times of load well above the level before them."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from loadeval.analysis.formulas import spans_where
from loadeval.analysis.load_shape import LoadShape
from loadeval.analysis.run import Run

# A stage is a spike at this many times the level that the load rose from.
_STAGE_FACTOR = 1.5
# A curve has no stages and is never level. There it takes the first figure, times its median, and
# the second, times the median of the hours around it.
_CURVE_FACTOR, _LOCAL_FACTOR = 3, 2
# A high load that lasts longer than this is a busy time of day.
_LONGEST_S = 7200
_LOCAL_POINTS = 49  # The median of the hours around a moment is taken from this many.


class Spike(NamedTuple):
    name: str
    start_s: float
    end_s: float
    base: float  # This is the level before it.

    def is_busy_time(self, shape: LoadShape) -> bool:
        """Whether it is too long, or too usual, to be called a spike. Office hours are both."""
        levels = shape.levels[int(self.start_s) : ceil(self.end_s)]
        is_usual = len(levels) and np.quantile(levels, 0.75) <= shape.median
        return bool(is_usual or len(levels) > _LONGEST_S)


def spikes_of(run: Run, shape: LoadShape) -> Iterator[Spike]:
    """These come in the order of their ends."""
    return _of_stages(run) if isinstance(run.scenario.load.profile, list) else _of_curve(shape)


def _of_stages(run: Run) -> Iterator[Spike]:
    """A spike lasts until the load is under the level that made it one, and may hold another.

    The load may climb to it by steps. Rests are passed over. A load that stays up is no spike.
    """
    climb: list[float] = []  # These are the levels since the load last fell, or became a spike.
    under_way: list[Spike] = []
    for stage in run.timeline.stages(run.total.end_s):
        while under_way and stage.last < _STAGE_FACTOR * under_way[-1].base:
            spike = under_way.pop()
            is_slope_down = stage.first >= _STAGE_FACTOR * spike.base
            yield spike._replace(end_s=stage.end_s if is_slope_down else stage.start_s)
        base = next((one for one in reversed(climb) if stage.last >= _STAGE_FACTOR * one), 0)
        if base:
            under_way.append(Spike(stage.name, stage.start_s, stage.end_s, base))
        elif under_way and not under_way[-1].name:
            under_way[-1] = under_way[-1]._replace(name=stage.name)
        if base or (climb and 0 < stage.last < climb[-1]):
            climb = []
        if stage.last and stage.last not in climb[-1:]:
            climb.append(stage.last)


def _of_curve(shape: LoadShape) -> Iterator[Spike]:
    from scipy.ndimage import median_filter

    levels = shape.levels
    step = ceil(min(2 * _LONGEST_S, len(levels)) / _LOCAL_POINTS)
    local = median_filter(levels[::step], _LOCAL_POINTS, mode="mirror").repeat(step)[: len(levels)]
    high = levels > np.maximum(_CURVE_FACTOR * shape.median, _LOCAL_FACTOR * local)
    for first, stop in spans_where(high):
        yield Spike("", float(first), float(stop), max(shape.median, float(local[first])))
