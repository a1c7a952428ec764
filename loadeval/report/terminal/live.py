"""The terminal while a run is live: a panel, or sparse plain lines where there is no terminal."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Full, Queue
from threading import Thread
from time import monotonic
from typing import TYPE_CHECKING

from loadeval.analysis.figures import right_and_judged, turn_figures
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Status
from loadeval.core.figures import times_of
from loadeval.core.resources import FIXED_OWNERS, LOAD, MB
from loadeval.core.text import printable
from loadeval.core.window import Window
from loadeval.messages.formatting import amount, format_duration, number, percent
from loadeval.messages.phrase import phrase
from loadeval.report.lines import parts_line, status_words
from loadeval.report.standing import Standing

if TYPE_CHECKING:
    from rich.console import RenderableType

# With no terminal, a line is printed for each tenth of a short run, and each ten minutes of a long
# one.
_LINES_IN_A_RUN, _LEAST_LINE_GAP_S, _MOST_LINE_GAP_S = 10, 5, 600
# A frozen terminal takes no more lines. These bound the memory and the time that it can cost.
_MOST_WAITING_LINES, _FLUSH_WITHIN_S = 1000, 2
_STYLES = {Status.PASS: "green", Status.FAIL: "bold red", Status.INCONCLUSIVE: "yellow"}


def show(text: str) -> None:
    """Print, and carry on if the terminal or the pipe has gone."""
    try:
        print(printable(text), flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


class Screen:
    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._draws = False
        self._lines: Queue[str | None] | None = None
        self._recent = Window()
        self._cells: dict[str, str] = {}
        self._standing: Standing | None = None
        self._planned_s = self._loaded_s = 0.0
        self._window_s, self._updated = 1.0, monotonic()

    def say(self, text: str) -> None:
        if self._quiet:
            return
        if self._lines:
            with suppress(Full):
                self._lines.put_nowait(text)
        else:
            show(text)

    @contextmanager
    def running(self, run: Run, folder: Path, notes: Sequence[str]) -> Iterator[None]:
        manifest, load = run.manifest, run.scenario.load
        self._planned_s, self._loaded_s = manifest.planned_s, run.total.loaded_s
        self._window_s, self._updated = manifest.window_s, monotonic()
        target = (
            "the built-in demo bot" if manifest.demo else f"the {run.scenario.target.kind} target"
        )
        rate = f", {phrase('capacity.arrivals', load=number(load.rate))}" if load.rate else ""
        time = (
            f", for {format_duration(self._planned_s - self._loaded_s)}" if self._planned_s else ""
        )
        shape = f", in a profile that peaks at {100 * load.peak:g}%" if load.profile else ""
        applied = f"{phrase('capacity.users', load=number(load.users))}{rate}{shape}"
        if run.scenario.is_timed_replay:
            applied = "a log at its own times"
        self.say(f"{manifest.command} {run.scenario.name}: {target}, {applied}{time}")
        watching = [f"Watching {name}: {how}" for name, how in manifest.watched.items()]
        for line in (f"Recording to {folder}", *watching, *notes):
            self.say(line)
        self._draws = bool(sys.stdout) and sys.stdout.isatty() and not self._quiet
        self._lines = lines = Queue[str | None](_MOST_WAITING_LINES)
        # On a thread, since a write to a frozen terminal or a full pipe never returns.
        printer = Thread(target=self._print, args=[lines], daemon=True)
        printer.start()
        try:
            yield
        finally:
            self._lines = None
            with suppress(Full):
                lines.put_nowait(None)
            printer.join(_FLUSH_WITHIN_S)

    def _print(self, lines: "Queue[str | None]") -> None:
        if self._draws:
            from rich.live import Live

            live = Live(get_renderable=self._panel, refresh_per_second=2, transient=True)
            with suppress(OSError), live:
                for line in iter(lines.get, None):
                    live.console.out(printable(line), highlight=False)
                return
        for line in iter(lines.get, None):
            show(line)

    def update(self, run: Run, window: Window, standing: Standing | None) -> None:
        # Plain lines can be ten minutes apart, so a part that changes does not wait for the next.
        has_changed, self._standing = standing != self._standing, standing
        self._loaded_s, self._updated = run.total.loaded_s, monotonic()
        self._recent.extend(window)
        every_s = min(max(self._planned_s / _LINES_IN_A_RUN, _LEAST_LINE_GAP_S), _MOST_LINE_GAP_S)
        is_due = self._draws or has_changed or self._recent.loaded_s >= every_s - 1e-6
        if self._quiet or not is_due:
            return
        self._cells, self._recent = _cells(run, self._recent), Window()
        if not self._draws:
            cells = "  ".join(f"{name} {value}" for name, value in self._cells.items())
            parts = f"so far {parts_line(standing.parts)} | " if standing else ""
            time = self._progress(self._loaded_s, self._planned_s - self._loaded_s)
            self.say(f"[{time}] {parts}{cells}")

    def _progress(self, done_s: float, left_s: float) -> str:
        left = f", {format_duration(left_s)} left" if self._planned_s else ""
        return format_duration(done_s) + left

    def _panel(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        done_s = self._loaded_s + min(monotonic() - self._updated, self._window_s)
        head, figures = Table.grid(padding=(0, 2)), Table(box=None, pad_edge=False)
        bar = ProgressBar(self._planned_s or None, done_s, width=40)
        head.add_row(bar, self._progress(round(done_s), round(max(self._planned_s - done_s, 0))))
        cells = self._cells or {"waiting for the first window": ""}
        for name in cells:
            figures.add_column(Text(printable(name), "dim"), justify="right")
        figures.add_row(*cells.values())
        parts = Text("so far")
        if not self._standing:
            parts.append("  not judged yet", "dim")
        for part, status in self._standing.parts.items() if self._standing else ():
            parts.append(f"  {part}: ").append(status_words(status), _STYLES.get(status, "dim"))
        return Group(parts, head, figures)


def _load_cells(run: Run, recent: Window) -> dict[str, str]:
    """Under a profile: the latest phase, and the recent load beside its plan."""
    load = run.scenario.load
    actual = recent.gauges.get((LOAD, "arrivals" if load.rate else "users"))
    if not (load.profile and actual):
        return {}
    name = run.timeline.name_at(recent.end_s - run.manifest.window_s / 2)
    planned = (load.rate or load.users) * recent.planned_load_s / recent.loaded_s
    return ({"phase": name} if name else {}) | {
        "arrivals/s" if load.rate else "users": amount(actual.mean),
        "planned": amount(planned),
    }


def _cells(run: Run, recent: Window) -> dict[str, str]:
    """The rate and the latency are recent. Errors and success are for the whole run."""
    latency, turns = times_of(recent.histogram("latency")), turn_figures(run.total)
    cells = _load_cells(run, recent) | {
        "turns/s": amount(turn_figures(recent).per_s),
        "p50": f"{amount(latency.p50_ms)} ms",
        "p99": f"{amount(latency.p99_ms)} ms",
        "errors": f"{turns.failed:,} ({percent(turns.error_rate)})",
    }
    counts = {
        n: right_and_judged(run.total, run.scenario, n, run.total) for n in run.scenario.weights
    }
    if shares := {name: right / judged for name, (right, judged) in counts.items() if judged}:
        worst = min(shares, key=lambda name: shares[name])
        cells["success" if len(counts) == 1 else f"least right: {worst}"] = percent(shares[worst])
    for (owner, resource), gauge in recent.gauges.items():
        if resource == "rss" and owner not in FIXED_OWNERS:
            cells[f"{owner} memory"] = f"{amount(gauge.mean / MB)} MB"
    return cells
