"""The closing summary in the terminal: the verdict, its reasons, then the figures."""

import os
import sys
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from loadeval.analysis.gates import GateResult
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.report.figure_lines import figure_rows
from loadeval.report.files.failed_cases import FAILED_CASES, has_failed_cases
from loadeval.report.lines import (
    PASS_BY_TURNS_ONLY,
    gate_value,
    load_held,
    parts_line,
    reason_lines,
    run_name,
)
from loadeval.report.standing import gates_failed_by_user
from loadeval.report.terminal.live import show
from loadeval.report.terminal.table import as_columns

Row = tuple[str, str]  # These are a heading and a line of text.
DEMO_NOTE = " (the built-in demo bot, not a real system)"
_ANSI_COLOURS = {Status.PASS: 32, Status.FAIL: 31, Status.INCONCLUSIVE: 33}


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
    if has_failed_cases(folder):
        rows.append(("failures", str(folder / FAILED_CASES)))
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
