"""How long after a moment a run's latency, errors and answers were back to their earlier level.

Each second is scored by how far its turns lie above or under a limit. The trouble ends where the
running sum of those scores peaks. That is exact to a second, and one stray turn does not move it.
"""

from dataclasses import dataclass
from math import ceil, expm1, inf, log1p, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.load_shape import LIKE_LOAD
from loadeval.analysis.run import Run
from loadeval.analysis.series import Column
from loadeval.core import measures
from loadeval.core.counts import Array

# The target is back for good once this many seconds with turns, and turns, have been as before.
# Any later trouble is another event.
_HOLD_S, _HOLD_TURNS = 30, 100
# Where the time runs out sooner, this many turns must be as before, and this share of the bad ones.
LEAST_TURNS, _LEAST_SHARE_OF_BAD = 10, 0.1
# Failures that are few and far between have stopped once this many that were due have not come.
_MISSED_FAILURES = 6
# The limits leave this much room for chance, in the earlier level and in the turns since.
_STANDARD_ERRORS = 3
# Failures come in clumps, so their usual share may be this many times larger before it counts.
_HABIT_FACTOR = 2
# Chance takes the wrong answers this far past their limit about once in a thousand times.
_STRAY_WRONG = 5
# The mean moves more than the typical turn does, so it gets this many times the room. It must also
# pass this quantile of the earlier rows, in this many more of the rows since than it does not.
_MEAN_ROOM, _MEAN_QUANTILE, _LEAST_SLOW_ROWS = 2, 0.9, 4
_LEAST_USUAL_ROWS = 3


@dataclass(frozen=True)
class Level:
    typical_ms: float | None  # This is the geometric mean of the latencies.
    error_rate: float


class Heavier(NamedTuple):
    """The later seconds that bore a heavier load, which are held against a level of their own."""

    usual: Array
    is_heavier: NDArray[np.bool_]


class Trouble(NamedTuple):
    """How one figure came back. The times count from the moment, and are 0 if it never left."""

    lasted_s: float
    is_over: bool = True  # If not, too few good turns followed to show that it had ended.
    began_s: float = 0.0


@dataclass(frozen=True)
class Recovery:
    latency: Trouble
    errors: Trouble
    before: Level
    since: Level
    seen_s: int  # This many of the seconds since had turns.

    @property
    def recovery_s(self) -> float | None:
        both = (self.latency, self.errors)
        return max(one.lasted_s for one in both) if all(one.is_over for one in both) else None


def recovery_after(
    run: Run, at_s: float, usual: Array, later: Array, heavier: Heavier | None = None
) -> Recovery | None:
    """`usual` lists the seconds that show the earlier level, and `later` those to look at since.

    It is None if either has too few turns.
    """
    answered_before, failed_before, logs_before = (c.sum() for c in _columns(run, usual))
    answered, failed, logs = _columns(run, later)
    turns = answered + failed
    if min(answered_before, turns.sum()) < LEAST_TURNS:
        return None
    limits = np.array(_limits(run, usual, answered.sum()))[:, None]
    if heavier:
        raised = np.array(_limits(run, heavier.usual, answered.sum()))[:, None]
        limits = np.where(heavier.is_heavier, np.maximum(limits, raised), limits)
    (slow, most_failed), times_s = limits, later.astype(float) - at_s

    stray_logs = _STANDARD_ERRORS * _spread(*_columns(run, usual)[::2])
    latency = _trouble(logs - slow * answered, turns, times_s, stray_logs, stray_logs)
    if latency.is_over:
        rest = (later >= at_s + latency.lasted_s) & (~heavier.is_heavier if heavier else True)
        latency = _slow_for_some(run, at_s, usual, later[rest]) or latency
    # One request that is tried again and again is no failure to recover.
    habit = failed_before / (answered_before + failed_before)
    stray_failures = _STANDARD_ERRORS * (1 + sqrt(habit * turns.sum()))
    return Recovery(
        latency,
        _trouble(failed - most_failed * turns, turns, times_s, stray_failures, is_count=True),
        _level(answered_before, failed_before, logs_before),
        _level(answered.sum(), failed.sum(), logs.sum()),
        int(np.count_nonzero(turns)),
    )


def wrong_after(run: Run, at_s: float, usual: Array, later: Array) -> Trouble:
    """The longest trouble of any workload, with wrong answers or with slots that went blank."""
    found, times_s = [Trouble(0)], later.astype(float) - at_s
    for workload in run.scenario.weights:
        answered = run.by_second.column(measures.ANSWERED, workload).astype(float)
        per_turn = run.total.total("ended", workload) / (run.total.total("turns", workload) or inf)
        ended_before, ended = per_turn * answered[usual].sum(), per_turn * answered[later]
        for name in (measures.WRONG, measures.FORGOT) if ended_before >= LEAST_TURNS else ():
            wrong = run.by_second.column(name, workload).astype(float)
            # The one that is added allows for a habit that so few conversations did not show.
            habit = (wrong[usual].sum() + 1) / ended_before
            most = _with_room(habit) + run.scenario.stability.accuracy_fall
            excess = wrong[later] - most * ended
            found.append(_trouble(excess, ended, times_s, _STRAY_WRONG, _STRAY_WRONG, True))
    return max(found)


