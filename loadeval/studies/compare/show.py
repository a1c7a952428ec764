"""A comparison in the terminal and as a page."""

from typing import Any

import numpy as np

from loadeval.analysis.leaks.units import amount_in
from loadeval.analysis.run import Run
from loadeval.core.resources import MB
from loadeval.messages.formatting import amount, money, percent
from loadeval.report.lines import parts_line
from loadeval.report.terminal.live import show
from loadeval.report.terminal.summary import show_verdict
from loadeval.report.terminal.table import as_columns
from loadeval.studies.compare.figures import MONEY, Row, Side
from loadeval.studies.compare.judge import Comparison

HEAD = ("figure", "baseline", "candidate", "change", "noise", "tolerance", "status")
_TITLES = {"pass": "No regression", "fail": "Regression", "inconclusive": "Cannot tell"}
_PERCENTS = (50, 75, 90, 95, 99, 99.9)


def show_comparison(comparison: Comparison) -> None:
    folders = comparison.candidate.folder, comparison.baseline.folder
    title = "{}: {} against {}".format(_TITLES[comparison.verdict], *folders)
    show_verdict(comparison.verdict, title)
    rows = [(*cells(row), row.note) for row in comparison.figures]
    runs = {"baseline": comparison.baseline, "candidate": comparison.candidate}
    own = [(name, run.verdict, f"({parts_line(run.parts)})") for name, run in runs.items()]
    lines = [*as_columns(own, left=(0, 1, 2)), *(f"  - {why}" for why in reasons(comparison))]
    lines += ["", *as_columns([(*HEAD, ""), *rows], left=(0, 6, 7)), ""]
    show("\n".join(lines + [f"  {note}" for note in comparison.notes]))


def reasons(comparison: Comparison) -> list[str]:
    rows = {row.figure: row for row in comparison.figures}
    found = list(comparison.differences)
    if found:
        found.append("So no change below can be put down to the target. Run both alike.")
    for name in comparison.regressions:
        found.append("{} went from {} to {}.".format(*cells(rows[name])))
    for row in (rows[name] for name in comparison.undecided):
        why = row.note or "it happened more often"
        if row.worst is not None:
            why = f"a change of {_size(row, row.worst, '+')} cannot be ruled out; run for longer"
        found.append(f"{row.figure} is undecided: {why}.")
    return found + list(comparison.doubts)


def cells(row: Row) -> tuple[str, ...]:
    values = _value(row.unit, row.baseline), _value(row.unit, row.candidate)
    sizes = _size(row, row.change, "+"), _size(row, row.noise, ""), _size(row, row.tolerance, "")
    return (row.figure, *values, *sizes, row.status)


def _value(unit: str, value: float | None) -> str:
    if unit == MONEY:
        return money(value)
    return percent(value) if unit == "share" or value is None else str(amount_in(unit, value))


def _size(row: Row, size: float | None, sign: str) -> str:
    """Of a change: shares in points, and times against the baseline's."""
    if size is None:
        return ""
    if row.unit == "share":
        return f"{100 * size + 0:{sign}.2f} pt"
    if row.unit in ("ms", MONEY) and row.baseline:
        return f"{size / row.baseline:{sign},.1%}"
    return f"{size:{sign}g}"


def comparison_page(comparison: Comparison, before: Side, after: Side) -> str:
    from loadeval.report.html.chart import BLUE, GREY, HALF, Line, chart
    from loadeval.report.html.page import render

    sides = (("baseline", before, GREY), ("candidate", after, BLUE))
    runs = [side.run for _, side, _ in sides]
    longest_s = max(run.total.end_s for run in runs)
    unit, unit_s = next(
        (unit, size) for unit, size in (("hours", 3600), ("minutes", 60), ("seconds", 1))
        if longest_s > 5 * size or size == 1
    )  # fmt: skip

    def over_time(title: str, columns: list[Any], **options: Any) -> str:
        lines = [
            Line(name, side.run.series["end_s"] / unit_s, column, colour)
            for (name, side, colour), column in zip(sides, columns, strict=True)
        ]
        return chart(title, lines, x_name=f"{unit} into the run", size=HALF, **options)

    def share(run: Run, part: str, whole: str) -> Any:
        parts, wholes = (
            sum((np.nan_to_num(c) for n, c in run.series.columns.items() if n.startswith(start)), 0)
            for start in (part, whole)
        )
        return parts / np.where(wholes, wholes, np.full(len(run.series), np.nan))

    curves = [
        Line(name, range(len(_PERCENTS)), times.percentiles_ms(*_PERCENTS), colour, dots=True)
        for name, side, colour in sides
        if (times := side.whole.histogram("latency")).count
    ]
    ticks = {float(place): f"p{value}" for place, value in enumerate(_PERCENTS)}
    right = [share(run, "right:", "judged:") for run in runs]
    charts = [
        chart("Latency by percentile, ms", curves, x_ticks=ticks, size=HALF),
        over_time("Median latency, ms", [run.series["p50_ms"] for run in runs]),
        over_time(
            "Failed turns",
            [share(run, "failed", "turns") for run in runs],
            format_value=percent,
            y_range=(0, 0.01),
        ),
        over_time("Answered right", right, format_value=percent, y_range=(0.9, 1)),
    ]
    for owner in after.run.manifest.watched:
        for resource, title, scale in (("rss", "memory, MB", MB), ("handles", "handles", 1)):
            if all((owner, resource) in run.series.gauges for run in runs):
                means = [run.series.gauges[owner, resource][:, 1] / scale for run in runs]
                charts.append(over_time(f"{owner}: {title}", means, format_value=amount))
    return render(
        "compare.html",
        comparison=comparison,
        title=_TITLES[comparison.verdict],
        reasons=reasons(comparison),
        head=HEAD,
        rows=[(cells(row), row.note) for row in comparison.figures],
        charts=charts,
    )
