"""Is one resource growing, stable, or is there too little evidence to say?

A restart hands memory back, which would hide a leak. So each life of the process, from one
restart to the next, is judged alone: `baseline.py` reduces its samples to a baseline, and
`evidence.py` weighs that baseline's slopes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import structs

from loadeval.analysis.leaks.baseline import find_baselines
from loadeval.analysis.leaks.evidence import INTERVAL_ERRORS, Thresholds, weigh
from loadeval.analysis.leaks.trend import Trend, TrendVerdict
from loadeval.analysis.leaks.units import DAY, HOUR, Unit, amount_in
from loadeval.analysis.series import Column
from loadeval.messages.phrase import Phrase, phrase

MIN_SAMPLES = 8  # A line through fewer leaves too little over to estimate the noise from.
# Caches and pools fill at the start of a run, and again after each restart.
WARM_UP_SHARE = 0.2
MAX_WARM_UP_S = 6 * HOUR
# The shares of the judged time that lives with a verdict must cover for the run to have it.
# Growth in one brief life may be no more than that life's warm-up.
MIN_GROWING_SHARE = 0.1
MIN_STABLE_SHARE = 0.8
# Samples must be there for `stable`, since a leak could lie where they are missing.
MAX_UNSAMPLED_END_SHARE = 0.05
MIN_COVERED_SHARE = 0.6
# A pause in the samples is a hole only if it is longer than both of these.
MIN_HOLE_SHARE = 0.02
MIN_HOLE_INTERVALS = 3


@dataclass(frozen=True)
class Rules:
    unit: Unit = field(default_factory=Unit)
    budget: float = 0.05  # The growth allowed over `standard_s`, as a share of the level.
    standard_s: float = 7 * DAY
    warm_up_s: float | None = None  # None means the default for the run's length.
    limit: float | None = None  # The value at which the resource runs out.
    resolution: float = 0.0  # The step that the values were rounded to.


class _Life(NamedTuple):
    seconds: float
    trend: Trend


def default_warm_up_s(run_s: float) -> float:
    return min(WARM_UP_SHARE * run_s, MAX_WARM_UP_S)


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
    start_s, end_s = run
    run_s = end_s - start_s
    warm_up_s = default_warm_up_s(run_s) if rules.warm_up_s is None else rules.warm_up_s
    warm_s = start_s + warm_up_s
    restarts_in_run = sorted({at_s for at_s in restarts if start_s < at_s < end_s})
    lives = []
    for started_s, ended_s in pairwise([start_s, *restarts_in_run, end_s]):
        own_warm_up_s = min(warm_up_s, WARM_UP_SHARE * (ended_s - started_s))
        from_s = max(warm_s, started_s + own_warm_up_s)
        if from_s < ended_s:
            is_last = ended_s == end_s
            inside = (times >= from_s) & ((times < ended_s) | is_last)
            trend = _judge_life(times[inside], values[inside], rules, (from_s, ended_s), run_s)
            lives.append(_Life(ended_s - max(started_s, warm_s), trend))
    if not lives:
        return Trend(TrendVerdict.INCONCLUSIVE, phrase("leak.all_warm_up"), rules.unit.name)
    return lives[0].trend if len(lives) == 1 else _across_restarts(lives)


def _across_restarts(lives: list[_Life]) -> Trend:
    """One verdict for all lives, with the figures of the longest life that agrees with it."""
    total_s = sum(life.seconds for life in lives)

    def share(verdict: TrendVerdict) -> float:
        return sum(life.seconds for life in lives if life.trend.verdict == verdict) / total_s

    if share(TrendVerdict.GROWING) >= MIN_GROWING_SHARE:
        verdict = TrendVerdict.GROWING
    elif share(TrendVerdict.STABLE) >= MIN_STABLE_SHARE and not share(TrendVerdict.GROWING):
        verdict = TrendVerdict.STABLE
    else:
        verdict = TrendVerdict.INCONCLUSIVE
    agreeing = [life for life in lives if life.trend.verdict == verdict]
    longest = max(agreeing or lives, key=lambda life: life.seconds).trend
    reason = phrase(
        "leak.between_restarts",
        count=len(agreeing) or 1,
        total=len(lives),
        reason=longest.reason if agreeing else phrase("leak.grew_briefly"),
    )
    return structs.replace(longest, verdict=verdict, reason=reason)


def _judge_life(
    times: Column, values: Column, rules: Rules, life: tuple[float, float], run_s: float
) -> Trend:
    unit = rules.unit
    too_few = Trend(
        TrendVerdict.INCONCLUSIVE, phrase("leak.few_samples", count=len(times)), unit.name
    )
    if len(times) < MIN_SAMPLES:
        return too_few
    level = float(np.median(values))
    thresholds = Thresholds.at(abs(level), rules.budget / rules.standard_s, unit, run_s)
    baselines = find_baselines(times, values, thresholds.least_rise)
    if not baselines:
        return too_few
    quietest = baselines[-1]
    first_s, last_s = float(times[0]), float(times[-1])

    verdict, reason, slope = weigh(baselines, thresholds, times, values)
    doubt = _missing_samples(times, life) or _coarse_rounding(rules, thresholds)
    if verdict == TrendVerdict.STABLE and doubt:
        verdict, reason = TrendVerdict.INCONCLUSIVE, doubt
    exhaustion_s = None
    if verdict == TrendVerdict.GROWING and rules.limit:
        # The peaks reach the limit before the baseline does.
        last_peak = float(values[times >= last_s - quietest.block_s].max())
        exhaustion_s = max(rules.limit - last_peak, 0) / slope.per_s
        reason = phrase("leak.growing_to_limit", **reason.values, left_s=exhaustion_s)

    # To be seen, a leak must both stand out of the noise and add up to a rise that matters.
    above_noise = thresholds.budget + thresholds.proof_errors * quietest.slope_of_last(1).error
    detectable = max(above_noise, thresholds.least_rise / (last_s - first_s))
    return Trend(
        verdict,
        reason,
        unit.name,
        level,
        pace_per_day=slope.per_s * DAY,
        pace_low_per_day=slope.lower(INTERVAL_ERRORS) * DAY,
        pace_high_per_day=slope.upper(INTERVAL_ERRORS) * DAY,
        budget_per_day=thresholds.budget * DAY,
        detectable_per_day=detectable * DAY,
        onset_s=slope.start_s if verdict == TrendVerdict.GROWING else None,
        exhaustion_s=exhaustion_s,
        line=[[at_s, slope.value_at(at_s)] for at_s in (slope.start_s, last_s)],
    )


def _missing_samples(times: Column, life: tuple[float, float]) -> Phrase | None:
    """Why the samples cannot speak for the whole life, if they cannot."""
    from_s, to_s = life
    life_s = to_s - from_s
    usual_pause_s = MIN_HOLE_INTERVALS * float(np.median(np.diff(times)))
    early_s = float(to_s - times[-1])
    if early_s > max(MAX_UNSAMPLED_END_SHARE * life_s, usual_pause_s):
        return phrase("leak.samples_stop", early_s=early_s)
    pauses = np.diff(times, prepend=from_s)
    holes = pauses[pauses > max(MIN_HOLE_SHARE * life_s, usual_pause_s)]
    covered = float(1 - holes.sum() / life_s)
    if covered < MIN_COVERED_SHARE:
        return phrase("leak.samples_cover", share=covered)
    return None


def _coarse_rounding(rules: Rules, thresholds: Thresholds) -> Phrase | None:
    if rules.resolution > thresholds.stable_rise:
        return phrase("leak.rounded", resolution=amount_in(rules.unit.name, rules.resolution))
    return None
