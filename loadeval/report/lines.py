"""Pieces of a verdict as lines of English, for every output but the HTML report."""

from collections.abc import Mapping

from loadeval.analysis.drills.result import DrillResult
from loadeval.analysis.gates import GateResult
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Part, Status
from loadeval.core.progress import Event
from loadeval.messages.formatting import format_duration
from loadeval.messages.phrase import name_of
from loadeval.messages.times import Calendar
from loadeval.report.gate_words import measured

PASS_BY_TURNS_ONLY = "fail by users, though not by turns"
_MOST_DRILL_LINES = 10


def status_words(status: Status) -> str:
    return status.replace("_", " ")


def parts_line(parts: Mapping[Part, Status]) -> str:
    return ", ".join(f"{part}: {status_words(status)}" for part, status in parts.items())


def reason_lines(summary: Summary) -> list[str]:
    reasons = (f for f in summary.findings if f.status in (Status.FAIL, Status.INCONCLUSIVE))
    return [f"{found.part}: {found.text}" for found in reasons]


def run_name(summary: Summary) -> str:
    run = summary.run
    return f"{'import' if run.imported_from else run.command} of {run.name}"


def load_held(summary: Summary) -> str:
    """A log may not say how many users it had, so none are claimed for it."""
    run, loaded = summary.run, format_duration(summary.coverage.loaded_s)
    users = f"{run.users:,}" if run.peak_users is None else f"up to {run.peak_users:,}"
    return f"a log of {loaded}" if run.imported_from else f"{users} users for {loaded}"


def gate_value(gate: GateResult) -> str:
    if gate.value is None:
        return "no data"
    value, whole = str(measured(gate)), str(measured(gate, whole_run=True))
    if whole == value:
        return value
    return f"{value} without the excused periods, {whole} over the whole run"


def moment(calendar: Calendar, at_s: float) -> str:
    """A run time, and the same by the calendar, which is how the target's own log knows it."""
    return f"{format_duration(at_s)} ({calendar(at_s)})"


def describe_event(event: Event, calendar: Calendar, is_live: bool = False) -> str:
    """While a run is live, an event may still be going on, and may yet outlast its excuse."""
    length = f"for {format_duration(event.end_s - event.start_s)}{' so far' if is_live else ''}"
    excuse = f" ({name_of('excused', event.excused, 'en').lower()})" if event.excused else ""
    return f"{event.kind} at {moment(calendar, event.start_s)}, {length}{excuse}: {event.evidence}"


def describe_drill(drill: DrillResult, calendar: Calendar) -> str:
    line = f"{drill.status}: {drill.name} at {moment(calendar, drill.at_s)}: {drill.reason}"
    if drill.conversations_lost:
        line += f"; {drill.turns_lost:,} turns and {drill.conversations_lost:,} conversations lost"
    if drill.sessions_survived is not None:
        line += f"; sessions under way {'' if drill.sessions_survived else 'not all '}survived"
    return line


def drill_lines(summary: Summary) -> list[str]:
    """Where there are too many to show, those that did not pass matter most."""
    calendar = summary.run.calendar
    shown = sorted(summary.drills, key=lambda drill: drill.status.rank)[:_MOST_DRILL_LINES]
    lines = [describe_drill(drill, calendar) for drill in sorted(shown, key=lambda d: d.at_s)]
    more = len(summary.drills) - len(shown)
    return [*lines, f"{more:,} more are in summary.json"] if more else lines
