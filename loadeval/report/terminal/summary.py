"""The closing summary in the terminal: the verdict, its reasons, then the figures."""

import os
import sys
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from loadeval.analysis.figures import Latency
from loadeval.analysis.gates import GateResult
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.core.figures import Times
from loadeval.messages.formatting import amount, format_duration, money, percent
from loadeval.report.lines import (
    PASS_BY_TURNS_ONLY,
    describe_event,
    gate_value,
    load_held,
    moment,
    parts_line,
    reason_lines,
    run_name,
)
from loadeval.report.phases import rest_lines, spike_line
from loadeval.report.standing import gates_failed_by_user
from loadeval.report.terminal.live import show
from loadeval.report.terminal.table import as_columns
from loadeval.workloads.dialogue.causes import TemplateCause, ValueCause
from loadeval.workloads.dialogue.figures import DialogueFigures
from loadeval.workloads.suite.figures import SuiteFigures

Row = tuple[str, str]  # These are a heading and a line of text.
DEMO_NOTE = " (the built-in demo bot, not a real system)"
_ANSI_COLOURS = {Status.PASS: 32, Status.FAIL: 31, Status.INCONCLUSIVE: 33}
_MOST_VALUES, _MOST_TEMPLATES, _MOST_PERIODS = 5, 2, 5
# Latency by turn number is only worth a line in long sessions, and then every fourth row will do.
_SHORT_SESSION_ROWS, _TURN_ROW_STEP = 10, 4


def show_verdict(verdict: Status, title: str) -> None:
    if sys.stdout and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        print(f"\n\033[1;{_ANSI_COLOURS[verdict]}m{verdict.upper()}\033[0m", end="")
        show(f"  {title}")
    else:
        show(f"\n{verdict.upper()}  {title}")


def show_summary(summary: Summary, folder: Path) -> None:
    demo = DEMO_NOTE if summary.run.demo else ""
    show_verdict(summary.verdict, f"{run_name(summary)}{demo}: {load_held(summary)}")
    rows = [*figure_rows(summary), *gate_rows(summary.gates, gates_failed_by_user(summary))]
    rows += [("notes", str(text)) for text in summary.notes]
    rows += [("not judged", str(text)) for text in summary.not_judged]
    rows.append(("digest", summary.digest))
    report = folder / "report.html"
    rows.append(("report", str(report if report.exists() else folder / "summary.json")))
    reasons = [f"  - {reason}" for reason in reason_lines(summary)]
    show("\n".join([f"  {parts_line(summary.parts)}", *reasons, "", *under_headings(rows)]))


def under_headings(rows: list[Row]) -> list[str]:
    """Each heading is shown once, beside the first of its lines."""
    above = ["", *(heading for heading, _ in rows)]
    shown = [
        ("" if heading == last else heading, text)
        for (heading, text), last in zip(rows, above, strict=False)
    ]
    return as_columns(shown, left=(0, 1))


def gate_rows(gates: Iterable[GateResult], failed_by_user: Container[str] = ()) -> Iterator[Row]:
    for gate in gates:
        if gate.status is not Status.NOT_JUDGED:
            default = ", default" if gate.default else ""
            status = PASS_BY_TURNS_ONLY if gate.gate in failed_by_user else gate.status
            yield "gates", f"{status}: {gate.gate} ({gate_value(gate)}{default})"


def figure_rows(summary: Summary) -> Iterator[Row]:
    turns, speed = summary.turns, summary.throughput
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in turns.errors.items())
    failed = f"{turns.failed:,} failed" + (f" ({kinds})" if kinds else "")
    yield "turns", f"{turns.total:,} at {amount(turns.per_s)} a second, {failed}"
    for name, reasons in (
        ("finished", summary.finish_reasons),
        ("incomplete", summary.incomplete_answers.reasons),
    ):
        if reasons:
            listed = ", ".join(f"{why} {n:,}" for why, n in reasons.items())
            yield name, f"answers, by reason: {listed}"
    yield from _times("latency", summary.latency)
    yield from _times("first token", summary.first_token)
    yield from _by_turn(summary.latency)
    yield from _tokens_and_cost(summary)
    if not summary.run.imported_from:  # A log does not hold the texts.
        by_response = f"{amount(speed.text_kb_per_s)} KB per second of response time"
        yield "text", f"{by_response}, {amount(speed.wall_kb_per_s)} KB per second of load"
    if parked := summary.coverage.parked_share:
        yield "parked", f"{percent(parked)} of the planned user time, by Retry-After or backing off"
    if held_back := summary.coverage.held_back_share:
        yield "held back", f"{percent(held_back)} of the planned load, by `dialogues.user`"
    if summary.dialogues:
        yield from _dialogues(summary.dialogues)
    for name, suite in summary.suites.items():
        yield "labels" if summary.run.imported_from else "suites", f"{name}: {_scores(suite)}"
    for name, judge in summary.judges.items():
        yield "judge", f"{name}: {judge.describe()}"
    yield from _phases(summary)
    yield from _stability(summary)


def _phases(summary: Summary) -> Iterator[Row]:
    for name, phase in summary.phases.items():
        turns, latency, right = phase.turns, phase.latency, phase.answers.right_share
        line = f"{name}: {format_duration(phase.coverage.loaded_s)}, {turns.total:,} turns"
        if turns.total:
            line += f", {turns.failed:,} failed"
            line += f", p50 {amount(latency.p50_ms)}, p99 {amount(latency.p99_ms)} ms"
        yield "phases", line + ("" if right is None else f", right {percent(right)}")
    worst = sorted(summary.spikes, key=lambda one: (one.status.rank, -(one.recovery_s or 0)))
    for spike in sorted(worst[:_MOST_PERIODS], key=lambda one: one.start_s):
        yield "spikes", str(spike_line(spike))
    # The first rest and the last two show how the level at rest has moved.
    for text in rest_lines(summary.rests[:1] + summary.rests[1:][-2:]):
        yield "rests", str(text)


