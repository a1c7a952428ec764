"""Ageing that shows only in spikes, which are too brief to move the blocks that hold them."""

from collections.abc import Sequence
from math import ceil, expm1

import numpy as np

from loadeval.analysis.ageing.judge import PROVED
from loadeval.analysis.events import Occurrence
from loadeval.analysis.formulas import median_deviation, onset
from loadeval.analysis.load_shape import LIKE_LOAD, STEEPEST_POWER
from loadeval.analysis.run import Run
from loadeval.analysis.spike_times import spikes_of
from loadeval.core.measures import ANSWERED, LOG_LATENCY, LOG_SCALE
from loadeval.core.progress import EventKind, Period
from loadeval.messages.phrase import phrase

_LEAST_SPIKES, _LEAST_TURNS = 4, 20
_PARTS = 3  # The last third of the spikes is compared with the first.
# So few spikes show little of a run's wander, so the change must be this many times the usual size.
_ROOM = 2


def slower_spikes(run: Run, workload: str, left_out: Sequence[Period]) -> Occurrence | None:
    """Compares the spikes of like height after the warm-up with one another."""
    rows = _spikes(run, workload, left_out)
    if len(rows) < _LEAST_SPIKES:
        return None
    table = np.array(rows)
    heights = table[:, 1] / np.median(table[:, 1])
    starts_s, levels, logs = table[(heights >= LIKE_LOAD) & (LIKE_LOAD * heights <= 1)].T
    if len(logs) < _LEAST_SPIKES:
        return None
    count, limits = ceil(len(logs) / _PARTS), run.scenario.stability
    # Each late spike but a stray one must be slow, and so must none of the early ones.
    early, late = np.quantile(logs[:count], 0.75), np.quantile(logs[-count:], 0.25)
    before_ms, after_ms = expm1(early) / 1000, expm1(late) / 1000
    by_load = max(levels[-count:].mean() / levels[:count].mean(), 1) ** STEEPEST_POWER
    room_ms = _ROOM * max(limits.slower_by * before_ms, limits.slower_by_ms)
    wander = median_deviation(np.diff(logs))
    if after_ms < by_load * before_ms + room_ms or late - early < PROVED * wander:
        return None
    figure = phrase("phases.latency_in_spikes", workload=workload)
    evidence = phrase("evidence.slower", figure=figure, before=before_ms, after=after_ms)
    start_s = float(starts_s[onset(logs, (early + late) / 2)])
    return Occurrence(EventKind.SLOWDOWN, start_s, run.total.end_s, evidence)


def _spikes(run: Run, workload: str, left_out: Sequence[Period]) -> list[tuple[float, ...]]:
    """Each has its start, its mean level, and the mean logarithm of its turns' microseconds."""
    if not (shape := run.shape):
        return []
    turns = run.by_second.column(ANSWERED, workload)
    logs = run.by_second.column(LOG_LATENCY, workload)
    rows: list[tuple[float, ...]] = []
    for spike in spikes_of(run, shape):
        inside = slice(int(spike.start_s), ceil(spike.end_s))
        is_spoilt = any(p.start_s < spike.end_s and spike.start_s < p.end_s for p in left_out)
        is_counted = spike.start_s >= run.warm_up_s and not (is_spoilt or spike.is_busy_time(shape))
        if is_counted and (count := turns[inside].sum()) >= _LEAST_TURNS:
            typical = logs[inside].sum() / count / LOG_SCALE
            rows.append((spike.start_s, shape.levels[inside].mean(), typical))
    return sorted(rows)
