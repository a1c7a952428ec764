"""Whether a run's incidents fail it: by a death, by their length, or by their sum."""

from collections.abc import Iterator, Sequence

import numpy as np

from loadeval.analysis.events import Occurrence, described, harm_s, judge_budget
from loadeval.analysis.gates import STALLED_SHARE, own_limit
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.progress import EventKind, Excuse, WorstPeriod
from loadeval.messages.phrase import phrase


def judge_incidents(run: Run, incidents: Sequence[Occurrence]) -> Iterator[Finding]:
    """Also marks the incidents that stay within their budget as excused by it."""
    limits, left = run.scenario.stability, [one for one in incidents if not one.excused]
    deaths = [one for one in left if one.died_s is not None]
    # While the run is live, an incident that has just begun may yet be a blip.
    unended = [one for one in left if one.ongoing and not run.live and one.died_s is None]
    left = [one for one in left if one.died_s is None and not (one.ongoing and not run.live)]
    long = [one for one in left if harm_s(run, one) >= limits.longest_incident]
    for kind in EventKind:
        if first := next((one for one in deaths if one.kind is kind), None):
            count = sum(one.kind is kind for one in deaths)
            text = phrase("finding.died", count=count, **described(run, first))
            yield finding(Part.UP, Status.FAIL, text, kind)
    for last in unended:
        text = phrase("finding.open_incident", **described(run, last))
        yield finding(Part.UP, Status.FAIL, text, last.kind)
    if long:
        worst, limit = max(long, key=lambda one: one.length_s), float(limits.longest_incident)
        text = phrase(
            "finding.long_incident", count=len(long), limit=limit, **described(run, worst)
        )
        yield finding(Part.UP, Status.FAIL, text, worst.kind)
    yield from _budgets(run, [one for one in left if harm_s(run, one) < limits.longest_incident])


def _budgets(run: Run, brief: list[Occurrence]) -> Iterator[Finding]:
    """A scenario's own gate gives incidents of its sort a budget of their own."""
    own = {
        True: own_limit(run.scenario, STALLED_SHARE),
        False: own_limit(run.scenario, ("turns", "error_rate")),
    }
    groups: dict[float, list[Occurrence]] = {}
    for incident in brief:
        limit = own[incident.kind is EventKind.HANG]
        share = run.scenario.stability.incident_share if limit is None else limit
        groups.setdefault(share, []).append(incident)
    for share, incidents in groups.items():
        over, worst, values = judge_budget(run, incidents, share)
        if over:
            yield finding(Part.UP, Status.FAIL, phrase("finding.incidents", **values), worst.kind)
        else:
            yield finding(Part.UP, Status.NOTE, phrase("finding.few_incidents", **values))


def _stalls(incidents: Sequence[Occurrence]) -> list[Occurrence]:
    counted = (Excuse.NONE, Excuse.BUDGET)
    return [one for one in incidents if one.kind is EventKind.HANG and one.excused in counted]


def stalled_s(run: Run, incidents: Sequence[Occurrence]) -> float:
    return sum(harm_s(run, stall) for stall in _stalls(incidents))


def most_stalled(run: Run, incidents: Sequence[Occurrence], period_s: float) -> WorstPeriod | None:
    """The period of this length with the most time stalled, if the run has lasted that long."""
    end_s = run.total.end_s
    if run.total.loaded_s < period_s - 1e-6:
        return None
    edges = np.array(
        [0, *(s for one in _stalls(incidents) for s in (one.start_s, one.end_s)), end_s]
    )
    # The edges alternate between the start and the end of a stall.
    so_far = np.append(0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2)))
    starts = np.clip(np.append(edges, edges - period_s), 0, max(end_s - period_s, 0))
    inside = np.interp(starts + period_s, edges, so_far) - np.interp(starts, edges, so_far)
    start_s = float(starts[inside.argmax()])
    return WorstPeriod(float(inside.max()) / period_s, start_s, start_s + period_s)
