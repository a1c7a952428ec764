"""Is one resource growing, stable, or is there too little evidence to say?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from msgspec import Struct, structs

from loadeval.analysis.leaks.evidence import BOUND, Thresholds, weigh
from loadeval.analysis.leaks.fit import DAY, HOUR, find_baselines
from loadeval.analysis.leaks.units import Unit
from loadeval.analysis.series import Column
from loadeval.messages.formatting import format_duration
from loadeval.messages.phrase import Text

MIN_SAMPLES = 8


@dataclass(frozen=True)
class Rules:
    unit: Unit = field(default_factory=Unit)
    budget: float = 0.05  # of the level, over `standard_s`
    standard_s: float = 7 * DAY
    warm_up_s: float | None = None
    limit: float | None = None  # where the resource runs out
    resolution: float = 0.0  # what the values were rounded to

    def warm_up(self, seconds: float) -> float:
        return min(0.2 * seconds, 6 * HOUR) if self.warm_up_s is None else self.warm_up_s


class Trend(Struct, frozen=True):
    verdict: str
    reason: Text
    unit: str
    level: float | None = None
    pace_per_day: float | None = None
    pace_low_per_day: float | None = None
    pace_high_per_day: float | None = None
    budget_per_day: float | None = None
    detectable_per_day: float | None = None  # the slowest leak that the run could have seen
    onset_s: float | None = None
    exhaustion_s: float | None = None  # counted from the end of the line
    line: list[list[float]] | None = None  # two [seconds, value] points


def judge(
    times: Column,
    values: Column,
    rules: Rules,
    run: tuple[float, float],
    restarts: Sequence[float] = (),
) -> Trend:
    """Judge samples in time order, NaN where missing, of a `run` from one second to another."""
    known = np.isfinite(values)
    times, values = times[known], values[known]
    start, end = run
    warm_up = rules.warm_up(end - start)
    edges = [start, *sorted({at for at in restarts if start < at < end}), end]
    lives: list[tuple[float, Trend]] = []
    for born, died in pairwise(edges):
        begin = max(start + warm_up, born + min(warm_up, 0.2 * (died - born)))
        if begin < died:
            inside = (times >= begin) & ((times < died) | (died == end))
            trend = _judge_life(times[inside], values[inside], rules, (begin, died), end - start)
            lives.append((died - max(born, start + warm_up), trend))
    if not lives:
        return Trend("inconclusive", "The run ended within its warm-up.", rules.unit.name)
    return lives[0][1] if len(lives) == 1 else _across_restarts(lives)


def _across_restarts(lives: list[tuple[float, Trend]]) -> Trend:
    """A restart hands memory back, which would hide a leak: each life was judged alone."""
    total = sum(seconds for seconds, _ in lives)

    def share(verdict: str) -> float:
        return sum(seconds for seconds, trend in lives if trend.verdict == verdict) / total

    # Growth in one brief life may be no more than that life's warm-up.
    if share("growing") >= 0.1:
        verdict = "growing"
    elif share("stable") >= 0.8 and not share("growing"):
        verdict = "stable"
    else:
        verdict = "inconclusive"
    alike = [life for life in lives if life[1].verdict == verdict]
    trend = max(alike or lives, key=lambda life: life[0])[1]
    reason = str(trend.reason) if alike else "It grew, but too briefly to judge."
    prefix = f"In {len(alike) or 1} of {len(lives)} stretches between restarts, "
    return structs.replace(trend, verdict=verdict, reason=prefix + reason[0].lower() + reason[1:])


def _judge_life(
    times: Column, values: Column, rules: Rules, life: tuple[float, float], run_s: float
) -> Trend:
    unit = rules.unit
    too_few = Trend("inconclusive", f"Too few samples follow the warm-up: {len(times)}.", unit.name)
    if len(times) < MIN_SAMPLES:
        return too_few
    level = float(np.median(values))
    thresholds = Thresholds.at(abs(level), rules.budget / rules.standard_s, unit, run_s)
    if not (baselines := find_baselines(times, values, thresholds.floor)):
        return too_few
    verdict, reason, pace = weigh(baselines, thresholds, times, values)
    if verdict == "stable" and (missing := _missing(times, life)):
        verdict, reason = "inconclusive", missing
    if verdict == "stable" and rules.resolution > thresholds.tolerance:
        verdict = "inconclusive"
        reason = (
            f"Its values are rounded to {unit.format(rules.resolution)}, which could hide a leak."
        )
    at, value = pace.through
    end = float(times[-1])
    exhaustion = None
    if verdict == "growing" and rules.limit:
        peak = float(values[times >= end - baselines[-1].block_s].max())
        exhaustion = max(rules.limit - peak, 0) / pace.value
        reason = f"{reason[:-1]}; it would reach its limit in {format_duration(exhaustion)}."
    slowest = thresholds.budget + thresholds.proof * baselines[-1].last(1).error
    return Trend(
        verdict,
        reason,
        unit.name,
        level,
        pace_per_day=pace.value * DAY,
        pace_low_per_day=pace.bound(-BOUND) * DAY,
        pace_high_per_day=pace.bound(BOUND) * DAY,
        budget_per_day=thresholds.budget * DAY,
        detectable_per_day=max(slowest, thresholds.floor / (end - float(times[0]))) * DAY,
        onset_s=pace.start_s if verdict == "growing" else None,
        exhaustion_s=exhaustion,
        line=[[t, value + pace.value * (t - at)] for t in (pace.start_s, end)],
    )


def _missing(times: Column, life: tuple[float, float]) -> str | None:
    """Why the samples cannot speak for the whole run, if they cannot."""
    begin, end = life
    usual = float(np.median(np.diff(times)))
    if end - times[-1] > max(0.05 * (end - begin), 3 * usual):
        return f"Its samples stop {format_duration(end - times[-1])} before the end."
    holes = np.diff(times, prepend=begin)
    covered = 1 - holes[holes > max(0.02 * (end - begin), 3 * usual)].sum() / (end - begin)
    if covered < 0.6:
        return f"Its samples cover only {covered:.0%} of the run after the warm-up."
    return None
