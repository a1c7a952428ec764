"""The figures that two runs are compared on, each with its status."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Self

from msgspec import Struct

from loadeval.analysis.cost import COST, is_mostly_counted
from loadeval.analysis.figures import Figures, figures_of
from loadeval.analysis.paths import Path, value_at
from loadeval.analysis.run import Run
from loadeval.analysis.summary import Summary
from loadeval.core.conversation import DIALOGUES
from loadeval.core.figures import times_of
from loadeval.core.resources import HOST, TESTER
from loadeval.core.window import Window
from loadeval.messages.phrase import Text, phrase
from loadeval.report.gate_words import figure_name
from loadeval.studies.compare.noise import (
    Change,
    Sample,
    cost_change,
    paired_change,
    share_change,
    time_change,
)

# A smaller change than this comes and goes with the scheduler.
MIN_TOLERANCE_MS = 0.5
# Above this share of its CPU time, a host has none to spare.
FULL_HOST = 0.9
MONEY = "money"
# A tail is noisier, so it gets this many times the tolerance, and of its floor.
_STATISTICS = {"p50_ms": (1, 1), "mean_ms": (1, 2), "p95_ms": (2, 10), "p99_ms": (3, 20)}


class Tolerances(Struct):
    latency: float = 0.10  # This is a share of the baseline's latency.
    accuracy: float = 0.015
    errors: float = 0.005
    cost: float = 0.10  # This is a share of the baseline's cost.


@dataclass
class Side:
    """One of the two runs."""

    folder: str
    run: Run
    summary: Summary
    # Like the run's gates, these two leave out its excused periods.
    whole: Window
    blocks: list[Window]
    # For an eval, this says of each case whether it was right.
    outcomes: Mapping[tuple[object, ...], bool] = field(default_factory=dict)

    @cached_property
    def figures(self) -> list[Figures]:
        """Of the whole run, then of each block."""
        run = self.run
        return [
            figures_of(w, run.scenario, run.manifest, run.total) for w in (self.whole, *self.blocks)
        ]

    @cached_property
    def crowding(self) -> float:
        """On a full host, other work's share of it, times how busy the target keeps a core."""
        cpu = {owner: g.mean for (owner, name), g in self.whole.gauges.items() if name == "cpu"}
        host, tester = cpu.pop(HOST, 0), cpu.pop(TESTER, 0)
        target, cores = sum(cpu.values()), value_at(self.run.manifest.hardware, ("cores",)) or 1
        others = max(host - (tester + target) / cores, 0)
        return float(others * min(target, 1)) if host > FULL_HOST else 0.0

    def sample(self, path: Path, count: Path) -> Sample | None:
        (value, size), *blocks = ((value_at(f, path), value_at(f, count)) for f in self.figures)
        known = [(its, n) for its, n in blocks if its is not None and n]
        return Sample(value, size, known) if value is not None and size else None


class RowStatus(StrEnum):
    REGRESSION = "regression"
    BETTER = "better"
    OK = "ok"
    UNSURE = "unsure"  # A change of twice the tolerance may be hiding in the noise.


class Row(Struct):
    """One figure of both runs."""

    figure: str
    name: Text  # This is the figure in plain words.
    unit: str
    baseline: float | None
    candidate: float | None
    status: RowStatus = RowStatus.UNSURE
    change: float | None = None
    tolerance: float | None = None
    noise: float | None = None
    worst: float | None = None  # This is the worst change that the data leave possible.
    decides: str = ""  # A pass needs one settled row under each such name.
    note: Text = ""
    per: str = ""  # A pace is given for each day, hour, minute or second, as its unit says too.

    @classmethod
    def at(cls, path: Path, unit: str, baseline: float | None, candidate: float | None) -> Self:
        return cls(".".join(path), figure_name(path), unit, baseline, candidate)

    def judge(self, change: Change, tolerance: float, higher_is_worse: bool) -> None:
        harm = change if higher_is_worse else -change
        self.change, self.tolerance = change.amount, tolerance
        self.noise = change.up if change.amount >= 0 else change.down
        self.worst = change.high if higher_is_worse else change.low
        if harm.amount > max(tolerance, harm.up):
            self.status = RowStatus.REGRESSION
        elif -harm.amount > max(tolerance, harm.down):
            self.status = RowStatus.BETTER
        elif harm.high < 2 * tolerance:
            self.status = RowStatus.OK


def compare_figures(before: Side, after: Side, tolerances: Tolerances) -> list[Row]:
    rows = [
        *_times(before, after, tolerances.latency),
        *_shares(before, after, tolerances),
        *_costs(before, after, tolerances.cost),
    ]
    return [row for row in rows if (row.baseline, row.candidate) != (None, None)]


