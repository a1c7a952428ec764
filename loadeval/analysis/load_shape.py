"""The load at each second, for a run whose load varies. A run under a flat load has no shape.

A profile's load is known from its plan. That of a log or a replay is read from its turns.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from loadeval.analysis.series import MEAN, Column, Series
from loadeval.core.resources import LOAD
from loadeval.core.window import Window
from loadeval.scenario.timeline import Timeline

# One load can stand as the reference for another if it is at least this share of it.
LIKE_LOAD = 0.85
# Latency and failures may grow with this power of the load. Three times the load is 27 times.
STEEPEST_POWER = 3
# Users leave between conversations, so a load lingers for this many mean conversations.
_LINGERING_CONVERSATIONS, _LEAST_LINGER_S, _MOST_LINGER_S = 2, 2, 600
# A log's turns are averaged over about this many, so that chance moves their rate by a tenth.
_TURNS_FOR_RATE = 100
# A log's load varies if its busiest time has this many times the turns of its quietest tenth.
_VARIES_FACTOR, _QUIET_QUANTILE = 2, 0.1
# A target that slows down gets fewer turns from the same users, which is no change of load. So a
# log's users must rise and fall with its turns, by this correlation.
_USERS_FOLLOW = 0.5


@dataclass
class LoadShape:
    levels: Column  # There is one for each second of run time, in any unit.
    linger_s: int
    is_planned: bool  # If so, nothing that the target did has moved it.

    @cached_property
    def borne(self) -> Column:
        """For each second, the highest level whose users may still have been there."""
        from scipy.ndimage import maximum_filter1d

        size = self.linger_s + 2  # The level may also rise within the second.
        return np.asarray(maximum_filter1d(self.levels, size, origin=(size - 1) // 2 - 1))

    @cached_property
    def median(self) -> float:
        """The middle level of the time under load."""
        return float(np.median(self.levels[self.levels > 0]))

    def at(self, start: int, stop: int) -> Column:
        """`borne` for these seconds, the last of which may lie past the end of the run."""
        return self.borne.take(np.arange(start, stop), mode="clip")

    def met_and_peak(self, window: Window) -> tuple[float, float]:
        """The level that the window's average turn met, which no rest dilutes, and its highest."""
        borne = self.at(int(window.start_s), ceil(window.end_s + 1e-9))
        return float(borne @ borne / (borne.sum() or 1)), float(borne.max())

    def mean_between(self, starts_s: Column, ends_s: Column) -> Column:
        so_far = np.append(0, np.cumsum(self.levels))
        before, after = (np.interp(s, np.arange(len(so_far)), so_far) for s in (starts_s, ends_s))
        return np.asarray((after - before) / np.maximum(ends_s - starts_s, 1e-9))


def planned_shape(timeline: Timeline, total: Window) -> LoadShape | None:
    levels = timeline.levels_by_second(ceil(total.end_s))
    after_ramp = levels[ceil(timeline.ramp_s) :]
    if not len(after_ramp) or not np.ptp(after_ramp):
        return None
    return LoadShape(levels, linger_s(total), is_planned=True)


def observed_shape(series: Series, total: Window, is_replay: bool) -> LoadShape | None:
    """A replay's turns come at their recorded times, whatever the target does."""
    answered = np.nan_to_num(series["turns"] - series["failed"])
    if not answered.any():
        return None
    around = np.ones(min(ceil(_TURNS_FOR_RATE / answered.mean()), len(answered)))
    seconds = np.maximum(np.convolve(series["loaded_s"], around, "same"), 1e-9)
    rates = np.convolve(answered, around, "same") / seconds
    if rates.max() <= _VARIES_FACTOR * np.quantile(rates, _QUIET_QUANTILE):
        return None
    if not is_replay:
        users = np.nan_to_num(series.gauges.get((LOAD, "users"), np.zeros((1, 3)))[:, MEAN])
        if not np.ptp(users):
            return None
        users = np.convolve(users * series["loaded_s"], around, "same") / seconds
        if not np.ptp(users) or np.corrcoef(users, rates)[0, 1] < _USERS_FOLLOW:
            return None
    rows = np.searchsorted(series["start_s"], np.arange(ceil(total.end_s)), "right") - 1
    return LoadShape(rates[np.maximum(rows, 0)], linger_s(total), is_planned=False)


def linger_s(total: Window) -> int:
    """By this long after a moment, the conversations that were under way have ended."""
    conversation_s = total.total("user_s") / (total.total("started") or np.inf)
    seconds = ceil(_LINGERING_CONVERSATIONS * conversation_s)
    return min(max(seconds, _LEAST_LINGER_S), _MOST_LINGER_S)
