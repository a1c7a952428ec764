"""A verdict for each resource of a run."""

from dataclasses import replace

import numpy as np

from loadeval.analysis.leaks.judge import Rules, default_warm_up_s, judge
from loadeval.analysis.leaks.trend import Trend, TrendVerdict
from loadeval.analysis.leaks.units import HOUR, Unit, unit_of
from loadeval.analysis.series import Column, Series
from loadeval.core.resources import FIXED_OWNERS, KINDS, LOAD, ResourceKind, kind_of
from loadeval.messages.phrase import phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline

# A cost per turn is taken over a group of turns, since one row may hold too few to measure.
MIN_GROUP_TURNS = 10
MAX_GROUPS = 700  # This leaves about four to each of a baseline's shortest blocks.
# In a longer run each row holds many samples, and the lowest is what garbage collection left.
# In a shorter one the rows are too brief to have such a low point, and their means are judged.
LOWS_JUDGED_AFTER_S = HOUR


def judge_resources(series: Series, scenario: Scenario) -> dict[str, dict[str, Trend]]:
    """The trends, by owner and resource."""
    judged: dict[str, dict[str, Trend]] = {}
    if not len(series):
        return judged
    run = _RunJudge(series, scenario)
    for owner, resource in series.gauges:
        if owner != LOAD and not kind_of(owner, resource).is_limit:
            judged.setdefault(owner, {})[resource] = run.judge_gauge(owner, resource)
    # Where a watch does not measure the network, the tester's own count of bytes stands in.
    if np.nansum(series["wire_bytes"]):
        for owner, resources in judged.items():
            if owner not in FIXED_OWNERS and "network" not in resources:
                resources["network"] = run.judge_traffic(owner)
    return judged


class _RunJudge:
    """Holds what the judging of all of one run's resources has in common."""

    def __init__(self, series: Series, scenario: Scenario) -> None:
        self._series = series
        self._times = (series["start_s"] + series["end_s"]) / 2
        self._start_s, self._end_s = float(series["start_s"][0]), float(series["end_s"][-1])
        self._rules = Rules(
            budget=scenario.stability.budget,
            standard_s=scenario.standard_s,
            warm_up_s=warm_up_of(scenario, self._end_s - self._start_s),
        )

    def judge_gauge(self, owner: str, resource: str) -> Trend:
        kind = kind_of(owner, resource)
        lows, means, _ = self._series.gauges[owner, resource].T
        if kind.per_turn:
            return self._judge_per_turn(owner, self._series.used(owner, resource), kind)
        values = lows if self._end_s - self._start_s > LOWS_JUDGED_AFTER_S else means
        # The users leave during the last row, and the fall that follows would hide a rise.
        if len(values) > 1 and values[-1] < values[-2]:
            values = np.append(values[:-1], np.nan)
        unit = Unit.of_kind(kind) if kind.unit else unit_of(resource, lows)
        return self._judge(owner, self._times, values, unit, self._last_limit(owner, kind))

    def judge_traffic(self, owner: str) -> Trend:
        return self._judge_per_turn(owner, self._series.used(owner, "network"), KINDS["network"])

    def _judge_per_turn(self, owner: str, used: Column, kind: ResourceKind) -> Trend:
        """`used` is the amount that each row's turns used together."""
        turns = self._series["turns"]
        usable = np.isfinite(used)
        times, used, turns = self._times[usable], used[usable], turns[usable]

        group_size = max(MIN_GROUP_TURNS, float(turns.sum()) / MAX_GROUPS)
        turns_before = np.cumsum(turns) - turns
        groups = (turns_before // group_size).astype(int)
        group_turns = np.bincount(groups, turns)
        half_full = group_turns >= group_size / 2
        if not half_full.any():
            return Trend(TrendVerdict.INCONCLUSIVE, phrase("leak.few_turns"), kind.unit)
        group_turns = group_turns[half_full]
        group_times = np.bincount(groups, times * turns)[half_full] / group_turns
        used_per_turn = np.bincount(groups, used)[half_full] / group_turns
        least_rise = kind.least_rise / float(np.median(group_turns))
        unit = Unit(kind.unit, least_rise, kind.drift)
        return self._judge(owner, group_times, used_per_turn, unit)

    def _judge(
        self, owner: str, times: Column, values: Column, unit: Unit, limit: float | None = None
    ) -> Trend:
        restarts = [
            event.at_s
            for event in self._series.marks
            if event.owner == owner and event.kind != "start"
        ]
        rules = replace(self._rules, unit=unit, limit=limit)
        return judge(times, values, rules, (self._start_s, self._end_s), restarts)

    def _last_limit(self, owner: str, kind: ResourceKind) -> float | None:
        if kind.limit is None or (owner, kind.limit) not in self._series.gauges:
            return None
        lows = self._series.gauges[owner, kind.limit][:, 0]
        known = lows[np.isfinite(lows)]
        return float(known[-1]) if len(known) else None


def warm_up_of(scenario: Scenario, run_s: float) -> float:
    asked_s, ramp_s = scenario.stability.warm_up, Timeline(scenario).ramp_s
    warm_up_s = default_warm_up_s(run_s) if asked_s is None else asked_s
    if not ramp_s:
        return warm_up_s
    # Resources follow the load up its ramp, and then take half of a usual warm-up to settle.
    settled_s = ramp_s + default_warm_up_s(run_s - ramp_s) / 2
    return max(warm_up_s, settled_s, ramp_s)
