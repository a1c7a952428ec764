"""Is one resource growing, stable, or is there too little evidence to say?

A restart hands memory back, which would hide a leak. So each life of the process, from one
restart to the next, is judged alone: `baseline.py` reduces its samples to low points, `fit.py`
draws a line through those, and `evidence.py` weighs that line. A cost goes to `cost.py` instead.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import structs

from loadeval.analysis.leaks.cost import allowed_share, weigh_cost
from loadeval.analysis.leaks.evidence import INTERVAL_ERRORS, Thresholds, weigh
from loadeval.analysis.leaks.trend import Doubt, Trend, TrendVerdict
from loadeval.analysis.leaks.units import DAY, HOUR, WEEK, amount_in
from loadeval.analysis.series import Column
from loadeval.core.resources import ResourceKind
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
PEAK_SHARE = 0.05  # The peak that will reach a limit is sought in this last share of the life.
# A line through equal values may rise by this share of them, through floating-point error alone.
_ROUNDING = 1e-12


class Limit(NamedTuple):
    """The value at which a resource runs out, and what sets it."""

    value: float
    name: Phrase


@dataclass(frozen=True)
class Rules:
    kind: ResourceKind = field(default_factory=ResourceKind)
    budget: float = 0.05  # The growth allowed over `standard_s`, as a share of the level.
    standard_s: float = WEEK
    warm_up_s: float | None = None  # None means the default for the run's length.
    limit: Limit | None = None
    resolution: float = 0.0  # The step that the values were rounded to.
    least_samples: int = MIN_SAMPLES
    at_peak_load: float = 0.0  # The highest load adds this much to the values, which lack its part.
    is_sparse: bool = False  # Its samples come at events, so a pause in them is no hole.
    # These are the times of all samples, where some were set aside on purpose and are no hole.
    sampled_at: Column | None = None


class _Span(NamedTuple):
    """One life of a process, from one restart to the next."""

    start_s: float
    warm_s: float  # It is judged from this time on.
    end_s: float

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s


class _Life(NamedTuple):
    span: _Span
    seconds: float  # This leaves out the run's own warm-up.
    trend: Trend


def default_warm_up_s(run_s: float) -> float:
    return min(WARM_UP_SHARE * run_s, MAX_WARM_UP_S)


def judge(
    times: Column,
    values: Column,
    rules: Rules,
    run: tuple[float, float],
    lives: Sequence[tuple[float, float]] | None = None,
) -> Trend:
    """Judge samples in time order, NaN where missing, of a `run` from one second to another.

    `lives` says when the process lived, if it did not last the whole run.
    """
    known = np.isfinite(values)
    times, values = times[known], values[known]
    start_s, end_s = run
    warm_up_s = default_warm_up_s(end_s - start_s) if rules.warm_up_s is None else rules.warm_up_s
    warm_s = start_s + warm_up_s
    judged = []
    for started_s, ended_s in lives or [run]:
        own_warm_up_s = min(warm_up_s, WARM_UP_SHARE * (ended_s - started_s))
        span = _Span(started_s, max(warm_s, started_s + own_warm_up_s), ended_s)
        if span.warm_s < ended_s:
            inside = (times >= span.warm_s) & ((times < ended_s) | (ended_s == end_s))
            trend = _judge_life(times[inside], values[inside], rules, span)
            judged.append(_Life(span, ended_s - max(started_s, warm_s), trend))
    if not judged:
        return Trend.unknown(Doubt.TOO_SHORT, phrase("leak.all_warm_up"), rules.kind.unit)
    return judged[0].trend if len(judged) == 1 else _across_restarts(judged)


def lives_between(
    restarts: Iterable[float], start_s: float, end_s: float
) -> list[tuple[float, float]]:
    inside = sorted({at_s for at_s in restarts if start_s < at_s < end_s})
    return list(pairwise([start_s, *inside, end_s]))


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
    longest = max(agreeing or lives, key=lambda life: life.seconds)
    reason = phrase(
        "leak.in_lives",
        count=len(agreeing) or 1,
        total=len(lives),
        from_s=round(longest.span.start_s),
        to_s=round(longest.span.end_s),
        reason=longest.trend.reason if agreeing else phrase("leak.grew_briefly"),
    )
    if agreeing:
        return structs.replace(longest.trend, reason=reason)
    return longest.trend.in_doubt(Doubt.MAY_BE_RISING, reason)


def _judge_life(times: Column, values: Column, rules: Rules, life: _Span) -> Trend:
    kind = rules.kind
    if len(times) < rules.least_samples:
        reason = phrase("leak.few_samples", count=len(times))
        return Trend.unknown(Doubt.TOO_SHORT, reason, kind.unit)
    if not values.any() and not kind.may_be_zero:
        return Trend.unknown(Doubt.ALWAYS_ZERO, phrase("leak.always_zero"), kind.unit)
    level = float(np.median(values))
    thresholds = Thresholds(kind, abs(level), rules.budget, rules.standard_s, life.seconds)
    first_s, last_s = float(times[0]), float(times[-1])
    # What is free falls as the leak grows, so it is turned over to be judged.
    sign = -1 if kind.is_free else 1
    if kind.is_cost:
        verdict, reason, slope, doubt = weigh_cost(thresholds, times, values)
        budget = detectable = allowed_share(thresholds) * abs(level) / (last_s - first_s)
    else:
        verdict, reason, slope, doubt = weigh(thresholds, times, sign * values)
        budget, detectable = thresholds.budget, thresholds.slowest_proved(slope)

    sampled_at = times if rules.sampled_at is None else rules.sampled_at
    sampled_at = sampled_at[(sampled_at >= life.warm_s) & (sampled_at <= max(life.end_s, last_s))]
    missing = None if rules.is_sparse else _missing_samples(sampled_at, life)
    lack = missing or _coarse_rounding(rules, thresholds)
    # A large rise is certain whatever is missing.
    if lack and verdict is not TrendVerdict.GROWING and doubt is not Doubt.RISING:
        verdict, reason, doubt = TrendVerdict.INCONCLUSIVE, lack, Doubt.UNSAMPLED
    if kind.is_free:
        reason = phrase("leak.of_free", reason=reason)
    ends = [(slope.start_s, slope.end_value - slope.rise), (last_s, slope.end_value)]
    trend = Trend(
        verdict,
        reason,
        kind.unit,
        level,
        pace_per_day=slope.per_s * DAY if abs(slope.rise) > _ROUNDING * abs(level) else 0.0,
        pace_low_per_day=slope.lower(INTERVAL_ERRORS) * DAY,
        pace_high_per_day=slope.upper(INTERVAL_ERRORS) * DAY,
        budget_per_day=budget * DAY,
        detectable_per_day=detectable * DAY,
        onset_s=slope.start_s if verdict is TrendVerdict.GROWING else None,
        line=[[at_s, sign * value] for at_s, value in ends],
        doubt=doubt,
    )
    limit = Limit(0, phrase("limit.none_left")) if kind.is_free else rules.limit
    if verdict is not TrendVerdict.GROWING or not limit:
        return trend
    # The peaks reach the limit before the baseline does.
    last_peak = float(np.max(sign * values[times >= last_s - PEAK_SHARE * (last_s - first_s)]))
    left_s = max(limit.value - last_peak - rules.at_peak_load, 0) / slope.per_s
    reason = phrase("leak.to_limit", reason=reason, limit=limit.name, left_s=left_s)
    return structs.replace(trend, reason=reason, exhaustion_s=left_s, limit=limit.value)


def _missing_samples(times: Column, life: _Span) -> Phrase | None:
    """Why the samples cannot speak for the whole life, if they cannot."""
    _, from_s, to_s = life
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
        return phrase("leak.rounded", resolution=amount_in(rules.kind.unit, rules.resolution))
    return None
