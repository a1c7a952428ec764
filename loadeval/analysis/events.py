"""Events: what the scenario excuses, what fits a budget, and which are listed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loadeval.analysis.drill_periods import SLACK_S, drill_periods, period_of, united
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.progress import Event, EventKind, Excuse, Period
from loadeval.messages.phrase import Text, Value, phrase

MAX_LISTED = 40
# An incident is timed to a second or so, and may seem to overrun its maintenance by this much.
_SLACK_S = 2.0
_PARTS = {EventKind.WRONG_ANSWERS: Part.RIGHT, EventKind.SLOWDOWN: Part.FAST}


@dataclass
class Occurrence:
    """An event, with what is needed to judge it."""

    kind: EventKind
    start_s: float
    end_s: float
    evidence: Text
    ongoing: bool = False  # The target had not recovered when the record ended.
    died_s: float | None = None  # This is when a watched process died, if one did.
    excused: Excuse = Excuse.NONE

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def event(self) -> Event:
        start_s, end_s = round(self.start_s, 2), round(self.end_s, 2)
        return Event(self.kind, start_s, end_s, self.evidence, self.excused)


def harm_s(run: Run, occurrence: Occurrence) -> float:
    """How long it lasted outside maintenance, gaps and the drills that may have caused it."""
    start_s, end_s = occurrence.start_s, occurrence.end_s
    planned = run.timeline.maintenance(start_s, end_s)
    # A drill is no cause of what began before it, unless that began in maintenance.
    drills = [
        p for p in drill_periods(run, start_s, end_s) if planned or p.start_s - SLACK_S <= start_s
    ]
    left_out = united([*run.progress.gaps, *planned, *drills])
    inside_s = sum(max(min(end_s, p.end_s) - max(start_s, p.start_s), 0) for p in left_out)
    return max(occurrence.length_s - inside_s, 0)


class Excuses:
    """Applies the scenario's `events` keys. It remembers how much of each allowance is used."""

    def __init__(self, run: Run) -> None:
        self._run, self._rules = run, run.scenario.events
        self._drills = drill_periods(run)
        failed = (drill for drill in run.progress.drills if drill.failure and drill.has_started)
        self._failed_drills = [period_of(run, drill) for drill in failed]
        self._allowed = Counter(self._rules.allow)
        self._allowed.subtract(run.recorded_events.allowed)

    def apply(self, occurrences: Sequence[Occurrence]) -> None:
        """An allowance goes to the worst first, since a blip would have fitted its budget."""
        for one in sorted(occurrences, key=lambda one: (one.died_s is None, -one.length_s)):
            one.excused = self._excuse(one)

    def _excuse(self, one: Occurrence) -> Excuse:
        run, died_s = self._run, one.died_s
        if run.timeline.maintenance(one.start_s - _SLACK_S, one.end_s + _SLACK_S):
            if died_s is not None and run.timeline.maintenance(
                died_s - _SLACK_S, died_s + _SLACK_S
            ):
                one.died_s = None  # It was meant to stop. Only a late return can count against it.
            if one.died_s is None and harm_s(run, one) <= _SLACK_S:
                return Excuse.MAINTENANCE
        if self._is_drilled(one):
            return Excuse.DRILL
        if self._is_cold_start(one):
            return Excuse.WARM_UP
        recovered = not one.ongoing or run.live
        if self._allowed[one.kind] > 0 and one.length_s <= self._rules.allow_up_to and recovered:
            self._allowed[one.kind] -= 1
            return Excuse.ALLOWANCE
        return Excuse.NONE

    def _is_drilled(self, one: Occurrence) -> bool:
        def holds(periods: Sequence[Period], at_s: float) -> bool:
            return any(p.start_s - SLACK_S <= at_s <= p.end_s + SLACK_S for p in periods)

        if not holds(self._drills, one.start_s):
            return False
        if one.died_s is not None and holds(self._drills, one.died_s):
            one.died_s = None  # It was meant to stop. Only a late return can count against it.
        # A command that failed may have left the target down, which is not the target's fault.
        is_left_down = holds(self._failed_drills, one.start_s)
        return one.died_s is None and (is_left_down or harm_s(self._run, one) <= _SLACK_S)

    def _is_cold_start(self, one: Occurrence) -> bool:
        """The very first turns may all wait while the target loads its model."""
        first_load_s = self._run.timeline.time_of_load(0)
        first_turns_s = first_load_s + self._run.scenario.load.think.high + _SLACK_S
        waited = one.kind is EventKind.HANG and one.died_s is None and not one.ongoing
        return waited and one.start_s <= first_turns_s and one.end_s <= self._run.warm_up_s


def judge_budget(
    run: Run, occurrences: Sequence[Occurrence], share: float
) -> tuple[bool, Occurrence, dict[str, Value]]:
    """Whether together they pass this share of the run, the longest, and the figures to report.

    If they do not, they are marked as excused by the budget.
    """
    # A live run has its whole budget from the start, or its first blip would fail it for a day.
    loaded_s = max(run.total.loaded_s, run.manifest.planned_s)
    total_s = sum(harm_s(run, one) for one in occurrences)
    over = total_s > share * loaded_s
    for one in occurrences if not over else ():
        one.excused = Excuse.BUDGET
    values: dict[str, Value] = {"count": len(occurrences), "total": total_s, "limit": share}
    values["share"] = total_s / loaded_s
    longest = max(occurrences, key=lambda one: one.length_s)
    return over, longest, values | described(run, longest)


def described(run: Run, event: Occurrence | Event) -> dict[str, Value]:
    """The values with which a finding's sentence names an event."""
    when, length = run.moment(event.start_s), event.end_s - event.start_s
    return {"kind": event.kind, "when": when, "length": length, "evidence": event.evidence}


def listed(events: Sequence[Event]) -> list[Event]:
    """In order. Where there are too many: those that fail the run, and then the longest."""
    by_weight = sorted(events, key=lambda event: (bool(event.excused), event.start_s - event.end_s))
    return sorted(by_weight[:MAX_LISTED], key=lambda event: event.start_s)


def recorded_findings(run: Run) -> Iterator[Finding]:
    """The events that a format-1 record holds count as they did in that release."""
    recorded = run.recorded_events
    for kind in map(EventKind, recorded.unexcused):
        if run.is_soak or kind in (EventKind.CRASH, EventKind.HANG):
            first = next((e for e in recorded.events if e.kind is kind and not e.excused), None)
            count = recorded.unexcused[kind]
            text = phrase("finding.event_unlisted", kind=kind, count=count)
            if first:
                text = phrase("finding.event", count=count, **described(run, first))
            yield finding(_PARTS.get(kind, Part.UP), Status.FAIL, text, kind)
