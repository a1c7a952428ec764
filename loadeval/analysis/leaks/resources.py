"""A verdict for each resource of a run."""

import re
from dataclasses import replace

import numpy as np

from loadeval.analysis.leaks.fit import HOUR
from loadeval.analysis.leaks.judge import Rules, Trend, judge
from loadeval.analysis.leaks.units import CPU_DRIFT, Unit, unit_of
from loadeval.analysis.series import Column, Series
from loadeval.scenario.root import Scenario

LIMITS = {
    "rss": "memory_limit",
    "memory_used": "memory_total",
    "host_memory_used": "host_memory_total",
    "handles": "handles_limit",
    "sockets": "handles_limit",
}
CPU_TICK_S = 0.01
MIN_POOL_TURNS = 10
MAX_POOLS = 700


def judge_resources(series: Series, scenario: Scenario) -> dict[str, dict[str, Trend]]:
    """The trends, by owner and resource."""
    judged: dict[str, dict[str, Trend]] = {}
    if not len(series):
        return judged
    run = _Run(series, scenario)
    for owner, resource in series.gauges:
        if owner != "load" and resource not in LIMITS.values():
            judged.setdefault(owner, {})[resource] = run.judge_gauge(owner, resource)
    if np.nansum(series["wire_bytes"]):
        for owner, resources in judged.items():
            if owner not in ("host", "tester") and "network" not in resources:
                resources["network"] = run.judge_traffic(owner)
    return judged


class _Run:
    def __init__(self, series: Series, scenario: Scenario) -> None:
        self.series = series
        self.times = (series["start_s"] + series["end_s"]) / 2
        self.span = start, end = float(series["start_s"][0]), float(series["end_s"][-1])
        stability, ramp = scenario.stability, scenario.load.ramp
        rules = Rules(
            budget=stability.budget, standard_s=scenario.standard_s, warm_up_s=stability.warm_up
        )
        # Resources follow the load up its ramp, and take a little longer to settle.
        settled = ramp + Rules().warm_up(end - start - ramp) / 2 if ramp else 0.0
        self.rules = replace(rules, warm_up_s=max(rules.warm_up(end - start), settled, ramp))

    def judge_gauge(self, owner: str, resource: str) -> Trend:
        low, mean, _ = self.series.gauges[owner, resource].T
        kind = resource.removeprefix("host_")  # a remote host's gauges stand under a watched name
        if re.fullmatch(r"cpu|gpu\d*", kind):
            busy_ms = mean * self.series["loaded_s"] * 1000
            return self._per_turn(owner, busy_ms, Unit("ms per turn", 2000 * CPU_TICK_S, CPU_DRIFT))
        if kind == "network":
            return self._per_turn(owner, mean * self.series["loaded_s"], _TRAFFIC)
        # The low point of a long row is what garbage collection left. A second has no such point.
        values = low if self.span[1] - self.span[0] > HOUR else mean
        if len(values) > 1 and values[-1] < values[-2]:
            values = np.append(values[:-1], np.nan)  # the users leave, which would hide a rise
        in_bytes = re.fullmatch(r"rss|vms|memory_used|gpu\d*_memory", kind)
        unit = unit_of(resource, low, "bytes" if in_bytes else "")
        return self._judge(owner, self.times, values, unit, self._limit(owner, resource))

    def judge_traffic(self, owner: str) -> Trend:
        return self._per_turn(owner, self.series["wire_bytes"], _TRAFFIC)

    def _per_turn(self, owner: str, amounts: Column, unit: Unit) -> Trend:
        """Judge what each row used, per turn. `unit.floor` is the least that a pool can measure."""
        turns = self.series["turns"]
        # A row of failures says nothing about what an answer costs.
        usable = np.isfinite(amounts) & ~(self.series["failed"] > 0.1 * turns)
        times, amounts, turns = self.times[usable], amounts[usable], turns[usable]
        size = max(MIN_POOL_TURNS, float(turns.sum()) / MAX_POOLS)
        pools = ((np.cumsum(turns) - turns) // size).astype(int)
        counts = np.bincount(pools, turns)
        full = counts >= size / 2
        if not full.any():
            return Trend("inconclusive", "Too few turns were answered to judge it.", unit.name)
        counts = counts[full]
        times = np.bincount(pools, times * turns)[full] / counts
        unit = replace(unit, floor=unit.floor / float(np.median(counts)))
        return self._judge(owner, times, np.bincount(pools, amounts)[full] / counts, unit)

    def _judge(
        self, owner: str, times: Column, values: Column, unit: Unit, limit: float | None = None
    ) -> Trend:
        restarts = [
            mark.at_s for mark in self.series.marks if mark.owner == owner and mark.kind != "start"
        ]
        return judge(
            times, values, replace(self.rules, unit=unit, limit=limit), self.span, restarts
        )

    def _limit(self, owner: str, resource: str) -> float | None:
        gauge = self.series.gauges.get((owner, LIMITS.get(resource, "")))
        known = np.empty(0) if gauge is None else gauge[np.isfinite(gauge[:, 0]), 0]
        return float(known[-1]) if len(known) else None


# Over minutes, the mix of texts drawn moves the size of a turn.
_TRAFFIC = Unit("bytes per turn", 1500.0, 0.25)
