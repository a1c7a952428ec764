"""The report's close-ups: charts of the minutes around each incident, and its conversations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from markupsafe import Markup

from loadeval.analysis.close_ups import Around, Incident, around, conversations_of
from loadeval.analysis.periods import memory_gauges
from loadeval.analysis.run import Run
from loadeval.core.progress import EventKind
from loadeval.core.resources import MB
from loadeval.core.transcript import Transcript
from loadeval.messages.formatting import percent
from loadeval.report.html.chart import BLUE, GREY, HALF, ORANGE, RED, Band, Line, Ticks, chart
from loadeval.report.html.plots import line_by_window
from loadeval.report.html.words import Words

_CONVERSATIONS, _MOST_LINES = 3, 4
_TICK_STEPS_S, _MOST_TICKS, _MINUTE_S = (1, 2, 5, 10, 15, 30, 60, 120, 300), 5, 60


@dataclass
class CloseUp:
    incident: Incident
    sentences: list[str]
    charts: list[Markup]
    transcripts: list[Transcript]


def close_up(run: Run, incident: Incident, bands: Sequence[Band], t: Words) -> CloseUp:
    length_s = incident.end_s - incident.start_s
    code = "close_up.lasted" if length_s else "close_up.began"
    sentences = [t(code, at=incident.start_s, length=length_s)]
    if not incident.is_charted:
        return CloseUp(incident, sentences, [], conversations_of(run, incident, 1))
    near = around(run, incident)
    charts = [figure for figure in _Charts(run, near, bands, t).of(incident) if figure]
    sentences += _what_users_saw(incident, near, t)
    return CloseUp(incident, sentences, charts, conversations_of(run, incident, _CONVERSATIONS))


def _what_users_saw(incident: Incident, near: Around, t: Words) -> Iterator[str]:
    if incident.shown_end_s < incident.end_s:
        yield t("close_up.only_start", time=incident.shown_end_s - incident.start_s)
    during = near.during(incident)
    if np.isfinite(near.is_loaded[during]).any():
        silent = int(np.sum(near.answered[during] * near.is_loaded[during] == 0))
        yield t("close_up.turns", failed=int(near.failed[during].sum()), silent=silent)
    if age_s := max((age for age, users in near.waiting.items() if users[during].any()), default=0):
        yield t("close_up.waiting", users=int(near.waiting[age_s][during].max()), age=age_s)


class _Charts:
    def __init__(self, run: Run, near: Around, bands: Sequence[Band], t: Words) -> None:
        self._run, self._near, self._t = run, near, t
        start_s, stop_s = near.start_s, near.start_s + len(near.answered)
        self._ticks = _clock_ticks(run, start_s, stop_s)
        self._bands = [band for band in bands if band.end >= start_s and band.start <= stop_s]

    def of(self, incident: Incident) -> Iterator[Markup]:
        near, series, t = self._near, self._near.series, self._t
        if not len(series):
            return
        by_window = partial(line_by_window, series)
        names = t("close_up.answered"), t("close_up.failed")
        if np.isfinite(near.is_loaded).any():
            lines = [
                self._by_second(names[0], near.answered, BLUE),
                self._by_second(names[1], near.failed, RED),
            ]
        else:
            loaded_s = np.where(series["loaded_s"] > 0, series["loaded_s"], np.nan)
            lines = [
                by_window(names[0], (series["turns"] - series["failed"]) / loaded_s, BLUE),
                by_window(names[1], series["failed"] / loaded_s, RED),
            ]
        yield self._chart("per_s", lines)
        lines = [
            by_window(t("close_up.slowest"), series["max_ms"], GREY),
            self._by_second(t("close_up.typical"), near.typical_ms, BLUE),
        ]
        yield self._chart("latency", lines, log=True)
        yield self._chart("waiting_users", [self._by_second("", near.waiting[1], ORANGE)])
        lines = [
            by_window(key[0], series.gauges[key][:, 2] / MB)
            for key in memory_gauges(self._run.total).items()
            if key in series.gauges
        ]
        # Of many processes, those that the evidence names come first.
        evidence = " ".join(str(event.evidence) for event in incident.events.values())
        lines.sort(key=lambda line: line.name not in evidence)
        yield self._chart("memory", lines[:_MOST_LINES])
        if incident.kind == EventKind.WRONG_ANSWERS:
            lines = [
                by_window(t.of("owner", n), series[f"right:{n}"] / series[f"judged:{n}"])
                for n in self._run.scenario.weights
            ]
            lines.sort(key=lambda line: float(np.nansum(np.asarray(line.y, float))))
            yield self._chart("right", lines[:_MOST_LINES], format_value=percent)

    def _by_second(self, name: str, values: np.ndarray, colour: str) -> Line:
        times = self._near.start_s + np.arange(len(values)) + 0.5
        return Line(name, times, values * self._near.is_loaded, colour)

    def _chart(self, name: str, lines: Sequence[Line], **how: Any) -> Markup:
        title = self._t(f"close_up.{name}")
        return chart(title, lines, x_ticks=self._ticks, bands=self._bands, size=HALF, **how)


def _clock_ticks(run: Run, start_s: int, stop_s: int) -> Ticks:
    """They fall on round times of day, as in the target's own dashboards."""
    fitting = (step for step in _TICK_STEPS_S if (stop_s - start_s) / step <= _MOST_TICKS)
    step_s = next(fitting, _TICK_STEPS_S[-1])
    epoch_s, form = run.started.timestamp(), "%H:%M:%S" if step_s < _MINUTE_S else "%H:%M"
    marks = range(ceil((epoch_s + start_s) / step_s) * step_s, int(epoch_s + stop_s) + 1, step_s)
    # A tick is labelled from just after its time, which rounding might otherwise put before it.
    labels = {at - epoch_s: format(run.calendar.at(at - epoch_s + 0.01), form) for at in marks}
    return {float(start_s): "", float(stop_s): ""} | labels