def as_loaded_before(run: Run, earlier: Array, level: float, most: int) -> Array:
    """The last of these seconds that bore this level, or else a higher one. There may be none."""
    assert run.shape
    answered, levels = run.by_second.column(measures.ANSWERED), run.shape.levels[earlier]
    for top in (level / LIKE_LOAD, inf):
        found = earlier[(levels >= LIKE_LOAD * level) & (levels <= top)][-most:]
        if answered[found].sum() >= LEAST_TURNS:
            return found
    return earlier[:0]


def seconds_between(run: Run, start_s: float, end_s: float) -> Array:
    """The seconds in which the turns of this span ended."""
    return np.arange(max(int(start_s), 0), min(ceil(end_s), run.by_second.length))


def _limits(run: Run, usual: Array, answered_since: float) -> tuple[float, float]:
    """The logarithm of a turn's microseconds, and the share of failures, that are as before."""
    limits, columns = run.scenario.stability, _columns(run, usual)
    answered, failed, logs = (column.sum() for column in columns)
    usual_us = expm1(logs / answered)
    slow_us = usual_us + max(limits.slower_by * usual_us, 1000 * limits.slower_by_ms)
    error = _spread(*columns[::2]) * sqrt(1 / answered + 1 / max(answered_since, 1))
    slow = max(log1p(slow_us), log1p(usual_us) + _STANDARD_ERRORS * error)
    return slow, _with_room(failed / (answered + failed)) + limits.error_rise


def _with_room(habit: float) -> float:
    return min(_HABIT_FACTOR * habit, max((1 + habit) / 2, habit))


def _slow_for_some(run: Run, at_s: float, usual: Array, later: Array) -> Trouble | None:
    """A few users who stay very slow hardly move the typical turn, but they do move the mean.

    Only the rows of the series hold the mean. A row may be a minute, so this finds what lasts.
    """
    limits, means_ms = run.scenario.stability, run.series["mean_ms"]
    before, since = (_rows_within(run, seconds) for seconds in (usual, later))
    if len(before) < _LEAST_USUAL_ROWS:
        return None
    usual_ms, high_ms = np.quantile(means_ms[before], [0.5, _MEAN_QUANTILE])
    room_ms = max(_MEAN_ROOM * limits.slower_by * usual_ms, limits.slower_by_ms)
    votes = np.where(means_ms[since] > max(usual_ms + room_ms, high_ms), 1.0, -1.0)
    times_s, stray = run.series["end_s"][since] - 1 - at_s, _LEAST_SLOW_ROWS - 1
    found = _trouble(votes, run.series["turns"][since], times_s, stray, stray)
    return found if found.lasted_s else None


def _rows_within(run: Run, seconds: Array) -> Array:
    """The rows of the series that have answers, and lie wholly in these seconds."""
    if not len(seconds):
        return seconds
    series = run.series
    rows = np.arange(*np.searchsorted(series["start_s"], [seconds[0], seconds[-1] + 1]))
    first, stop = series["start_s"][rows].round(), series["end_s"][rows].round()
    is_whole = np.searchsorted(seconds, stop) - np.searchsorted(seconds, first) == stop - first
    return np.asarray(rows[is_whole & np.isfinite(series["mean_ms"][rows])])


def _trouble(
    excess: Column,
    turns: Column,
    times_s: Column,
    by_chance: float,
    harmless: float = 0,
    is_count: bool = False,
) -> Trouble:
    """`times_s` are the starts of the seconds.

    A sum of up to `harmless` is no trouble, and nor is one of up to `by_chance` at the very end.
    """
    so_far = np.append(0, np.cumsum(excess))
    places = np.arange(len(so_far))
    is_peak = np.append(True, so_far[1:] > np.maximum.accumulate(so_far)[:-1])
    last_peak = np.maximum.accumulate(np.where(is_peak, places, 0))
    all_turns, busy_s = (np.append(0, np.cumsum(each)) for each in (turns, turns > 0))
    bad_turns, peak = all_turns[last_peak], so_far[last_peak]
    good_turns, good_s = all_turns - bad_turns, busy_s - busy_s[last_peak]
    is_no_lull = good_turns * peak >= _MISSED_FAILURES * bad_turns
    is_no_lull |= (peak <= _STANDARD_ERRORS) | (not is_count)
    held = (good_turns >= _HOLD_TURNS) & (good_s >= _HOLD_S) & is_no_lull
    at = int(held.argmax()) if held.any() else -1
    is_long = good_turns[at] >= max(LEAST_TURNS, _LEAST_SHARE_OF_BAD * bad_turns[at])
    is_over = bool(held.any() or (is_long and is_no_lull[at]))
    if peak[at] <= (harmless if is_over else by_chance):
        return Trouble(0.0)
    stop = last_peak[at]
    return Trouble(float(times_s[stop - 1] + 1), is_over, float(times_s[so_far[:stop].argmin()]))


def _columns(run: Run, seconds: Array) -> tuple[Column, Column, Column]:
    names = (measures.ANSWERED, measures.FAILED, measures.LOG_LATENCY)
    answered, failed, logs = (run.by_second.column(name)[seconds].astype(float) for name in names)
    return answered, failed, logs / measures.LOG_SCALE


def _spread(answered: Column, logs: Column) -> float:
    """The standard deviation of one turn's logarithm, from how the seconds differ."""
    busy = answered > 0
    apart = logs[busy] - answered[busy] * logs.sum() / answered.sum()
    return sqrt(float(np.mean(apart**2 / answered[busy])))


def _level(answered: float, failed: float, logs: float) -> Level:
    typical_ms = expm1(logs / answered) / 1000 if answered else None
    return Level(typical_ms, float(failed / (answered + failed)))
