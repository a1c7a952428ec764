"""The run as its users saw it, where a count of turns would hide them."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from loadeval.analysis.gates import GateResult
from loadeval.analysis.run import Run
from loadeval.analysis.series import Column
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core import measures
from loadeval.core.conversation import DIALOGUES
from loadeval.core.counts import Array, CountArray
from loadeval.core.figures import PERCENTILES
from loadeval.core.window import Window, ratio
from loadeval.messages.phrase import phrase
from loadeval.scenario.gate import Gate

# A user may be stuck on a slow replica for only part of a run, so users are weighted within each
# era. Eras are pooled until users have this many turns each, or one slow turn would weigh too much.
_LEAST_TURNS_EACH = 200
# A run that applied less than this share of its planned load has not shown what it set out to.
_LEAST_LOAD_SHARE = 0.9
# Arrivals may be random, and the count of a short run may then be this many deviations short.
_ARRIVAL_DEVIATIONS = 4
# Each user loses up to a tick or so at either end of a segment.
_EDGE_S = 0.2
# A profile is followed with whole users, who may be this many fewer than its level asks for.
_ROUNDED_USERS = 0.5


def gates_by_user(
    run: Run, gates: Sequence[GateResult], eras: Sequence[Window]
) -> Iterator[Finding]:
    """In a closed loop, users on a slow replica send few turns, and vanish from the percentiles."""
    for result in gates:
        gate, (*home, kind, statistic) = Gate(result.gate), ("", *result.path)
        on_latency = kind == "latency" and (statistic in PERCENTILES or statistic == "mean_ms")
        if not (
            on_latency and "<" in gate.sign and result.status is Status.PASS and gate.is_whole_run
        ):
            continue
        workload = home[-1] if home[-1] == DIALOGUES or len(home) > 2 else None
        weights = _weights_by_step(eras, workload)
        if weights.any() and not gate.holds(value := _statistic(weights, statistic)):
            values = {"value": value, "by_turn": result.value or 0}
            text = phrase("finding.gate_by_user", gate=gate.text, when=run.whole_span(), **values)
            yield finding(Part.FAST, Status.FAIL, text)


def _weights_by_step(eras: Sequence[Window], workload: str | None) -> Column:
    """The latencies, in steps, with each user's turns in each pool of eras weighing 1 together."""
    pools: list[CountArray] = []
    for era in eras:
        if not pools or _turns_each(_by_user(pools[-1])) >= _LEAST_TURNS_EACH:
            pools.append(CountArray())
        for (name, its_workload), counts in era.items.items():
            if name == measures.USER_LATENCY and workload in (None, its_workload):
                pools[-1].merge(counts)
    if len(pools) > 1 and _turns_each(_by_user(pools[-1])) < _LEAST_TURNS_EACH:
        pools[-2].merge(pools.pop())
    weights = np.zeros(measures.LATENCY_STEPS)
    for table in map(_by_user, pools):
        weights += (table / table.sum(axis=1, keepdims=True)).sum(axis=0)
    return weights


def _by_user(counts: CountArray) -> Array:
    """A row for each user that had a turn, and a column for each step of latency."""
    users = -(-counts.stop // measures.LATENCY_STEPS)
    table = counts.between(0, users * measures.LATENCY_STEPS).reshape(users, measures.LATENCY_STEPS)
    return np.asarray(table[table.any(axis=1)])


def _turns_each(table: Array) -> float:
    return float(table.sum()) / max(len(table), 1)


def _statistic(weights: Column, name: str) -> float:
    """Each step counts at its lower edge, so that the steps' coarseness can never fail a gate."""
    least_ms = np.array([measures.least_latency_ms(step) for step in range(len(weights))])
    if name not in PERCENTILES:
        return float(np.average(least_ms, weights=weights))
    below = np.cumsum(weights) / weights.sum()
    return float(least_ms[np.searchsorted(below, PERCENTILES[name] / 100 - 1e-9)])


def parked_share(run: Run, window: Window) -> float | None:
    """The share of the planned user time that users spent backing off or obeying Retry-After."""
    return ratio(window.total("parked_s"), window.planned_load_s * run.scenario.load.users)


def users_parked(run: Run, counted: Window) -> Iterator[Finding]:
    """Fails a target that sent its users away for too much of their time."""
    parked, limit = parked_share(run, counted) or 0, run.scenario.stability.parked_share
    if _has_planned_load(run, counted) and parked > limit:
        text = phrase("finding.parked", share=parked, limit=limit, when=run.whole_span())
        yield finding(Part.UP, Status.FAIL, text)


def load_short(run: Run, counted: Window) -> Iterator[Finding]:
    """Doubts a run in which the tester never sent the load, through no fault of the target."""
    if not _has_planned_load(run, counted) or any(users_parked(run, counted)):
        return
    load = run.scenario.load
    if load.rate:
        planned = counted.planned_load_s * load.rate
        # An arrival is counted when its conversation ends, and one that sent nothing never is.
        slack = _ARRIVAL_DEVIATIONS * sqrt(planned) + load.users
        applied = counted.total("started") + counted.total("turns", None, "dropped")
    else:
        planned = counted.planned_load_s * load.users
        slack = _EDGE_S * load.peak_users * (1 + len(run.progress.gaps))
        if load.profile:
            slack += _ROUNDED_USERS * counted.loaded_s
        applied = counted.total("user_s") - counted.total("queued_s")
    if applied + slack < _LEAST_LOAD_SHARE * planned:
        text = phrase("finding.load_short", share=applied / planned, when=run.whole_span())
        yield finding(Part.UP, Status.INCONCLUSIVE, text)


def _has_planned_load(run: Run, counted: Window) -> bool:
    if run.manifest.imported_from or run.scenario.is_timed_replay:
        return False
    return bool(run.manifest.planned_s and counted.planned_load_s * run.scenario.load.users)