def _start(
    sides: tuple[Side, Side], path: Path, count: Path, unit: str
) -> tuple[Row, Sample | None, Sample | None]:
    old, new = (side.sample(path, count) for side in sides)
    row = Row.at(path, unit, old.value if old else None, new.value if new else None)
    if not (old and new):
        row.note = phrase("compare.lacking")
    return row, old, new


def _times(before: Side, after: Side, tolerance: float) -> Iterator[Row]:
    sides, workloads = (before, after), list(before.run.scenario.weights)
    paths: list[Path] = [("latency", statistic) for statistic in _STATISTICS]
    paths += [("first_token", "p50_ms"), ("first_token", "p95_ms"), ("chunk_gap", "p50_ms")]
    for workload in workloads if len(workloads) > 1 else ():
        paths.append((*_home(workload), "latency", "p50_ms"))
    lags = [times_of(side.whole.histogram("lag")) for side in sides]
    limited = any(side.summary.generator.distorts_load for side in sides)
    crowding = max(before.crowding, after.crowding)
    for path in paths:
        row, old, new = _start(sides, path, (*path[:-1], "count"), "ms")
        statistic = path[-1]
        times, floors = _STATISTICS[statistic]
        # An eval states no load, and may be over in a second.
        if path[0] == "latency" and times == 1 and after.run.manifest.command != "eval":
            row.decides = "latency"
        if limited:
            row.note = phrase("compare.tester_limit")
        elif old and new:
            lag_change = (getattr(lags[1], statistic) or 0) - (getattr(lags[0], statistic) or 0)
            if change := time_change(old, new, lag_change, crowding):
                row.judge(
                    change, max(times * tolerance * old.value, floors * MIN_TOLERANCE_MS), True
                )
            else:
                row.note = phrase("compare.too_short")
        yield row


def _costs(before: Side, after: Side, tolerance: float) -> Iterator[Row]:
    """The total is shown but not judged, since a quicker target gets through more conversations."""
    sides = before, after
    totals = before.summary.cost.total, after.summary.cost.total
    total = Row.at((COST, "total"), MONEY, *totals)
    total.note = phrase("compare.grows_with_run")
    yield total
    for figure, count in ("per_conversation", "conversations"), ("per_success", "successes"):
        row, old, new = _start(sides, (COST, figure), (COST, count), MONEY)
        if before.run.scenario.price != after.run.scenario.price:
            row.note = phrase("compare.prices_differ")
        elif not all(is_mostly_counted(side.figures[0].cost) for side in sides):
            row.note = phrase("compare.estimated")
        elif old and new:
            row.judge(cost_change(old, new), tolerance * old.value, True)
            # A rise past the tolerance must not pass only because it is not yet proved.
            row.decides = row.figure if new.value > (1 + tolerance) * old.value else ""
        yield row


def _home(workload: str) -> Path:
    return (DIALOGUES,) if workload == DIALOGUES else ("suites", workload)


def _shares(before: Side, after: Side, tolerances: Tolerances) -> Iterator[Row]:
    sides = before, after
    row, old, new = _start(sides, ("turns", "error_rate"), ("turns", "total"), "share")
    row.decides = "" if after.run.manifest.command == "eval" else "errors"
    if old and new:
        row.judge(share_change(old, new), tolerances.errors, True)
    yield row
    for workload in before.run.scenario.weights | after.run.scenario.weights:
        home = _home(workload)
        if workload == DIALOGUES:
            count, figures = "ended", ["success_rate", "completion_rate", "mean_slot_accuracy"]
        else:
            count, figures = "cases", ["accuracy", "precision", "recall", "rejection_rate", "ndcg"]
        for figure in figures:
            row, old, new = _start(sides, (*home, figure), (*home, count), "share")
            row.decides = workload if figure == figures[0] else ""
            if old and new:
                for side, sample in ((before, old), (after, new)):
                    sample.count = _behind(side.whole, workload, figure) or sample.count
                paired = (
                    _paired(before, after, workload, new.value - old.value) if row.decides else None
                )
                row.judge(paired or share_change(old, new), tolerances.accuracy, False)
            yield row


def _behind(window: Window, suite: str, figure: str) -> float:
    """How many cases a figure rests on, where that is not all of them."""
    kinds = window.by("cases", 1, suite)
    if figure in ("precision", "recall"):
        return kinds.get("valid", 0) + kinds.get("sensitive", 0)
    return kinds.get("invalid", 0) if figure == "rejection_rate" else 0


def _paired(before: Side, after: Side, workload: str, amount: float) -> Change | None:
    keys = [key for key in before.outcomes if key[0] == workload]
    if not keys or not all(key in after.outcomes for key in keys):
        return None
    moves = [after.outcomes[key] - before.outcomes[key] for key in keys]
    change = paired_change(moves.count(-1), moves.count(1), len(moves))
    # A figure may leave some cases out, such as dialogues that showed no slots.
    return change if abs(change.amount - amount) < 1e-9 else None
