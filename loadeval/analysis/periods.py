"""A run day by day, or in a few equal periods if it is shorter than two days."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import ceil

from msgspec import Struct

from loadeval.analysis.figures import Answers, Latency, Turns, figures_of
from loadeval.analysis.history import HOUR_S
from loadeval.analysis.run import Run
from loadeval.core.figures import Count
from loadeval.core.progress import Event
from loadeval.core.resources import FIXED_OWNERS
from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.base import DAY_S

_MINUTE_S = 60
_LEAST_DAYS = 2
# What is left after the last whole day joins it, if it is under this share of a day.
_LEAST_LAST_DAY = 0.1
# A shorter run is cut into the first of these numbers of periods that gives them a round length.
_COUNTS = (6, 5, 4, 7, 8)
# An owner's memory is the first of these that it has.
_MEMORY_GAUGES = ("rss", "memory", "heap", "memory_used", "gpu_memory")


class Memory(Struct):
    resource: str
    mean_bytes: float
    max_bytes: float


class PeriodFigures(Struct, kw_only=True):
    """Nothing is left out of it: not the warm-up, nor what the gates excuse."""

    name: Phrase
    start_s: float
    end_s: float
    loaded_s: float
    turns: Turns
    latency: Latency
    answers: Answers
    events: Count  # These began in it, and have no excuse.
    memory: dict[str, Memory]  # This is by watched process.

    @property
    def under_load(self) -> Phrase:
        """A day is given in hours, since a duration's two largest units would hide its minutes."""
        if self.loaded_s >= DAY_S - 1:
            return phrase("periods.line_hours", hours=self.loaded_s / HOUR_S)
        return phrase("periods.line_loaded", time=self.loaded_s)


def period_windows(run: Run) -> list[Window]:
    """They cover the run without a break. One that lies wholly in a gap is empty."""
    edges_s = _edges_s(run.total.end_s, run.manifest.window_s)
    windows = run.history.cut_at(edges_s[1:-1]) if run.total.end_s else []
    for window, (start_s, end_s) in zip(windows, pairwise(edges_s), strict=False):
        window.start_s, window.end_s = start_s, end_s
    return windows


def period_figures(
    run: Run, windows: Sequence[Window], events: Iterable[Event]
) -> list[PeriodFigures]:
    starts_s = [max(event.start_s, 0) for event in events if not event.excused]
    code = "periods.day" if is_by_day(run.total.end_s) else "periods.period"
    gauges, periods = memory_gauges(run.total), []
    for number, window in enumerate(windows, 1):
        figures = figures_of(window, run.scenario, run.manifest, run.total)
        is_last = number == len(windows)
        periods.append(
            PeriodFigures(
                name=Phrase(code, {"number": number}),
                start_s=window.start_s,
                end_s=window.end_s,
                loaded_s=figures.coverage.loaded_s,
                turns=figures.turns,
                latency=figures.latency,
                answers=figures.answers,
                events=sum(window.start_s <= s and (is_last or s < window.end_s) for s in starts_s),
                memory={
                    owner: Memory(resource, gauge.mean, gauge.max)
                    for owner, resource in gauges.items()
                    if (gauge := window.gauges.get((owner, resource)))
                },
            )
        )
    return periods


def is_by_day(end_s: float) -> bool:
    return round(end_s) >= _LEAST_DAYS * DAY_S


def memory_gauges(total: Window) -> dict[str, str]:
    """For each watched process, the gauge that stands for its memory."""
    chosen: dict[str, str] = {}
    for resource in _MEMORY_GAUGES:
        for (owner, name), gauge in total.gauges.items():
            if name == resource and gauge.max and owner not in FIXED_OWNERS:
                chosen.setdefault(owner, resource)
    return chosen


def _edges_s(end_s: float, window_s: float) -> list[float]:
    """No edge falls inside a window, which could not be taken apart."""
    if is_by_day(end_s):
        return [*range(0, ceil(end_s / DAY_S - _LEAST_LAST_DAY) * DAY_S, DAY_S), end_s]
    units_s = [unit for unit in (HOUR_S, _MINUTE_S) if unit % window_s == 0] + [window_s]
    even = ((n, unit) for unit in units_s for n in _COUNTS if round(end_s) % (n * unit) == 0)
    count, unit_s = next(even, (_COUNTS[0], window_s))
    inner_s = {round(n * end_s / count / unit_s) * unit_s for n in range(1, count)}
    return [0, *sorted(edge_s for edge_s in inner_s if 0 < edge_s <= end_s - unit_s / 2), end_s]
