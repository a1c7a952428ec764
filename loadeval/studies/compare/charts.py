"""The charts of a comparison's page, each with a line for either run."""

from typing import Any

import numpy as np

from loadeval.analysis.run import Run
from loadeval.core.resources import MB
from loadeval.messages.formatting import amount, percent
from loadeval.report.html.chart import BLUE, GREY, HALF, Line, chart
from loadeval.report.html.words import Words
from loadeval.studies.compare.side import Side

_PERCENTS = (50, 75, 90, 95, 99, 99.9)
# The axis of time is in the longest unit of which the longer run lasted more than this many.
_LEAST_UNITS = 5


def comparison_charts(before: Side, after: Side, t: Words) -> list[str]:
    sides = ((t("side.baseline"), before, GREY), (t("side.candidate"), after, BLUE))
    runs = before.run, after.run
    unit, unit_s = _time_unit(max(run.total.end_s for run in runs))

    def over_time(title: str, columns: list[Any], **options: Any) -> str:
        lines = [
            Line(name, side.run.series["end_s"] / unit_s, column, colour)
            for (name, side, colour), column in zip(sides, columns, strict=True)
        ]
        return chart(title, lines, x_name=t.of("study_chart", unit), size=HALF, **options)

    curves = [
        Line(name, range(len(_PERCENTS)), times.percentiles_ms(*_PERCENTS), colour, dots=True)
        for name, side, colour in sides
        if (times := side.whole.histogram("latency")).count
    ]
    ticks = {float(place): f"p{value}" for place, value in enumerate(_PERCENTS)}
    failed = [_share(run, "failed", "turns") for run in runs]
    right = [_share(run, "right:", "judged:") for run in runs]
    charts = [
        chart(t("study_chart.percentiles"), curves, x_ticks=ticks, size=HALF),
        over_time(t("study_chart.median"), [run.series["p50_ms"] for run in runs]),
        over_time(t("study_chart.failed"), failed, format_value=percent, y_range=(0, 0.01)),
        over_time(t("study_chart.right"), right, format_value=percent, y_range=(0.9, 1)),
    ]
    for owner in after.run.manifest.watched:
        for resource, scale in (("rss", MB), ("handles", 1)):
            if all((owner, resource) in run.series.gauges for run in runs):
                title = t(f"study_chart.{resource}", owner=owner)
                means = [run.series.gauges[owner, resource][:, 1] / scale for run in runs]
                charts.append(over_time(title, means, format_value=amount))
    return charts


def _time_unit(longest_s: float) -> tuple[str, int]:
    for unit, unit_s in (("hours", 3600), ("minutes", 60)):
        if longest_s > _LEAST_UNITS * unit_s:
            return unit, unit_s
    return "seconds", 1


def _share(run: Run, part: str, whole: str) -> Any:
    """The columns whose names start with `part`, over those whose names start with `whole`."""
    parts, wholes = (
        sum((np.nan_to_num(c) for n, c in run.series.columns.items() if n.startswith(start)), 0)
        for start in (part, whole)
    )
    return parts / np.where(wholes, wholes, np.full(len(run.series), np.nan))
