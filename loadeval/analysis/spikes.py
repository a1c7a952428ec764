"""Whether the target came back after each spike."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
from msgspec import Struct

from loadeval.analysis.load_shape import LIKE_LOAD
from loadeval.analysis.recovery import Recovery, as_loaded_before, recovery_after
from loadeval.analysis.run import Run
from loadeval.analysis.series import Column
from loadeval.analysis.spike_times import Spike, spikes_of
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.counts import Array
from loadeval.core.progress import Period
from loadeval.messages.phrase import phrase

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
    least_seen_s = _MOST_WAIT_S if run.live else shape.linger_s
    for spike in spikes_of(run, shape):
        if back_from_s <= spike.start_s < back_s:
            continue  # The level before it was not yet the target's own.
        result = SpikeResult(
            name=spike.name, start_s=spike.start_s, end_s=spike.end_s, status=Status.NOT_JUDGED
        )
        recovery, is_like_load = _recovery(run, levels, spike), True
        if not recovery and not spike.is_busy_time(shape):
            recovery, is_like_load = _recovery_under_more_load(run, levels, spike)
        if recovery:
            result.recovery_s = recovery.recovery_s
            result.latency_recovery_s, result.errors_recovery_s = (
                one.lasted_s if one.is_over else None for one in (recovery.latency, recovery.errors)
            )
        if result.recovery_s is not None:
            result.status = Status.PASS
            back_from_s, back_s = spike.end_s, spike.end_s + result.recovery_s
        elif recovery and recovery.seen_s > least_seen_s:
            wait_s = min(max(spike.end_s - spike.start_s, _LEAST_WAIT_S), _MOST_WAIT_S)
            is_proved = recovery.seen_s >= max(wait_s, 2 * shape.linger_s) and not tester_was_limit
            result.status = Status.FAIL if is_proved and is_like_load else Status.INCONCLUSIVE
            findings += _not_back(run, result, recovery)
        # It must come back from a busy time of day too, but that is listed only if it was slow to.
        if findings or (result.recovery_s or 0) > _LEAST_WAIT_S or not spike.is_busy_time(shape):
            results.append(result)
        if recovery and result.recovery_s is None:
            break
    if results and all(one.status is Status.NOT_JUDGED for one in results) and not run.live:
        findings.append(finding(Part.FAST, Status.NOT_JUDGED, phrase("phases.recovery_unseen")))
    worst = sorted(results, key=lambda one: (one.status.rank, -(one.recovery_s or 0)))
    return sorted(worst[:_MOST_LISTED], key=lambda one: one.start_s), findings


def _at_most(levels: Column, level: float, start: int, stop: int) -> Array:
    return start + np.flatnonzero(levels[start:stop] <= level / LIKE_LOAD)


def _usual(levels: Column, spike: Spike) -> Array:
    start = int(spike.start_s)
    usual = _at_most(levels, spike.base, max(start - _LOOK_BACK_S, 0), start)
    return usual[levels[usual] >= LIKE_LOAD * spike.base][-_USUAL_S:]


def _recovery(run: Run, levels: Column, spike: Spike) -> Recovery | None:
    usual, end = _usual(levels, spike), ceil(spike.end_s)
    for stop in (end + _FIRST_LOOK_S, len(levels)):
        found = recovery_after(run, spike.end_s, usual, _at_most(levels, spike.base, end, stop))
        if found and found.recovery_s is not None and found.seen_s >= _USUAL_S:
            break
    return found


def _recovery_under_more_load(
    run: Run, levels: Column, spike: Spike
) -> tuple[Recovery | None, bool]:
    """For a load that stays above its earlier level. It also says if an earlier time bore it.

    If none did, a target that is as fast as before is back, and a slower one proves nothing.
    """
    start, end = int(spike.start_s), ceil(spike.end_s)
    loaded = levels[end:][np.isfinite(levels[end:]) & (levels[end:] > 0)]
    if not len(loaded) or LIKE_LOAD * (level := float(np.median(loaded))) <= spike.base:
        return None, False
    as_heavy = as_loaded_before(run, np.flatnonzero(np.isfinite(levels[:start])), level, _USUAL_S)
    usual = as_heavy if len(as_heavy) else _usual(levels, spike)
    later = _at_most(levels, LIKE_LOAD * level, end, len(levels))
    return recovery_after(run, spike.end_s, usual, later), bool(len(as_heavy))


def _not_back(run: Run, result: SpikeResult, recovery: Recovery) -> Iterator[Finding]:
    before, since = recovery.before, recovery.since
    evidence = {}
    if not recovery.errors.is_over:
        evidence[Part.UP] = phrase(
            "phases.more_errors", before=before.error_rate, after=since.error_rate
        )
    if not recovery.latency.is_over:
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
