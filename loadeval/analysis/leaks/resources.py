"""A verdict for each resource of a run."""

from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from loadeval.analysis.leaks.evidence import SHORT_RUN_S, STABLE_RISE_SHARE
from loadeval.analysis.leaks.judge import Limit, Rules, default_warm_up_s, judge
from loadeval.analysis.leaks.lives import Lives
from loadeval.analysis.leaks.load import LoadPart
from loadeval.analysis.leaks.memory import (
    LEAST_COLLECTIONS,
    HeapFacts,
    allowing_for_garbage,
    reconcile,
)
from loadeval.analysis.leaks.trend import Doubt, Trend, TrendVerdict
from loadeval.analysis.leaks.units import DAY, HOUR, amount_in, kind_from
from loadeval.analysis.load_shape import LoadShape
from loadeval.analysis.series import LOW, MEAN, Column, Series
from loadeval.core.resources import FIXED_OWNERS, HOST, KINDS, LOAD, ResourceKind, kind_of
from loadeval.messages.phrase import phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline

# A cost per turn is taken over a group of turns, since one row may hold too few to measure.
MIN_GROUP_TURNS = 10
MAX_GROUPS = 700  # This leaves a hundred to each day of a week.
# In a longer run each row holds many samples, and the lowest is what garbage collection left.
# In a shorter one the rows are too brief to have such a low point, and their means are judged.
LOWS_JUDGED_AFTER_S = HOUR
WARM_UPS_BEFORE_GROWTH = 2  # By then as much has been judged as was planned to be left out.
_PARTS_OF_HEAP = 10  # A heap's rise is from the low of the first of these to the low of the last.


def judge_resources(
    series: Series,
    scenario: Scenario,
    conversations: int = 0,
    planned_s: float = 0,
    shape: LoadShape | None = None,
) -> dict[str, dict[str, Trend]]:
    """The trends, by owner and resource.

    `conversations` is how many ended in the run, and `planned_s` how long it was meant to last.
    """
    judged: dict[str, dict[str, Trend]] = {}
    if not len(series):
        return judged
    run = _RunJudge(series, scenario, conversations, planned_s, shape)
    for owner, resource in series.gauges:
        if owner != LOAD and not kind_of(owner, resource).is_limit:
            judged.setdefault(owner, {})[resource] = run.judge_gauge(owner, resource)
    for owner, trends in judged.items():
        reconcile(trends, run.heap_facts(owner))
        # Where a watch does not measure the network, the tester's own count of bytes stands in.
        lacks_network = owner not in FIXED_OWNERS and "network" not in trends
        if lacks_network and np.nansum(series["wire_bytes"]):
            trends["network"] = run.judge_traffic(owner)
    return judged


