"""Pieces of a verdict as single lines, for every output but the HTML report."""

from collections.abc import Mapping

from loadeval.analysis.drills.result import DrillResult
from loadeval.analysis.gates import GateResult
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Part, Status
from loadeval.core.progress import Event
from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.messages.times import Calendar
from loadeval.report.gate_words import measured

PASS_BY_TURNS_ONLY = phrase("line.by_turns_only")


def status_words(status: Status) -> str:
    return status.replace("_", " ")


def parts_line(parts: Mapping[Part, Status]) -> str:
    return ", ".join(f"{part}: {status_words(status)}" for part, status in parts.items())


def reason_lines(summary: Summary) -> list[Phrase]:
    reasons = (f for f in summary.findings if f.status in (Status.FAIL, Status.INCONCLUSIVE))
    return [phrase("line.reason", part=found.part, text=found.text) for found in reasons]


def run_name(summary: Summary) -> Phrase:
    run = summary.run
    return phrase("line.run", command="import" if run.imported_from else run.command, name=run.name)


def load_held(summary: Summary) -> Phrase:
    """A log may not say how many users it had, so none are claimed for it."""
    run, loaded_s = summary.run, summary.coverage.loaded_s
    if run.imported_from:
        return phrase("line.log_of", time=loaded_s)
    # Under a rate, the users are only a limit, and most of them may never be needed.
    if run.peak_rate:
        return phrase("front.peak_rate", rate=run.peak_rate, users=run.users, time=loaded_s)
    if run.rate:
        return phrase("front.rate", rate=run.rate, users=run.users, time=loaded_s)
    if run.peak_users is None:
        return phrase("line.users_for", users=run.users, time=loaded_s)
    return phrase("line.peak_users_for", users=run.peak_users, time=loaded_s)


def gate_value(gate: GateResult) -> Text:
    if gate.value is None:
        return phrase("line.no_data")
    value, whole = measured(gate), measured(gate, whole_run=True)
    return value if whole == value else phrase("line.both_values", value=value, whole=whole)


def moment(calendar: Calendar, at_s: float) -> Phrase:
    """A run time, and the same by the calendar, which is how the target's own log knows it."""
    return phrase("line.moment", at=at_s, calendar=calendar(at_s))


def describe_event(event: Event, calendar: Calendar, is_live: bool = False) -> Phrase:
    """While a run is live, an event may still be going on, and may yet outlast its excuse."""
    excuse = Phrase(f"excused.{event.excused}")
    return Phrase(
        "line.live_event" if is_live else "line.event",
        {
            "kind": event.kind,
            "when": moment(calendar, event.start_s),
            "length": event.end_s - event.start_s,
            "remark": phrase("line.excuse", excuse=excuse) if event.excused else "",
            "evidence": event.evidence,
        },
    )


def describe_drill(drill: DrillResult, calendar: Calendar) -> Phrase:
    texts: list[Text] = [drill.reason]
    if drill.harm_after_command_s:
        texts.append(phrase("drill.late_harm", delay=drill.harm_after_command_s))
    if lost := drill.conversations_lost:
        texts.append(phrase("drill.lost", turns=drill.turns_lost, conversations=lost))
    if drill.sessions_survived is not None:
        is_kept = drill.sessions_survived
        texts.append(phrase("drill.sessions_kept") if is_kept else phrase("drill.sessions_lost"))
    when = moment(calendar, drill.at_s)
    status = Phrase(f"status.{drill.status}")
    return phrase("drill.line", status=status, name=drill.name, when=when, texts=texts)
