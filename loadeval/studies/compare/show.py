"""A comparison in the terminal and as a page."""

from collections.abc import Callable
from typing import Any

import numpy as np

from loadeval.analysis.leaks.units import amount_in
from loadeval.analysis.run import Run
from loadeval.core.resources import MB
from loadeval.messages.formatting import Language, amount, money, percent
from loadeval.messages.phrase import Phrase, Text, name_of, phrase
from loadeval.messages.times import Calendar
from loadeval.report.lines import parts_line
from loadeval.report.terminal.live import show
from loadeval.report.terminal.summary import show_verdict
from loadeval.report.terminal.table import as_columns
from loadeval.studies.compare.figures import MONEY, Row, Side
from loadeval.studies.compare.judge import Comparison

HEAD = ("figure", "baseline", "candidate", "change", "noise", "tolerance", "status")
_PERCENTS = (50, 75, 90, 95, 99, 99.9)


def show_comparison(comparison: Comparison) -> None:
    title = name_of("compare", comparison.verdict, "en")
    folders = f"{comparison.candidate.folder} against {comparison.baseline.folder}"
    show_verdict(comparison.verdict, f"{title}: {folders}")
    rows = [
        (row.figure, *map(str, cells(row)), row.status, str(row.note)) for row in comparison.figures
    ]
    runs = {"baseline": comparison.baseline, "candidate": comparison.candidate}
    own = [(name, run.verdict, f"({parts_line(run.parts)})") for name, run in runs.items()]
    lines = as_columns(own, left=(0, 1, 2))
    lines += [f"  - {why}" for why in reasons(comparison, lambda row: row.figure)]
    lines += ["", *as_columns([(*HEAD, ""), *rows], left=(0, 6, 7)), ""]
    show("\n".join(lines + [f"  {note}" for note in comparison.notes]))


def reasons(comparison: Comparison, named: Callable[[Row], Text]) -> list[Phrase]:
    rows = {row.figure: row for row in comparison.figures}
    found = list(comparison.differences)
    if found:
        found.append(phrase("compare.unfair"))
    for row in (rows[name] for name in comparison.regressions):
        old, new = _value(row, row.baseline), _value(row, row.candidate)
        if row.baseline is None or row.candidate is None:
            found.append(phrase("compare.worse", figure=named(row), why=row.note))
        else:
            found.append(phrase("compare.went", figure=named(row), old=old, new=new))
    for row in (rows[name] for name in comparison.undecided):
        why = row.note
        if row.worst is not None:
            why = phrase("compare.not_ruled_out", size=_size(row, row.worst, "+"))
        found.append(phrase("compare.undecided", figure=named(row), why=why))
    return found + comparison.doubts


def cells(row: Row) -> tuple[Text, ...]:
    """The columns between the figure's name and its status."""
    sizes = _size(row, row.change, "+"), _size(row, row.noise, ""), _size(row, row.tolerance, "")
    return _value(row, row.baseline), _value(row, row.candidate), *sizes


def _value(row: Row, value: float | None) -> Text:
    if row.unit == MONEY:
        return money(value)
    if row.unit == "share" or value is None:
        return percent(value)
    if not row.per:
        return amount_in(row.unit, value)
    unit = row.unit.removesuffix(name_of("in_each", row.per, "en")).strip()
    return phrase("quantity.per", amount=amount_in(unit, value), period=row.per)


def _size(row: Row, size: float | None, sign: str) -> Text:
    """Of a change: shares in points, and times against the baseline's."""
    if size is None:
        return ""
    if row.unit == "share":
        return phrase("compare.points", size=f"{100 * size + 0:{sign}.2f}")
    if row.unit in ("ms", MONEY) and row.baseline:
        return f"{size / row.baseline:{sign},.1%}"
    return f"{size:{sign}g}"


def comparison_page(comparison: Comparison, before: Side, after: Side, lang: Language) -> str:
    from loadeval.report.html.chart import BLUE, GREY, HALF, Line, chart
    from loadeval.report.html.page import render
    from loadeval.report.html.words import Words

    t = Words(lang)
    sides = ((t("side.baseline"), before, GREY), (t("side.candidate"), after, BLUE))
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
        return chart(title, lines, x_name=t.of("study_chart", unit), size=HALF, **options)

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
        chart(t("study_chart.percentiles"), curves, x_ticks=ticks, size=HALF),
        over_time(t("study_chart.median"), [run.series["p50_ms"] for run in runs]),
        over_time(
            t("study_chart.failed"),
            [share(run, "failed", "turns") for run in runs],
            format_value=percent,
            y_range=(0, 0.01),
        ),
        over_time(t("study_chart.right"), right, format_value=percent, y_range=(0.9, 1)),
    ]
    for owner in after.run.manifest.watched:
        for resource, scale in (("rss", MB), ("handles", 1)):
            if all((owner, resource) in run.series.gauges for run in runs):
                means = [run.series.gauges[owner, resource][:, 1] / scale for run in runs]
                charts.append(
                    over_time(t(f"study_chart.{resource}", owner=owner), means, format_value=amount)
                )
    return render(
        "compare.html",
        lang,
        [
            t("line.of", name=name, text=t("report.run_id", id=side.summary.run.id))
            for name, side, _ in sides
        ],
        comparison=comparison,
        reasons=reasons(comparison, lambda row: row.name),
        head=HEAD,
        rows=[(row, cells(row)) for row in comparison.figures],
        # Both are shown in one zone, so that they can be read against each other.
        starts=[Calendar(run.started, after.run.manifest.zone)(0) for run in runs],
        charts=charts,
    )