class _RunJudge:
    """Holds what the judging of all of one run's resources has in common."""

    def __init__(
        self,
        series: Series,
        scenario: Scenario,
        conversations: int,
        planned_s: float,
        shape: LoadShape | None,
    ) -> None:
        self._series, self._lives = series, Lives(series, scenario)
        self._times = series.middles_s
        self._start_s, self._end_s = float(series["start_s"][0]), float(series["end_s"][-1])
        warm_up_s = warm_up_of(scenario, self._end_s - self._start_s)
        self._warm_s = self._start_s + warm_up_s
        # A run that is live, or was cut short, may have shown nothing yet but its warm-up.
        self._is_early = scenario.stability.warm_up is None and (
            self._end_s < WARM_UPS_BEFORE_GROWTH * default_warm_up_s(planned_s)
        )
        self._rules = Rules(
            budget=scenario.stability.budget, standard_s=scenario.standard_s, warm_up_s=warm_up_s
        )
        self._conversations_per_turn = conversations / max(float(series["turns"].sum()), 1)
        self._load = None
        if shape:
            # At a rate, or in a log, more users are active when the target slows down.
            is_closed = shape.is_planned and not scenario.load.rate
            users = series.gauges.get((LOAD, "users")) if is_closed else None
            active = None if users is None else np.nan_to_num(users[:, MEAN])
            self._load = LoadPart(shape, series, self._warm_s, active)

    def judge_gauge(self, owner: str, resource: str) -> Trend:
        kind = kind_of(owner, resource)
        if kind.per_turn:
            turns = self._series["turns"] * self._lives.share_of_load(owner)
            return self._judge_per_turn(owner, self._series.used(owner, resource), turns, kind)
        is_long = self._end_s - self._start_s > LOWS_JUDGED_AFTER_S
        values = self._series.gauges[owner, resource][:, LOW if is_long else MEAN]
        # The users leave during the last row, and the fall that follows would hide a rise.
        if len(values) > 1 and values[-1] < values[-2]:
            values = np.append(values[:-1], np.nan)
        rules = replace(
            self._rules,
            kind=kind if kind.unit else kind_from(resource, values),
            limit=self._limit(owner, kind),
        )
        if self._load:
            sign = -1 if kind.is_free else 1
            part = self._load.of_gauge(sign * values, is_low=is_long)
            sampled_at = self._times[np.isfinite(values)]
            rules = replace(rules, at_peak_load=np.nanmax(part), sampled_at=sampled_at)
            values = values - sign * part
        trend = self._judge(owner, self._times, values, rules)
        if self._load and trend.verdict is not TrendVerdict.GROWING and not rules.kind.is_cost:
            trend = self._by_load(self._load, owner, values, rules) or trend
        if resource == "heap" and trend.doubt not in (Doubt.UNSAMPLED, Doubt.ALWAYS_ZERO):
            trend = self._at_collections(owner, values, rules) or trend
        if trend.verdict is TrendVerdict.GROWING and not rules.kind.is_cost:
            return self._per_conversation(owner, trend)
        return trend

    def judge_traffic(self, owner: str) -> Trend:
        used = self._series.used(owner, "network")
        return self._judge_per_turn(owner, used, self._series["turns"], KINDS["network"])

    def heap_facts(self, owner: str) -> HeapFacts:
        return HeapFacts(
            partial(self._collections_since, owner),
            partial(self._heap_rise, owner),
            self._unseen_heap(owner),
        )

    def _heap_rise(self, owner: str, from_s: float) -> float:
        heap = self._series.gauges[owner, "heap"][self._times >= from_s, LOW]
        first, *_, last = np.array_split(heap[np.isfinite(heap)], _PARTS_OF_HEAP)
        return float(last.min() - first.min()) if len(last) else 0.0

    def _collections_since(self, owner: str, from_s: float) -> float | None:
        """Those of the warm-up do not count. It is None where the runtime shows no count."""
        if (owner, "collections") not in self._series.gauges:
            return None
        rates = self._series.gauges[owner, "collections"][:, MEAN]
        # Collections that come in a burst show the heap at one moment, so a row counts once.
        return float(np.count_nonzero(rates[self._times >= max(from_s, self._warm_s)] > 0))

    def _unseen_heap(self, owner: str) -> float:
        """The bytes that garbage may fill before a heap that we cannot read must be collected."""
        is_long = self._end_s - self._start_s > SHORT_RUN_S
        if is_long or (owner, "heap") in self._series.gauges:
            return 0
        return self._latest(owner, "heap_limit") or 0

    def _by_load(self, load: LoadPart, owner: str, values: Column, rules: Rules) -> Trend | None:
        """The leak, if there is one that grows with each turn and so pauses in a rest."""
        busy, span = load.levels > 0, (self._start_s, self._end_s)
        start_s, warm_s, end_s = load.by_load(np.array([span[0], self._warm_s, span[1]])).tolist()
        lives = [(a, b) for a, b in load.by_load(np.array(self._lives.of(owner))).tolist()]
        rules = replace(rules, warm_up_s=warm_s - start_s, is_sparse=True)
        times = load.by_load(self._times[busy])
        trend = judge(times, values[busy], rules, (start_s, end_s), lives)
        if trend.verdict is not TrendVerdict.GROWING or self._is_early or load.follows_time:
            return None
        line = [[float(np.interp(s, times, self._times[busy])), at] for s, at in trend.line or ()]
        reason = phrase("phases.by_load", reason=trend.reason)
        return structs.replace(trend, reason=reason, line=line, onset_s=line[0][0])

    def _at_collections(self, owner: str, heap: Column, rules: Rules) -> Trend | None:
        """Between collections the gauge only repeats itself, which is no evidence."""
        count = self._collections_since(owner, 0)
        if count is None:
            return None
        # The row of a collection holds readings from before it too, so the next reading is taken.
        collected = np.flatnonzero(self._series.gauges[owner, "collections"][:, MEAN] > 0)
        known = np.flatnonzero(np.isfinite(heap))
        following = np.unique(np.searchsorted(known, collected, "right"))
        rows = known[following[following < len(known)]]
        rules = replace(rules, least_samples=LEAST_COLLECTIONS, is_sparse=True)
        early_s = self._times[rows][self._times[rows] < self._warm_s]
        if count == LEAST_COLLECTIONS - 1 and len(early_s):
            # Node collects a few times an hour. The warm-up's last collection shows whether the
            # later two lie on a line, and what the warm-up added can only bend that into a doubt.
            rules = replace(rules, warm_up_s=float(early_s[-1]) - self._start_s)
        elif count < LEAST_COLLECTIONS:
            reason = phrase("leak.few_collections", count=count)
            return Trend.unknown(Doubt.FEW_COLLECTIONS, reason, rules.kind.unit)
        trend = self._judge(owner, self._times[rows], heap[rows], rules)
        if self._end_s - self._start_s > SHORT_RUN_S:
            return trend
        return allowing_for_garbage(trend, self._times[rows], heap[rows])

    def _judge_per_turn(self, owner: str, used: Column, turns: Column, kind: ResourceKind) -> Trend:
        """`used` is the amount that each row's turns used together."""
        usable = np.isfinite(used)
        if self._load:  # What is used in a rest is no turn's cost.
            usable &= self._load.levels > 0
        times, used, turns = self._times[usable], used[usable], turns[usable]

        group_size = max(MIN_GROUP_TURNS, float(turns.sum()) / MAX_GROUPS)
        turns_before = np.cumsum(turns) - turns
        groups = (turns_before // group_size).astype(int)
        group_turns = np.bincount(groups, turns)
        half_full = group_turns >= group_size / 2
        if not half_full.any():
            return Trend.unknown(Doubt.TOO_SHORT, phrase("leak.few_turns"), kind.unit)
        group_turns = group_turns[half_full]
        group_times = np.bincount(groups, times * turns)[half_full] / group_turns
        used_per_turn = np.bincount(groups, used)[half_full] / group_turns
        if self._load:
            levels = np.bincount(groups, self._load.levels[usable]) / np.bincount(groups).clip(1)
            used_per_turn -= self._load.of_cost(group_times, used_per_turn, levels[half_full])
        kind = replace(kind, least_rise=kind.least_rise / float(np.median(group_turns)))
        return self._judge(owner, group_times, used_per_turn, replace(self._rules, kind=kind))

    def _judge(self, owner: str, times: Column, values: Column, rules: Rules) -> Trend:
        trend = judge(times, values, rules, (self._start_s, self._end_s), self._lives.of(owner))
        if self._is_early and trend.verdict is TrendVerdict.GROWING:
            return trend.in_doubt(Doubt.RISING, phrase("leak.early", reason=trend.reason))
        has_moved = abs(trend.rise) > STABLE_RISE_SHARE * abs(trend.level or 0)
        if self._load and self._load.follows_time and (has_moved or trend.is_rising):
            return trend.in_doubt(Doubt.NOISY, phrase("phases.follows_time", reason=trend.reason))
        return trend

    def _per_conversation(self, owner: str, trend: Trend) -> Trend:
        """The leak for each conversation, from which one at another load can be forecast."""
        (from_s, _), (to_s, _) = trend.line or ((0, 0), (0, 0))
        rows = (self._times >= from_s) & (self._times <= to_s)
        turns = float((self._series["turns"] * self._lives.share_of_load(owner))[rows].sum())
        seconds = float((self._series["end_s"] - self._series["start_s"])[rows].sum())
        if not (conversations := turns * self._conversations_per_turn):
            return trend
        each = (trend.pace_per_day or 0) / DAY * seconds / conversations
        reason = phrase(
            "leak.per_conversation",
            reason=trend.reason,
            each=amount_in(trend.unit, each),
            daily=amount_in(trend.unit, trend.pace_per_day or 0),
        )
        return structs.replace(trend, reason=reason, per_conversation=each)

    def _limit(self, owner: str, kind: ResourceKind) -> Limit | None:
        value = self._latest(owner, kind.limit) if kind.limit else None
        if not value:
            return None
        amount = amount_in(kind.unit, value)
        if kind.limit == "heap_limit":
            return Limit(value, phrase("limit.heap", amount=amount))
        if kind.limit == "handles_limit":
            return Limit(value, phrase("limit.handles", amount=amount))
        # A process's limit is the lower of its control group's and its host's memory.
        hosts = self._latest(HOST, "memory_total"), self._latest(owner, "host_memory_total")
        if kind.limit == "memory_limit" and value not in hosts:
            return Limit(value, phrase("limit.cgroup", amount=amount))
        return Limit(value, phrase("limit.host", amount=amount))

    def _latest(self, owner: str, gauge: str) -> float | None:
        if (owner, gauge) not in self._series.gauges:
            return None
        lows = self._series.gauges[owner, gauge][:, LOW]
        known = lows[np.isfinite(lows)]
        return float(known[-1]) if len(known) else None


def warm_up_of(scenario: Scenario, run_s: float) -> float:
    """When the warm-up ends. It begins with the first load, which a profile may put off."""
    asked_s, timeline = scenario.stability.warm_up, Timeline(scenario)
    ramp_s, idle_s = timeline.ramp_s, min(timeline.time_of_load(0), run_s)
    warm_up_s = idle_s + (default_warm_up_s(run_s - idle_s) if asked_s is None else asked_s)
    if not ramp_s:
        return warm_up_s
    # Resources follow the load up its ramp, and then take half of a usual warm-up to settle.
    settled_s = ramp_s + default_warm_up_s(run_s - ramp_s) / 2
    return max(warm_up_s, settled_s, ramp_s)