def _tokens_and_cost(summary: Summary) -> Iterator[Row]:
    tokens, cost = summary.tokens, summary.cost
    if tokens.completion is not None:
        cached = f" ({percent(tokens.cached_share)} cached)" if tokens.cached else ""
        counts = f"{tokens.prompt or 0:,} in{cached}, {tokens.completion:,} out"
        yield "tokens", f"{counts}, {amount(tokens.per_s)} a second"
    if tokens.hidden:
        yield "tokens", f"{tokens.hidden:,} more of hidden reasoning"
    if tokens.estimated:
        yield "tokens", f"an estimated {tokens.estimated:,} in requests that had no `usage`"
    if cost.total is not None:
        amounts = {
            "in all": cost.total,
            "a conversation": cost.per_conversation,
            "a success": cost.per_success,
        }
        line = ", ".join(f"{money(n)} {name}" for name, n in amounts.items() if n is not None)
        estimated = f" ({percent(cost.estimated_share)} estimated)" if cost.estimated_share else ""
        yield "cost", line + estimated


def _scores(suite: SuiteFigures) -> str:
    if suite.accuracy is None:
        return f"{suite.latency.count:,} turns timed, none judged"
    usual = ("precision", "recall", "f1") if suite.function == "similarity" else ()
    shown = dict.fromkeys((*suite.required, *usual, "accuracy"))
    scores = ", ".join(f"{figure} {percent(getattr(suite, figure))}" for figure in shown)
    return f"{suite.cases:,} cases, {scores}"


def _times(heading: str, times: Times) -> Iterator[Row]:
    if times.count:
        middle = f"mean {amount(times.mean_ms)}, p50 {amount(times.p50_ms)}"
        tail = f"p90 {amount(times.p90_ms)}, p99 {amount(times.p99_ms)}"
        yield heading, f"{middle}, {tail}, max {amount(times.max_ms)} ms"


def _by_turn(latency: Latency) -> Iterator[Row]:
    rows = latency.by_turn or []
    if len(rows) > _SHORT_SESSION_ROWS:
        shown = [*rows[:-1:_TURN_ROW_STEP], rows[-1]]
        yield "by turn", ", ".join(f"{row.turn}: {amount(row.mean_ms)} ms" for row in shown)


def _dialogues(figures: DialogueFigures) -> Iterator[Row]:
    success = "not judged" if figures.success_rate is None else percent(figures.success_rate)
    rates = f"success {success}, completion {percent(figures.completion_rate)}"
    yield (
        "dialogues",
        f"{figures.ended:,} ended, {rates}, mean length {amount(figures.mean_length)}",
    )
    others = [f"{name} {n:,}" for name, n in figures.outcomes.items() if n and name != "success"]
    if others:
        yield "dialogues", ", ".join(others)
    if figures.system_accuracy is not None:
        shares = figures.slot_accuracy.items()
        yield "slots", ", ".join(f"{slot} {percent(share)}" for slot, share in shares)
    for value in figures.causes.values[:_MOST_VALUES]:
        yield "causes", f"{value.slot} = {value.value}: {_missed(value)}"
    for template in figures.causes.templates[:_MOST_TEMPLATES]:
        yield "causes", f'{template.slot} as "{template.template}": {_missed(template)}'


def _missed(cause: ValueCause | TemplateCause) -> str:
    return f"missed {cause.missed:,} of {cause.stated:,} first tries"


def _stability(summary: Summary) -> Iterator[Row]:
    for owner, trends in summary.stability.of_target().items():
        groups: dict[str, list[str]] = defaultdict(list)
        for name, trend in trends.items():
            groups[trend.verdict].append(name)
        if groups:
            verdicts = "; ".join(f"{', '.join(names)} {word}" for word, names in groups.items())
            yield "resources", f"{owner}: {verdicts}"
    yield from _events(summary)
    yield from _left_out(summary)
    for gap in summary.coverage.gaps[:_MOST_PERIODS]:
        yield "gaps", f"{format_duration(gap.start_s)} to {format_duration(gap.end_s)}: {gap.cause}"
    if cold_start_s := summary.run.trial.get("cold_start_s"):
        yield "cold start", format_duration(cold_start_s)


def _events(summary: Summary) -> Iterator[Row]:
    stability, calendar = summary.stability, summary.run.calendar
    if counts := [f"{kind} {n}" for kind, n in stability.event_counts.items() if n]:
        excused = sum(stability.event_counts.values()) - sum(stability.unexcused_counts.values())
        harmless = f" ({excused} excused or within the budget)" if excused else ""
        yield "events", ", ".join(counts) + harmless
    # Where there are too many to show, those with no excuse matter most.
    shown = sorted(stability.events, key=lambda event: bool(event.excused))[:_MOST_PERIODS]
    for event in sorted(shown, key=lambda event: event.start_s):
        yield "events", describe_event(event, calendar)


def _left_out(summary: Summary) -> Iterator[Row]:
    periods, calendar = summary.coverage.left_out, summary.run.calendar
    if periods:
        yield "left out", "The figures above are of the whole run. Its gates leave out:"
    for period in periods[:_MOST_PERIODS]:
        length = format_duration(period.end_s - period.start_s)
        yield "left out", f"{length} from {moment(calendar, period.start_s)}"
    if periods[_MOST_PERIODS:]:
        yield "left out", "and more, which summary.json lists"
