"""Everything that is found by comparing a run's times with one another, in one pass over them."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from loadeval.analysis.ageing.blocks import split_at_warm_up
from loadeval.analysis.ageing.items import items_gone_wrong
from loadeval.analysis.ageing.judge import Ageing
from loadeval.analysis.ageing.peaks import slower_spikes
from loadeval.analysis.ageing.replies import changed_answers
from loadeval.analysis.ageing.spells import SlowSpells, joined, judge_spells, wrong_spells
from loadeval.analysis.ageing.unseen import unseen_changes
from loadeval.analysis.drill_periods import united
from loadeval.analysis.drills.judge import DrillJudge
from loadeval.analysis.drills.result import DrillResult
from loadeval.analysis.events import Excuses, Occurrence, recorded_findings
from loadeval.analysis.figures import Figures
from loadeval.analysis.history import Skip, total_of
from loadeval.analysis.incidents.find import IncidentFinder
from loadeval.analysis.incidents.judge import judge_incidents
from loadeval.analysis.judges import believed_workloads
from loadeval.analysis.run import Run
from loadeval.analysis.seconds import stretches
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.progress import Event, EventKind, Excuse, Period
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase
from loadeval.scenario.timeline import Phase

# An incident is timed to a second or so, and its failed turns may lie just outside it.
_MARGIN_S = 1.0


@dataclass
class OverTime:
    incidents: list[Occurrence]
    # Gates and ageing leave out maintenance, the harm of drills, and incidents that are allowed.
    left_out: list[Period]
    counted: Window  # This is the run's total without those periods.
    eras: list[Window]
    drills: list[DrillResult]
    events: list[Event] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def judge_over_time(run: Run, figures: Figures) -> OverTime:
    excuses, finder = Excuses(run), IncidentFinder(run, figures)
    drills = DrillJudge(run, figures)
    windows = run.history.blocks(_in_maintenance)
    # A record that is wholly in format 1 keeps the events that it recorded, and gains no others.
    ages = run.is_soak and run.total.end_s > run.recorded_events.end_s
    cold, warm = split_at_warm_up(run, windows if ages else [])
    spell_finders = [SlowSpells(run, name, cold + warm) for name in run.scenario.weights if ages]
    for stretch in stretches(run.history.hours()):
        finder.feed(stretch)
        drills.feed(stretch)
        for spell_finder in spell_finders:
            spell_finder.feed(stretch)
    incidents = finder.found()
    drills.judge(incidents)
    excuses.apply(incidents)

    left_out = run.timeline.maintenance(0, run.total.end_s)
    allowed = [one for one in incidents if one.excused is Excuse.ALLOWANCE]
    spans = [Period(one.start_s - _MARGIN_S, one.end_s + _MARGIN_S) for one in allowed]
    if spans := united([*spans, *drills.left_out]):
        left_out += spans
        windows = run.history.blocks(_touching(spans))
        cold, warm = split_at_warm_up(run, windows if ages else [])
    counted = run.total
    if left_out:
        counted = total_of(windows)
        counted.details = run.total.details  # These are not kept window by window.

    found = OverTime(incidents, left_out, counted, run.history.eras(), drills.results)
    found.findings += [
        *recorded_findings(run),
        *drills.findings(),
        *judge_incidents(run, incidents),
    ]
    occurrences = list(incidents)
    if ages:
        slow = joined([spell for spells in spell_finders for spell in spells.found()])
        wrong = [
            one for name in believed_workloads(run) for one in wrong_spells(run, name, cold + warm)
        ]
        spells = {Part.FAST: slow, Part.RIGHT: joined(wrong)}
        occurrences += _judge_ageing(run, warm, spells, excuses, found)
        # Spikes are where a tester is likeliest to be the limit, and its lag is in their latency.
        has_aged = any(one.code == "ageing" and one.part is Part.FAST for one in found.findings)
        if not (has_aged or figures.generator.distorts_load):
            occurrences += _judge_spike_ageing(run, excuses, found)
        found.findings += unseen_changes(run, cold, warm)
    found.events = [one.event() for one in occurrences]
    return found


def _judge_ageing(
    run: Run,
    blocks: Sequence[Window],
    spells_by_part: Mapping[Part, list[Occurrence]],
    excuses: Excuses,
    found: OverTime,
) -> list[Occurrence]:
    """Adds its findings to `found`, and returns its events."""
    ageing = Ageing(run, blocks, excuses)
    found.findings += ageing.findings()
    # An outage that lasts to the end is also a rise in failures, but it is one event.
    ends_in_outage = any(one.ongoing and not one.excused for one in found.incidents)
    events = [e for e in ageing.events if not (ends_in_outage and e.kind is EventKind.ERRORS)]
    for part, spells in spells_by_part.items():
        # A spell that is part of the ageing already found is not a second event.
        spells = list(_apart_from(spells, ageing.events))
        excuses.apply(spells)
        found.findings += judge_spells(run, part, spells)
        events += spells
    for lost in items_gone_wrong(run, found.eras):
        excuses.apply([lost])
        if not lost.excused:
            text = phrase(
                "finding.item_wrong", evidence=lost.evidence, when=run.moment(lost.start_s)
            )
            found.findings.append(finding(Part.RIGHT, Status.FAIL, text, lost.kind))
        events += _apart_from([lost], events)
    for workload in run.scenario.unjudged:
        found.findings += changed_answers(run, workload, found.eras)
    return events


def _judge_spike_ageing(run: Run, excuses: Excuses, found: OverTime) -> list[Occurrence]:
    each = (slower_spikes(run, workload, found.left_out) for workload in run.scenario.weights)
    events = [event for event in each if event]
    excuses.apply(events)
    for event in (one for one in events if not one.excused):
        when, advice = run.moment(event.start_s), phrase("advice.slower")
        text = phrase("finding.ageing", evidence=event.evidence, when=when, advice=advice)
        found.findings.append(finding(Part.FAST, Status.FAIL, text, event.kind))
    return events


def _apart_from(spells: Sequence[Occurrence], events: Sequence[Occurrence]) -> Iterator[Occurrence]:
    others = [event for event in events if not event.excused]
    for spell in spells:
        if not any(
            one.kind is spell.kind and one.start_s < spell.end_s <= one.end_s for one in others
        ):
            yield spell


def _in_maintenance(window: Window) -> bool:
    return Phase.MAINTENANCE in window.phases


def _touching(spans: Sequence[Period]) -> Skip:
    """`spans` are in order. Maintenance is skipped too."""
    ends_s = [span.end_s for span in spans]

    def skip(window: Window) -> bool:
        after = bisect_right(ends_s, window.start_s)
        touches = after < len(spans) and spans[after].start_s < window.end_s
        return touches or _in_maintenance(window)

    return skip
