"""Whether the target came back after each spike: a time of load well above the level before it."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from loadeval.analysis.load_shape import LIKE_LOAD, LoadShape
from loadeval.analysis.recovery import Recovery, recovery_after
from loadeval.analysis.run import Run
from loadeval.analysis.series import Column
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.counts import Array
from loadeval.core.progress import Period
from loadeval.messages.phrase import phrase

# A stage is a spike at this many times the level before it. A curve has no stages and is never
# level, so there it takes the second figure, times its median.
_STAGE_FACTOR, _CURVE_FACTOR = 1.5, 3
# The earlier level is taken from up to this many seconds of like load, within this long a time.
_USUAL_S, _LOOK_BACK_S = 600, 86400
# A target gets as long as the spike lasted to come back, within these bounds, before it has failed.
_LEAST_WAIT_S, _MOST_WAIT_S = 5, 600
_FIRST_LOOK_S = 3600  # Most are back by then, which spares a look at the rest of the run.
_MOST_LISTED = 50


class SpikeResult(Struct, kw_only=True):
    """The times count from its end. Each is None if that figure was not seen to come back."""

    name: str
    start_s: float
    end_s: float
    status: Status
    recovery_s: float | None = None
    latency_recovery_s: float | None = None
    errors_recovery_s: float | None = None


class _Spike(NamedTuple):
    name: str
    start_s: float
    end_s: float
    base: float  # This is the level before it.


def judge_spikes(
    run: Run, left_out: Sequence[Period], tester_was_limit: bool
) -> tuple[list[SpikeResult], list[Finding]]:
    if not (shape := run.shape):
        return [], []
    # Seconds that are left out get a level that no load is like.
    levels = shape.levels.copy()
    for period in left_out:
        levels[max(int(period.start_s), 0) : ceil(period.end_s)] = np.inf
    results: list[SpikeResult] = []
    findings: list[Finding] = []
    back_from_s = back_s = 0.0
    for spike in _of_stages(run) if isinstance(run.scenario.load.profile, list) else _of(shape):
        if back_from_s <= spike.start_s < back_s:
            continue  # The level before it was not yet the target's own.
        result = SpikeResult(
            name=spike.name, start_s=spike.start_s, end_s=spike.end_s, status=Status.NOT_JUDGED
        )
        results.append(result)
        if not (recovery := _recovery(run, levels, spike)):
            continue
        result.latency_recovery_s, result.errors_recovery_s = recovery.latency_s, recovery.errors_s
        result.recovery_s = recovery.recovery_s
        if result.recovery_s is not None:
            result.status = Status.PASS
            back_from_s, back_s = spike.end_s, spike.end_s + result.recovery_s
            continue
        wait_s = min(max(spike.end_s - spike.start_s, _LEAST_WAIT_S), _MOST_WAIT_S)
        if recovery.seen_s > (_MOST_WAIT_S if run.live else shape.linger_s):
            is_proved = recovery.seen_s >= max(wait_s, 2 * shape.linger_s) and not tester_was_limit
            result.status = Status.FAIL if is_proved else Status.INCONCLUSIVE
            findings += _not_back(run, result, recovery)
        break
    if results and all(one.status is Status.NOT_JUDGED for one in results) and not run.live:
        findings.append(finding(Part.FAST, Status.NOT_JUDGED, phrase("phases.recovery_unseen")))
    worst = sorted(results, key=lambda one: (one.status.rank, -(one.recovery_s or 0)))
    return sorted(worst[:_MOST_LISTED], key=lambda one: one.start_s), findings


def _of_stages(run: Run) -> Iterator[_Spike]:
    """A spike lasts until the load is under the level that made it one, and may hold another.

    The level before it is the last that was no rest. A load that rises and stays is no spike.
    """
    base = 0.0
    under_way: list[_Spike] = []
    for stage in run.timeline.stages(run.total.end_s):
        while under_way and stage.last < _STAGE_FACTOR * under_way[-1].base:
            spike = under_way.pop()
            is_slope_down = stage.first >= _STAGE_FACTOR * spike.base
            yield spike._replace(end_s=stage.end_s if is_slope_down else stage.start_s)
        if base and stage.last >= _STAGE_FACTOR * base:
            under_way.append(_Spike(stage.name, stage.start_s, stage.end_s, base))
        elif under_way and not under_way[-1].name:
            under_way[-1] = under_way[-1]._replace(name=stage.name)
        base = stage.last or base


def _of(shape: LoadShape) -> Iterator[_Spike]:
    high = shape.levels > _CURVE_FACTOR * shape.median
    for first, stop in np.flatnonzero(np.diff(high, prepend=False, append=False)).reshape(-1, 2):
        yield _Spike("", float(first), float(stop), shape.median)


def _recovery(run: Run, levels: Column, spike: _Spike) -> Recovery | None:
    def at_most_base(start: int, stop: int) -> Array:
        return start + np.flatnonzero(levels[start:stop] <= spike.base / LIKE_LOAD)

    start, end = int(spike.start_s), ceil(spike.end_s)
    usual = at_most_base(max(start - _LOOK_BACK_S, 0), start)
    usual = usual[levels[usual] >= LIKE_LOAD * spike.base][-_USUAL_S:]
    for stop in (end + _FIRST_LOOK_S, len(levels)):
        found = recovery_after(run, spike.end_s, usual, at_most_base(end, stop))
        if found and found.recovery_s is not None and found.seen_s >= _USUAL_S:
            break
    return found


def _not_back(run: Run, result: SpikeResult, recovery: Recovery) -> Iterator[Finding]:
    before, since = recovery.before, recovery.since
    evidence = {}
    if recovery.errors_s is None:
        evidence[Part.UP] = phrase(
            "phases.more_errors", before=before.error_rate, after=since.error_rate
        )
    if recovery.latency_s is None:
        evidence[Part.FAST] = phrase(
            "phases.slower", before=before.typical_ms or 0, after=since.typical_ms or 0
        )
    when = run.moment(result.end_s)
    for part, text in evidence.items():
        if result.status is Status.FAIL:
            text = phrase("phases.not_recovered", when=when, evidence=text)
        else:
            text = phrase("phases.not_yet_recovered", when=when, evidence=text)
        yield finding(part, result.status, text)
