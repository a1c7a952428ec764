"""The report's charts."""

from collections.abc import Callable, Iterator
from itertools import islice
from math import ceil
from typing import Any

import numpy as np
from markupsafe import Markup

from loadeval.analysis.drill_periods import drill_periods
from loadeval.analysis.leaks.trend import Trend, TrendVerdict
from loadeval.analysis.run import Run
from loadeval.analysis.series import Column, Series
from loadeval.analysis.summary import Summary
from loadeval.core.histogram import Histogram
from loadeval.core.resources import FIXED_OWNERS, HOST, LOAD, MB, TESTER, kind_of
from loadeval.messages.formatting import percent
from loadeval.report.html.chart import (
    BLUE,
    GREY,
    HALF,
    ORANGE,
    RED,
    THIRD,
    Band,
    Line,
    Ticks,
    chart,
)
from loadeval.report.html.words import Words

_STEPS_S: tuple[float, ...] = (0.2, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
_STEPS_S += tuple(3600 * hours for hours in (1, 2, 3, 6, 12, 24, 48, 168, 720, 2160))
_MOST_WORKLOADS = 5
# More marks than this would run together.
_MOST_PHASES = 200
# One row's share that is right swings by more than the few points that fail a soak, so each point
# of that chart pools about this part of the run.
_SHARES_IN_A_CHART = 100


class Plots:
    def __init__(self, run: Run, summary: Summary, t: Words) -> None:
        self._run, self._series, self._summary, self._t = run, run.series, summary, t
        self.end_s, self.round_s = run.total.end_s, run.timeline.round_s
        loaded = run.series["loaded_s"]
        # A rate over the sliver of a window at the end of the load is only noise.
        self._loaded_s = np.where(loaded > loaded.max(initial=0) / 4, loaded, np.nan)
        stability = summary.stability
        self.bands = [
            *(Band(span.start_s, span.end_s, "maintenance") for span in stability.maintenance),
            *(Band(span.start_s, span.end_s, "drill") for span in drill_periods(run)),
            *(Band(gap.start_s, gap.end_s, "gap") for gap in summary.coverage.gaps),
            *(
                Band(e.start_s, e.end_s, "excused" if e.excused else "event", t.of("event", e.kind))
                for e in stability.events
            ),
        ]

    def timeline(self) -> Iterator[tuple[str, Markup]]:
        """Each chart with the name that links know it by. One with nothing to draw is empty."""
        series, t, line = self._series, self._t, self._line
        users = series.gauges.get((LOAD, "users"))
        load = self._run.scenario.load
        if load.profile:
            yield "plan", self._planned_and_actual()
        is_drawn = load.profile and not load.rate
        # A log that does not count its users has 0.
        if users is not None and np.nansum(users) and not is_drawn:
            yield "users", self._chart(t("chart.users"), [line("", users[:, 1])])
        yield "load", self._chart(t("chart.load"), [line("", series["turns"] / self._loaded_s)])
        colours = {"max_ms": GREY, "p99_ms": ORANGE, "p50_ms": BLUE}
        lines = [line(t.of("column", name), series[name], c) for name, c in colours.items()]
        yield "latency", self._chart(t("chart.latency"), lines, log=True)
        lines = [line(p, series[f"first_token_{p}_ms"], colours[f"{p}_ms"]) for p in ("p99", "p50")]
        yield "first_token", self._chart(t("chart.first_token"), lines)
        lines = [line("", _ratio(series["failed"], series["turns"]), RED)]
        figure = self._chart(t("chart.errors"), lines, format_value=percent, y_range=(0, 0.01))
        yield "errors", figure
        rows = 2 * (len(series) // _SHARES_IN_A_CHART // 2) + 1  # An odd number has a middle.
        lines = self._correctness(rows)
        title = t("chart.least_right" if lines[_MOST_WORKLOADS:] else "chart.right")
        if rows > 1:
            span = t.duration(rows * float(np.median(series["loaded_s"])))
            title = t("chart.moving", name=title, time=span)
        figure = self._chart(title, lines[:_MOST_WORKLOADS], format_value=percent, y_range=(0.9, 1))
        yield "right", figure
        for resource, scale in (("rss", MB), ("cpu", 1)):
            lines = [
                line(owner, gauge[:, 2] / scale)
                for (owner, name), gauge in series.gauges.items()
                if name == resource and owner not in FIXED_OWNERS
            ]
            yield resource, self._chart(t(f"chart.{resource}"), lines)

    def percentiles(self) -> Markup:
        latency = self._run.total.histogram("latency")
        if not latency.count:
            return Markup()
        nines = len(str(latency.count))  # This many reach the slowest turn.
        labelled = range(0, min(nines, 5), 1 if nines < 7 else 2)
        ticks = {float(n): f"{100 - 100 / 10**n:g}%" for n in labelled}
        ticks[nines] = self._t("column.max_ms")
        lines = [
            _curve(self._t(f"report.{name}"), histogram, nines)
            for name in ("latency", "first_token")
            if (histogram := self._run.total.histogram(name)).count
        ]
        return chart(self._t("chart.percentiles"), lines, x_ticks=ticks, log=True, size=HALF)

    def by_turn(self) -> Markup:
        """The rows are spaced evenly, since later ones stand for ever more turns."""
        rows = self._summary.latency.by_turn or []
        if len(rows) < 2:
            return Markup()
        every = ceil(len(rows) / 11)
        ticks = {float(n): "" if n % every else str(row.turn) for n, row in enumerate(rows)}
        line = Line("", list(ticks), [row.mean_ms for row in rows], dots=True)
        title, x_name = self._t("chart.by_turn"), self._t("chart.turn_number")
        return chart(title, [line], x_ticks=ticks, x_name=x_name, size=HALF)

    def resource(self, owner: str, resource: str, trend: Trend | None = None) -> Markup:
        """In the unit that `trend` was judged in, with its fitted line."""
        series = self._series
        gauge = series.gauges.get((owner, resource))
        if gauge is None and not trend:
            return Markup()
        kind = kind_of(owner, resource)
        # The host's CPU is shown as it was read, since no trend judges it per turn.
        unit = trend.unit if trend else "" if kind.per_turn else kind.unit
        scale = MB if unit == "bytes" else 1
        if gauge is None or (trend and kind.per_turn):
            lines = [self._line("", _ratio(series.used(owner, resource), series["turns"]))]
        else:
            lines = [self._line("", gauge[:, 2] / scale, GREY)]
            lines.append(self._line("", gauge[:, 0] / scale, BLUE))
        y_range: tuple[float, float | None] = (0, None)
        if trend and trend.line and trend.level is not None:
            times, values = np.array(trend.line).T
            colour = RED if trend.verdict is TrendVerdict.GROWING else "#1b2430"
            lines.append(Line("", times, values / scale, colour, dashed=True))
            # Wide enough that steady looks flat, and narrow enough that a leak shows.
            y_range = (0.9 * trend.level / scale, 1.1 * trend.level / scale)
        title = self._title(owner, resource, unit)
        return self._chart(title, lines, most_ticks=4, y_range=y_range, size=THIRD)

    def _title(self, owner: str, resource: str, unit: str) -> str:
        """It names the process, since a printed chart may be a sheet away from its heading."""
        t = self._t
        if owner == HOST:
            name = t(f"chart.host_{resource}")
        else:
            owner = t("chart.tester") if owner == TESTER else owner
            name = t("chart.of_owner", owner=owner, name=t.of("resource", resource))
        shown = t.of("unit", unit)
        return name if shown == unit else t("chart.unit", name=name, unit=shown)

    def _planned_and_actual(self) -> Markup:
        """The phases are named on this chart alone, where they hide no event."""
        series, t, timeline = self._series, self._t, self._run.timeline
        load = self._run.scenario.load
        actual = series.gauges.get((LOAD, "arrivals" if load.rate else "users"))
        if actual is None:
            return Markup()
        levels = np.array(list(map(timeline.mean_level, series["start_s"], series["end_s"])))
        planned = self._line(t("profile.planned"), levels * (load.rate or load.users), ORANGE)
        planned.dashed = True
        spans = list(islice(timeline.named_spans(0, self.end_s), _MOST_PHASES + 1))
        phases = [Band(start_s, end_s, "phase", name) for name, start_s, end_s in spans]
        return chart(
            t("profile.arrivals" if load.rate else "chart.users"),
            [self._line(t("profile.actual"), actual[:, 1], BLUE), planned],
            x_ticks=_time_ticks(self.end_s, 10, t.duration),
            bands=[*(phases if len(phases) <= _MOST_PHASES else ()), *self.bands],
        )

    def _correctness(self, rows: int) -> list[Line]:
        """A line for each workload, the least right first. Each point pools this many rows."""

        def pooled(column: str) -> Column:
            return np.convolve(np.nan_to_num(self._series[column]), np.ones(rows), "same")

        shares = {n: s for n, s in self._summary.right_shares().items() if s is not None}
        workloads = sorted(shares, key=lambda name: shares[name])
        return [
            self._line(self._t.of("owner", n), _ratio(pooled(f"right:{n}"), pooled(f"judged:{n}")))
            for n in workloads
        ]

    def _line(self, name: str, values: Column, colour: str = "") -> Line:
        line = line_by_window(self._series, name, values, colour)
        line.dots = np.size(line.x) < 4
        return line

    def _chart(self, title: str, lines: list[Line], most_ticks: int = 10, **how: Any) -> Markup:
        ticks = _time_ticks(self.end_s, most_ticks, self._t.duration)
        return chart(title, lines, x_ticks=ticks, bands=self.bands, **how)


def line_by_window(series: Series, name: str, values: Column, colour: str = "") -> Line:
    """A point at the middle of each window. The line breaks at each gap in the load."""
    start, end = series["start_s"], series["end_s"]
    gaps = np.flatnonzero(start[1:] > end[:-1] + 0.01) + 1
    times, values = (np.insert(column, gaps, np.nan) for column in (series.middles_s, values))
    return Line(name, times, values, colour)


def _time_ticks(end_s: float, most: int, format_value: Callable[[float], str]) -> Ticks:
    step = next((step for step in _STEPS_S if end_s / step <= most + 0.5), end_s)
    ticks = {n * step: format_value(n * step) if n else "0" for n in range(int(end_s / step) + 1)}
    return {end_s: ""} | ticks


def _curve(name: str, histogram: Histogram, nines: int) -> Line:
    places = np.linspace(0, nines, 121)
    return Line(name, places, histogram.percentiles_ms(*(100 - 100 / 10**places)))


def _ratio(parts: Column, wholes: Column) -> Column:
    return parts / np.where(wholes > 0, wholes, np.nan)
