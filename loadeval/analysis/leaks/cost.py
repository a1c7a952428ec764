"""Whether a cost, such as CPU time per turn, has aged: is it higher at the end than at the start?

A cost does not run out, and other work on the host moves it. So its shape does not matter, and
only a large change does.
"""

import numpy as np

from loadeval.analysis.leaks.evidence import INTERVAL_ERRORS, Judgement, Thresholds
from loadeval.analysis.leaks.line import Slope
from loadeval.analysis.leaks.trend import Doubt, TrendVerdict
from loadeval.analysis.leaks.units import DAY, HOUR, amount_in
from loadeval.analysis.series import Column
from loadeval.messages.phrase import phrase

# These are the rises allowed, as shares of the early cost. Other work on the host can double the
# time that the same turn takes, which only a longer run averages out.
ALLOWED_RISE, ALLOWED_RISE_WITHIN_AN_HOUR = 0.5, 1.5
# The last quarter is compared with the first. Given four days, the last day is compared with the
# first, so that the daily cycle cancels.
END_SHARE = 0.25
PARTS_OF_AN_END = 4  # The noise is measured from how these differ.


def allowed_share(thresholds: Thresholds) -> float:
    return ALLOWED_RISE_WITHIN_AN_HOUR if thresholds.life_s <= HOUR else ALLOWED_RISE


def weigh_cost(thresholds: Thresholds, times: Column, values: Column) -> Judgement:
    span_s = float(times[-1] - times[0])
    count = max(round(len(values) * min(END_SHARE, DAY / span_s)), 2)
    (before, early_error), (after, late_error) = _level(values[:count]), _level(values[-count:])
    error = float(np.hypot(early_error, late_error))
    allowed = max(allowed_share(thresholds) * abs(before), thresholds.least_rise)

    unit = thresholds.kind.unit
    ends = {"before": amount_in(unit, before), "after": amount_in(unit, after)}
    rise = after - before
    slope = Slope(float(times[0]), float(times[-1]), rise / span_s, error / span_s, after)
    if rise > allowed and rise > thresholds.proof_errors * error:
        return Judgement(TrendVerdict.GROWING, phrase("leak.cost_rose", **ends), slope)
    limit = amount_in(unit, before + allowed)
    if rise > allowed or INTERVAL_ERRORS * error > allowed:
        reason = phrase("leak.cost_unsure", limit=limit, **ends)
        return Judgement(TrendVerdict.INCONCLUSIVE, reason, slope, Doubt.NOISY)
    return Judgement(TrendVerdict.STABLE, phrase("leak.cost_held", limit=limit, **ends), slope)


def _level(values: Column) -> tuple[float, float]:
    """The level and its standard error. It is a median of means, which one spike does not move."""
    parts = [np.mean(part) for part in np.array_split(values, min(PARTS_OF_AN_END, len(values)))]
    return float(np.median(parts)), float(np.std(parts, ddof=1) / np.sqrt(len(parts)))
