"""Which incidents get a close-up, and what the record holds of the minutes around each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from math import ceil

import numpy as np

from loadeval.analysis.drill_periods import SLACK_S
from loadeval.analysis.drills.result import DrillResult
from loadeval.analysis.history import rolled_up
from loadeval.analysis.run import Run
from loadeval.analysis.seconds import Stretch
from loadeval.analysis.series import Column, Series, build_series
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.core import measures
from loadeval.core.counts import Array
from loadeval.core.progress import Event, EventKind, Excuse
from loadeval.core.transcript import Transcript

# These keep the page small however many incidents there were.
MOST_CHARTED, MOST_SHOWN = 12, 40
# A close-up has this much before and after. Of a longer incident, it has only the start.
_MARGIN_S, LONGEST_S = 120, 600
_MARGIN_OF_RUN = 0.2  # A short run has less, or each close-up would be the whole of it.
# A turn is known only by its second, and a timeout comes after the stall that it was part of.
_NEAR_S = 2


@dataclass
class Incident:
    """An event, or a drill with the events that it caused."""

    start_s: float
    end_s: float
    fails: bool
    events: dict[int, Event] = field(default_factory=dict)  # These are by their place in the list.
    drill: DrillResult | None = None
    drill_number: int = 0
    is_charted: bool = False

    @property
    def kind(self) -> str:
        return "drill" if self.drill else next(iter(self.events.values())).kind

    @property
    def anchors(self) -> list[str]:
        """Each is that of a row in the report's tables, after `close-up-`."""
        rows = [f"drill-{self.drill_number}"] if self.drill else []
        return [f"close-up-{row}" for row in (*rows, *(f"event-{n}" for n in self.events))]

    @property
    def shown_end_s(self) -> float:
        return min(self.end_s, self.start_s + LONGEST_S)


@dataclass
class Around:
    """The counts of each second around an incident, and its windows for what has no such count."""

    start_s: int
    answered: Array
    failed: Array
    typical_ms: Column  # This is the geometric mean of the answered turns.
    waiting: dict[int, Array]  # These are the users who had waited this many seconds.
    is_loaded: Column  # It is 1 under load, and NaN in a gap.
    series: Series

    def during(self, incident: Incident) -> slice:
        first = max(int(incident.start_s) - self.start_s, 0)
        return slice(first, max(ceil(incident.shown_end_s) - self.start_s, first + 1))


def all_incidents(summary: Summary) -> list[Incident]:
    drills = [
        Incident(
            drill.at_s,
            drill.at_s + (drill.recover_within_s if drill.recovery_s is None else drill.recovery_s),
            fails=drill.status is Status.FAIL,
            drill=drill,
            drill_number=number,
        )
        for number, drill in enumerate(summary.drills, 1)
        if drill.ran
    ]
    incidents = list(drills)
    for number, event in enumerate(summary.stability.events, 1):
        causes = [one for one in drills if one.start_s - SLACK_S <= event.start_s]
        if event.excused is Excuse.DRILL and causes:
            cause = max(causes, key=lambda one: one.start_s)
            cause.events[number], cause.end_s = event, max(cause.end_s, event.end_s)
        else:
            fails = not event.excused
            incidents.append(Incident(event.start_s, event.end_s, fails, {number: event}))
    return incidents


def incident_count(summary: Summary, incidents: Sequence[Incident]) -> int:
    """It includes the events that the summary does not list."""
    stability = summary.stability
    return len(incidents) + sum(stability.event_counts.values()) - len(stability.events)


def chosen_incidents(incidents: Iterable[Incident]) -> list[Incident]:
    """In order of time. Those that fail the run are chosen first, and then the longest.

    The kinds take turns, so that a hundred hangs do not hide one crash.
    """
    by_weight = sorted(incidents, key=lambda one: one.start_s - one.end_s)
    ranked: list[Incident] = []
    for fails in (True, False):
        kinds: dict[str, list[Incident]] = {}
        for one in by_weight:
            if one.fails is fails:
                kinds.setdefault(one.kind, []).append(one)
        ranked += filter(None, chain(*zip_longest(*kinds.values())))
    for one in ranked[:MOST_CHARTED]:
        one.is_charted = True
    return sorted(ranked[:MOST_SHOWN], key=lambda one: one.start_s)


def around(run: Run, incident: Incident) -> Around:
    margin_s = min(ceil(_MARGIN_OF_RUN * run.total.end_s), _MARGIN_S)
    start = max(int(incident.start_s) - margin_s, 0)
    stop = max(ceil(min(incident.shown_end_s + margin_s, run.total.end_s)), start + 1)
    # A second is reported once it is over, which may be in the next window.
    windows = list(run.history.finest(start, stop + _NEAR_S))
    seconds = Stretch(start, stop, start, rolled_up(windows).seconds)
    answered = seconds.column(measures.ANSWERED)
    logs = seconds.column(measures.LOG_LATENCY) / np.where(answered, answered, np.nan)
    is_loaded = np.full(stop - start, np.nan)
    for window in windows if seconds.counts else ():  # Format 1 has no counts by the second.
        is_loaded[max(int(window.start_s) - start, 0) : max(ceil(window.end_s) - start, 0)] = 1
    return Around(
        start,
        answered,
        seconds.column(measures.FAILED),
        np.expm1(logs / measures.LOG_SCALE) / 1000,
        {age: seconds.column(measures.most_waiting(age)) for age in measures.WAIT_AGES_S},
        is_loaded,
        build_series((one for one in windows if one.start_s < stop), run.scenario, run.total),
    )


def conversations_of(run: Run, incident: Incident, most: int) -> list[Transcript]:
    """Those that best show it, in order of time. Failing any from within it, the nearest."""
    start_s, end_s = incident.start_s - _NEAR_S, incident.shown_end_s + _NEAR_S
    if incident.kind == EventKind.HANG and incident.end_s >= run.total.end_s - _NEAR_S:
        end_s += run.scenario.target.timeout  # Its turns ended only after the load had.
    first_s, last_s = start_s - _MARGIN_S, end_s + _MARGIN_S
    # An earlier release kept no moments, but one of its samples may be from this time.
    kept = [*run.history.moments(first_s, last_s), *run.transcripts]
    unique = {(one.session, one.number): one for one in reversed(kept) if one.kind != "trial"}
    near = [one for one in unique.values() if first_s <= one.moment_s <= last_s]
    within = [one for one in near if start_s <= one.moment_s <= end_s]
    if not within:
        return sorted(near, key=lambda one: max(start_s - one.moment_s, one.moment_s - end_s))[:1]
    return sorted(_telling(incident, within)[:most], key=lambda one: one.moment_s)


def _telling(incident: Incident, transcripts: Sequence[Transcript]) -> list[Transcript]:
    in_order = sorted(transcripts, key=lambda one: one.moment_s)
    failed = [one for one in in_order if one.has_failed_turn]
    answered = [one for one in in_order if not one.has_failed_turn]
    wrong = [one for one in answered if one.kind == "failed"]
    if incident.kind == EventKind.WRONG_ANSWERS and wrong:
        return wrong
    slow = sorted(answered, key=lambda one: -one.slowest_ms)
    if incident.kind == EventKind.SLOWDOWN:
        return slow + failed
    # One answered conversation shows what the users who got through saw.
    return failed[:2] + slow[:1] + failed[2:] + slow[1:]
