"""A capacity search in the terminal and as a page."""

from collections.abc import Sequence
from typing import Any

from loadeval.messages.formatting import amount, percent
from loadeval.report.lines import parts_line
from loadeval.report.terminal.live import show
from loadeval.report.terminal.summary import DEMO_NOTE, show_verdict
from loadeval.report.terminal.table import as_columns
from loadeval.scenario.gate import Gate
from loadeval.studies.capacity.run import CapacityResult
from loadeval.studies.capacity.search import Step, load_in_words

_FIGURES = ("answers/s", "p50 ms", "p99 ms", "errors", "right", "result")
_STATUSES = {"tester": "tester was the limit", "short": "too short to judge", "unsure": "undecided"}


def cells(step: Step) -> tuple[str, ...]:
    """`right` is the worst workload's."""
    right = min((share for share in step.right.values() if share is not None), default=None)
    figures = map(amount, (step.turns_per_s, step.p50_ms, step.p99_ms))
    status = _STATUSES.get(step.status, step.status)
    return (f"{step.load:,.10g}", *figures, percent(step.error_rate), percent(right), status)


def describe_step(step: Step) -> str:
    _, _, _, p99, errors, _, status = cells(step)
    parts = f" ({parts_line(step.parts)})" if step.parts else ""
    load = load_in_words(step.load, bool(step.rate))
    line = f"{load}: {status}{parts}. p99 {p99} ms, errors {errors}."
    return " ".join([line, *step.reasons[:1]])


def headline(result: CapacityResult) -> str:
    held = result.max_users or result.max_rate
    if not held:
        return "No load passed" if result.limit == "target" else "No capacity was established"
    count = load_in_words(held, bool(result.max_rate))
    return f"Every gate holds {'up to' if result.limit == 'target' else 'with at least'} {count}"


def show_capacity(result: CapacityResult) -> None:
    demo = DEMO_NOTE if result.demo else ""
    show_verdict(result.verdict, f"{result.name}{demo}: {headline(result)}")
    rows = [(*cells(step), parts_line(step.parts)) for step in _by_load(result)]
    table = as_columns([(*_head(result), "parts"), *rows], left=(6, 7))
    notes = [f"  {note}" for note in result.notes]
    show("\n".join([f"  - {result.reason}", "", *table, "", *notes]))


def _by_load(result: CapacityResult) -> list[Step]:
    return sorted(result.steps, key=lambda step: step.load)


def _head(result: CapacityResult) -> tuple[str, ...]:
    return ("users" if result.max_rate is None else "arrivals/s", *_FIGURES)


def capacity_page(result: CapacityResult, gates: Sequence[Gate]) -> str:
    from loadeval.report.html.chart import HALF, RED, Band, Line, chart
    from loadeval.report.html.page import render

    steps = _by_load(result)
    loads, head = [step.load for step in steps], _head(result)
    failing = result.failed_users or result.failed_rate
    bands = [Band(failing, 2 * loads[-1], "event", "a gate fails")] if failing else []

    def line(name: str, values: list[float | None]) -> Line:
        return Line(name, loads, values, dots=True)

    def figure(name: str, key: str) -> Line:
        return line(name, [getattr(step, key) for step in steps])

    def limits(*paths: tuple[str, ...]) -> list[Line]:
        ends = [0, *loads[-1:]]
        chosen = (gate for gate in gates if gate.path in paths and loads)
        return [Line(gate.text, ends, [gate.limit] * 2, RED, dashed=True) for gate in chosen]

    def against_load(title: str, lines: list[Line], **options: Any) -> str:
        return chart(title, lines, x_name=head[0], bands=bands, size=HALF, **options)

    workloads = dict.fromkeys(workload for step in steps for workload in step.right)
    latency = [figure("p50", "p50_ms"), figure("p99", "p99_ms")]
    right = [line(workload, [step.right.get(workload) for step in steps]) for workload in workloads]
    errors = [figure("", "error_rate"), *limits(("turns", "error_rate"))]
    charts = [
        against_load("Latency, ms", latency + limits(("latency", "p50_ms"), ("latency", "p99_ms"))),
        against_load("Turns answered a second", [figure("", "turns_per_s")]),
        against_load("Answered right", right, format_value=percent, y_range=(0.9, 1)),
        against_load("Failed turns", errors, format_value=percent, y_range=(0, 0.01)),
    ]
    rows = [(cells(step), step) for step in steps]
    return render(
        "capacity.html", result=result, title=headline(result), head=head, rows=rows, charts=charts
    )
