"""Is one resource growing, stable, or is there too little evidence to say?"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from loadeval.scenario.base import spell
from loadeval.verdict.series import Column
from loadeval.verdict.trend_fit import DAY, Baseline, Pace, find_baseline
from loadeval.verdict.trend_units import Unit

HOUR = 3600.0
MIN_SAMPLES = 8
TOLERANCE = 0.05  # of the level: the lasting rise that still counts as stable
# Standard errors. Growth takes more, since several stretches are searched for it.
PROOF, BOUND = 3.0, 2.0


@dataclass(frozen=True)
class Rules:
    unit: Unit = field(default_factory=Unit)
    budget: float = 0.05  # of the level, over `standard_s`
    standard_s: float = 7 * DAY
    warm_up_s: float | None = None
    limit: float | None = None  # where the resource runs out

    def warm_up(self, seconds: float) -> float:
        return min(0.2 * seconds, 6 * HOUR) if self.warm_up_s is None else self.warm_up_s


@dataclass(frozen=True)
class Trend:
    verdict: str
    reason: str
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

    def plain(self) -> dict[str, Any]:
        return dict(vars(self))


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
    reason = trend.reason if alike else "It grew, but too briefly to judge."
    prefix = f"In {len(alike) or 1} of {len(lives)} stretches between restarts, "
    return replace(trend, verdict=verdict, reason=prefix + reason[0].lower() + reason[1:])


def _judge_life(
    times: Column, values: Column, rules: Rules, life: tuple[float, float], run_s: float
) -> Trend:
    unit = rules.unit
    level = float(np.median(values)) if len(values) else None
    baseline = find_baseline(times, values) if len(times) >= MIN_SAMPLES else None
    if baseline is None or level is None:
        reason = f"Too few samples after the warm-up to judge: {len(times)}."
        return Trend("inconclusive", reason, unit.name, level)
    evidence = _Evidence(baseline, abs(level), rules, run_s < HOUR)
    verdict, reason, pace = evidence.growth() or evidence.steadiness(times, values)
    if verdict == "stable" and (missing := _missing(times, life)):
        verdict, reason = "inconclusive", missing
    at, value = pace.through
    line = [[t, value + pace.value * (t - at)] for t in (pace.start_s, baseline.end_s)]
    exhaustion = None
    if verdict == "growing" and rules.limit:
        peak = float(values[times >= baseline.end_s - baseline.block_s].max())
        exhaustion = max(rules.limit - peak, 0) / pace.value
        reason = f"{reason[:-1]}; it would reach its limit in {spell(exhaustion)}."
    return Trend(
        verdict,
        reason,
        unit.name,
        level,
        pace_per_day=pace.value * DAY,
        pace_low_per_day=pace.bound(-BOUND) * DAY,
        pace_high_per_day=pace.bound(BOUND) * DAY,
        budget_per_day=evidence.budget * DAY,
        detectable_per_day=evidence.detectable(pace) * DAY,
        onset_s=pace.start_s if verdict == "growing" else None,
        exhaustion_s=exhaustion,
        line=line,
    )


def _missing(times: Column, life: tuple[float, float]) -> str | None:
    """Why the samples cannot speak for the whole run, if they cannot."""
    begin, end = life
    usual = float(np.median(np.diff(times)))
    if end - times[-1] > max(0.05 * (end - begin), 3 * usual):
        return f"Its samples stop {spell(end - times[-1])} before the end."
    holes = np.diff(times, prepend=begin)
    covered = 1 - holes[holes > max(0.02 * (end - begin), 3 * usual)].sum() / (end - begin)
    if covered < 0.6:
        return f"Its samples cover only {covered:.0%} of the run after the warm-up."
    return None


class _Evidence:
    """The baseline's pace over stretches that all reach the end, weighed against the rules."""

    def __init__(self, baseline: Baseline, level: float, rules: Rules, short: bool) -> None:
        self.baseline, self.unit, self.short = baseline, rules.unit, short
        self.budget = rules.budget * level / rules.standard_s
        self.floor = max(0.01 * level, self.unit.floor, 1e-12)
        self.tolerance = max(TOLERANCE * level, self.floor)
        if short:
            self.floor = max(self.floor, self.unit.short_floor * level)
        self.whole, self.third = baseline.last(1), baseline.last(1 / 3)
        self.sixth = baseline.last(1 / 6)
        stretches = [baseline.last(share) for share in (5 / 6, 2 / 3, 1 / 2, 5 / 12, 1 / 4)]
        stretches += [baseline.pace(bend) for bend in baseline.bends]
        stretches += [self.whole, self.third, self.sixth]
        self.stretches = sorted(stretches, key=lambda pace: pace.start_s)

    def detectable(self, pace: Pace) -> float:
        return max(self.budget + PROOF * pace.error, self.floor / self.whole.seconds)

    def growth(self) -> tuple[str, str, Pace] | None:
        proved = [pace for pace in self.stretches if self._proves_growth(pace)]
        if not proved:
            return None
        # The stretch from the last bend, where there is one, gives the onset and today's pace.
        onset = self.baseline.pace(max(self.baseline.bends, default=0.0))
        pace = onset if onset in proved else proved[0]
        earlier = self.baseline.pace(self.whole.start_s, self.whole.through[0])
        rate = self.unit.spell_pace(pace.value, pace.seconds)
        if self.short and self.third.bound(1) < 0.5 * earlier.value:
            reason = f"It rises by {rate} but is slowing, as in a warm-up; run for longer."
            return "inconclusive", reason, pace
        rise, since = self.unit.spell(pace.rise), spell(round(pace.start_s))
        return "growing", f"It rises by {rate}, {rise} since {since} into the run.", pace

    def _proves_growth(self, pace: Pace) -> bool:
        if pace.bound(-PROOF) <= self.budget or pace.rise <= self.floor:
            return False
        if pace.seconds < 0.1 * self.whole.seconds:
            return False
        third = self.third
        if pace.seconds > third.seconds:
            steady = third.value > 0.3 * pace.value and third.bound(BOUND) > pace.value
            if not steady and third.value < max(0.7 * pace.value, self.budget):
                return False
        return self.sixth.bound(BOUND) > 0.4 * pace.value

    def steadiness(self, times: Column, values: Column) -> tuple[str, str, Pace]:
        spell_size, span = self.unit.spell, self.whole.seconds
        # A rise that has ended, such as a cache filling, is not lasting: any long stretch may speak.
        long = [pace for pace in self.stretches if pace.seconds > 0.3 * span]
        best = min(long, key=lambda pace: max(pace.value, 0) + BOUND * pace.error)
        bound = max(best.bound(BOUND), 0) * span
        allowed = spell_size(self.tolerance)
        for pace in self.stretches:
            late = pace.start_s >= best.start_s
            if (
                late
                and pace.rise > self.floor
                and pace.value > max(self.budget, BOUND * pace.error)
            ):
                rise, last = spell_size(pace.rise), spell(pace.seconds)
                reason = f"It rose by {rise} in the last {last}, too little to prove a leak."
                return "inconclusive", reason, pace
        if bound > self.tolerance:
            reason = (
                f"Its lasting rise may be up to {spell_size(bound)}; stable is within {allowed}."
            )
            return "inconclusive", reason, best
        if self._ends_high(times, values):
            return "inconclusive", "It rose at the very end, too late to judge.", best
        reason = f"Any lasting rise is under {spell_size(bound)}, within the {allowed} allowed."
        return "stable", reason if bound else "It does not rise.", best

    def _ends_high(self, times: Column, values: Column) -> bool:
        """Whether the last samples stay above every earlier peak: blocks would not show that yet."""
        baseline = self.baseline
        recent = times >= baseline.end_s - max(2 * baseline.block_s, 0.05 * self.whole.seconds)
        if recent.all():
            return False
        return bool(values[-2:].min() > values[~recent].max() + self.tolerance)
