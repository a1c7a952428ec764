"""How long after a moment a run's latency and errors were back to their earlier level.

Each second is scored by how far its turns lie above or under a limit. The trouble ends where the
running sum of those scores peaks. That is exact to a second, and one stray turn does not move it.
"""

from dataclasses import dataclass
from math import ceil, expm1, log1p, sqrt

import numpy as np

from loadeval.analysis.run import Run
from loadeval.analysis.series import Column
from loadeval.core import measures
from loadeval.core.counts import Array

# The target is back for good once this many seconds with turns, and turns, have been as before.
# Any later trouble is another event.
_HOLD_S, _HOLD_TURNS = 30, 100
# Where the time runs out sooner, this many turns must be as before, and this share of the bad ones.
LEAST_TURNS, _LEAST_SHARE_OF_BAD = 10, 0.1
# The limits leave this much room for chance, in the earlier level and in the turns since.
_STANDARD_ERRORS = 3
# Failures come in clumps, so their usual share may be this many times larger before it counts.
_HABIT_FACTOR = 2


@dataclass(frozen=True)
class Level:
    typical_ms: float | None  # This is the geometric mean of the latencies.
    error_rate: float


@dataclass(frozen=True)
class Recovery:
    """Each time counts from the moment, and is None if that figure did not come back."""

    latency_s: float | None
    errors_s: float | None
    before: Level
    since: Level
    seen_s: int  # This many of the seconds since had turns.

    @property
    def recovery_s(self) -> float | None:
        if self.latency_s is None or self.errors_s is None:
            return None
        return max(self.latency_s, self.errors_s)


def recovery_after(run: Run, at_s: float, usual: Array, later: Array) -> Recovery | None:
    """`usual` lists the seconds that show the earlier level, and `later` those to look at since.

    A caller leaves out any seconds that bore another load. It is None if either has too few turns.
    """
    limits = run.scenario.stability
    answered_before, failed_before, logs_before = (c.sum() for c in _columns(run, usual))
    answered, failed, logs = _columns(run, later)
    turns = answered + failed
    if min(answered_before, turns.sum()) < LEAST_TURNS:
        return None

    usual_us = expm1(logs_before / answered_before)
    slow_us = usual_us + max(limits.slower_by * usual_us, 1000 * limits.slower_by_ms)
    spread = _spread(*_columns(run, usual)[::2])
    error = spread * sqrt(1 / answered_before + 1 / max(answered.sum(), 1))
    slow = max(log1p(slow_us), log1p(usual_us) + _STANDARD_ERRORS * error)
    habit = failed_before / (answered_before + failed_before)
    most_failed = min(_HABIT_FACTOR * habit, (1 + habit) / 2) + limits.error_rise

    def back_after(excess: Column, by_chance: float) -> float | None:
        bad = _bad_seconds(excess, turns, by_chance)
        if bad is None:
            return None
        return float(later[bad - 1] + 1 - at_s) if bad else 0.0

    # One request that is tried again and again is no failure to recover.
    stray_failures = _STANDARD_ERRORS * (1 + sqrt(habit * turns.sum()))
    return Recovery(
        back_after(logs - slow * answered, _STANDARD_ERRORS * spread),
        back_after(failed - most_failed * turns, stray_failures),
        _level(answered_before, failed_before, logs_before),
        _level(answered.sum(), failed.sum(), logs.sum()),
        int(np.count_nonzero(turns)),
    )


def seconds_between(run: Run, start_s: float, end_s: float) -> Array:
    """The seconds in which the turns of this span ended."""
    return np.arange(max(int(start_s), 0), min(ceil(end_s), run.by_second.length))


def _bad_seconds(excess: Column, turns: Column, by_chance: float) -> int | None:
    """How many of the first seconds were bad, or None if the good ones after them are too few."""
    so_far = np.append(0, np.cumsum(excess))
    places = np.arange(len(so_far))
    is_peak = np.append(True, so_far[1:] > np.maximum.accumulate(so_far)[:-1])
    last_peak = np.maximum.accumulate(np.where(is_peak, places, 0))
    all_turns, busy_s = (np.append(0, np.cumsum(each)) for each in (turns, turns > 0))
    good_turns, good_s = all_turns - all_turns[last_peak], busy_s - busy_s[last_peak]
    held = (good_turns >= _HOLD_TURNS) & (good_s >= _HOLD_S)
    bad = int(last_peak[held.argmax() if held.any() else -1])
    if held.any() or good_turns[-1] >= max(LEAST_TURNS, _LEAST_SHARE_OF_BAD * all_turns[bad]):
        return bad
    return 0 if so_far[bad] <= by_chance else None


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
