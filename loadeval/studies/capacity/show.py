"""A capacity search in the terminal and as a page."""

from typing import Any

from loadeval.messages.formatting import Language, amount, percent
from loadeval.messages.phrase import Phrase, Text, name_of, phrase
from loadeval.report.lines import parts_line
from loadeval.report.terminal.live import show
from loadeval.report.terminal.summary import DEMO_NOTE, show_verdict
from loadeval.report.terminal.table import as_columns
from loadeval.scenario.root import Scenario
from loadeval.studies.capacity.run import CapacityResult, Limit
from loadeval.studies.capacity.search import Step, load_in_words

_FIGURES = ("held", "answers", "p50", "p99", "errors", "right", "result")


def cells(step: Step) -> tuple[Text, ...]:
    """A step's row of the table. Its share of right answers is the worst workload's."""
    right = min((share for share in step.right.values() if share is not None), default=None)
    held = phrase("line.duration", time=step.loaded_s) if step.folder else "-"
    figures = map(amount, (step.turns_per_s, step.p50_ms, step.p99_ms))
    shares = percent(step.error_rate), percent(right)
    status = Phrase(f"step_status.{step.status}")
    return f"{step.load:,.10g}", held, *figures, *shares, status


def describe_step(step: Step) -> str:
    _, held, _, _, p99, errors, _, status = cells(step)
    parts = f" ({parts_line(step.parts)})" if step.parts else ""
    line = f"{load_in_words(step.load, bool(step.rate))}: {status}{parts}."
    figures = [f"p99 {p99} ms, errors {errors}, in {held}."] if step.folder else []
    return " ".join([line, *figures, *map(str, step.reasons[:1])])


def headline(result: CapacityResult) -> Phrase:
    held, is_exact = result.max_users or result.max_rate, result.limit == Limit.TARGET
    if not held:
        return phrase("capacity.none_passed") if is_exact else phrase("capacity.not_established")
    load = load_in_words(held, bool(result.max_rate))
    if is_exact:
        return phrase("capacity.up_to", load=load)
    return phrase("capacity.at_least", load=load)


def show_capacity(result: CapacityResult) -> None:
    demo = DEMO_NOTE if result.demo else ""
    show_verdict(result.verdict, f"{result.name}{demo}: {headline(result)}")
    rows = [(*map(str, cells(step)), parts_line(step.parts)) for step in _by_load(result)]
    table = as_columns([(*_head(result, "en"), "parts"), *rows], left=(7, 8))
    notes = [f"  {note}" for note in result.notes]
    show("\n".join([f"  - {result.reason}", "", *table, "", *notes]))


def _by_load(result: CapacityResult) -> list[Step]:
    return sorted(result.steps, key=lambda step: step.load)


def _head(result: CapacityResult, lang: Language) -> list[str]:
    columns = ("users" if result.max_rate is None else "arrivals", *_FIGURES)
    return [name_of("capacity_column", column, lang) for column in columns]


def capacity_page(result: CapacityResult, scenario: Scenario, lang: Language) -> str:
    from loadeval.report.html.chart import HALF, RED, Band, Line, chart
    from loadeval.report.html.page import render
    from loadeval.report.html.words import Words

    t, steps = Words(lang), _by_load(result)
    loads, head = [step.load for step in steps], _head(result, lang)
    failing = result.failed_users or result.failed_rate
    bands = [Band(failing, 2 * loads[-1], "event", t("capacity.fails"))] if failing else []

    def line(name: str, values: list[float | None]) -> Line:
        return Line(name, loads, values, dots=True)

    def figure(name: str, key: str) -> Line:
        return line(name, [getattr(step, key) for step in steps])

    def limits(*paths: tuple[str, ...]) -> list[Line]:
        ends = [0, loads[0]] if len(set(loads)) == 1 else [*loads[:1], *loads[-1:]]
        chosen = (gate for gate in scenario.gates if gate.path in paths and loads)
        return [Line(gate.text, ends, [gate.limit] * 2, RED, dashed=True) for gate in chosen]

    def against_load(title: str, lines: list[Line], **options: Any) -> str:
        return chart(
            t.of("study_chart", title), lines, x_name=head[0], bands=bands, size=HALF, **options
        )

    workloads = dict.fromkeys(workload for step in steps for workload in step.right)
    latency = [figure("p50", "p50_ms"), figure("p99", "p99_ms")]
    right = [
        line(t.of("owner", workload), [step.right.get(workload) for step in steps])
        for workload in workloads
    ]
    errors = [figure("", "error_rate"), *limits(("turns", "error_rate"))]
    charts = [
        against_load("latency", latency + limits(("latency", "p50_ms"), ("latency", "p99_ms"))),
        against_load("answered", [figure("", "turns_per_s")]),
        against_load("right", right, format_value=percent, y_range=(0.9, 1)),
        against_load("failed", errors, format_value=percent, y_range=(0, 0.01)),
    ]
    rows = [(cells(step), step) for step in steps]
    return render(
        "capacity.html",
        lang,
        result=result,
        system=scenario.system,
        title=headline(result),
        head=head,
        rows=rows,
        charts=charts,
    )
