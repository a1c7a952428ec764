"""The figures that two runs are compared on, each with its status."""

from collections.abc import Iterator

from msgspec import Struct

from loadeval.analysis.cost import COST, is_mostly_counted
from loadeval.analysis.paths import Path
from loadeval.core.conversation import DIALOGUES
from loadeval.core.figures import times_of
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase
from loadeval.studies.compare.noise import (
    Change,
    Sample,
    cost_change,
    paired_change,
    share_change,
    time_change,
)
from loadeval.studies.compare.row import MONEY, Row
from loadeval.studies.compare.side import Side

# A smaller change than this comes and goes with the scheduler.
MIN_TOLERANCE_MS = 0.5
# A tail is noisier. Each statistic has a multiple of the tolerance, and one of MIN_TOLERANCE_MS.
_MULTIPLES = {"p50_ms": (1, 1), "mean_ms": (1, 2), "p95_ms": (2, 10), "p99_ms": (3, 20)}


class Tolerances(Struct):
    latency: float = 0.10  # This is a share of the baseline's latency.
    accuracy: float = 0.015
    errors: float = 0.005
    cost: float = 0.10  # This is a share of the baseline's cost.


def compare_figures(before: Side, after: Side, tolerances: Tolerances) -> list[Row]:
    rows = [
        *_times(before, after, tolerances.latency),
        *_shares(before, after, tolerances),
        *_costs(before, after, tolerances.cost),
    ]
    return [row for row in rows if (row.baseline, row.candidate) != (None, None)]


def _unjudged_row(
    sides: tuple[Side, Side], path: Path, count: Path, unit: str
) -> tuple[Row, Sample | None, Sample | None]:
    old, new = (side.sample(path, count) for side in sides)
    row = Row.at(path, unit, old.value if old else None, new.value if new else None)
    if not (old and new):
        row.note = phrase("compare.lacking")
    return row, old, new


def _times(before: Side, after: Side, tolerance: float) -> Iterator[Row]:
    sides, workloads = (before, after), list(before.run.scenario.weights)
    paths: list[Path] = [("latency", statistic) for statistic in _MULTIPLES]
    paths += [("first_token", "p50_ms"), ("first_token", "p95_ms"), ("chunk_gap", "p50_ms")]
    if len(workloads) > 1:
        paths += [(*_path_of(workload), "latency", "p50_ms") for workload in workloads]
    lags = [times_of(side.whole.histogram("lag")) for side in sides]
    limited = any(side.summary.generator.distorts_load for side in sides)
    crowding = max(before.crowding, after.crowding)
    for path in paths:
        row, old, new = _unjudged_row(sides, path, (*path[:-1], "count"), "ms")
        statistic = path[-1]
        multiple, floor_multiple = _MULTIPLES[statistic]
        # An eval states no load, and may be over in a second.
        if path[0] == "latency" and multiple == 1 and after.run.manifest.command != "eval":
            row.decides = "latency"
        if limited:
            row.note = phrase("compare.tester_limit")
        elif old and new:
            lag_change = (getattr(lags[1], statistic) or 0) - (getattr(lags[0], statistic) or 0)
            if change := time_change(old, new, lag_change, crowding):
                floor_ms = floor_multiple * MIN_TOLERANCE_MS
                row.judge(change, max(multiple * tolerance * old.value, floor_ms))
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
        row, old, new = _unjudged_row(sides, (COST, figure), (COST, count), MONEY)
        if before.run.scenario.price != after.run.scenario.price:
            row.note = phrase("compare.prices_differ")
        elif not all(is_mostly_counted(side.figures[0].cost) for side in sides):
            row.note = phrase("compare.estimated")
        elif old and new:
            row.judge(cost_change(old, new), tolerance * old.value)
            # A rise past the tolerance must not pass only because it is not yet proved.
            row.decides = row.figure if new.value > (1 + tolerance) * old.value else ""
        yield row


def _path_of(workload: str) -> Path:
    return (DIALOGUES,) if workload == DIALOGUES else ("suites", workload)


def _shares(before: Side, after: Side, tolerances: Tolerances) -> Iterator[Row]:
    sides = before, after
    row, old, new = _unjudged_row(sides, ("turns", "error_rate"), ("turns", "total"), "share")
    row.decides = "" if after.run.manifest.command == "eval" else "errors"
    if old and new:
        row.judge(share_change(old, new), tolerances.errors)
    yield row
    for workload in before.run.scenario.weights | after.run.scenario.weights:
        path = _path_of(workload)
        if workload == DIALOGUES:
            count, figures = "ended", ["success_rate", "completion_rate", "mean_slot_accuracy"]
        else:
            count, figures = "cases", ["accuracy", "precision", "recall", "rejection_rate", "ndcg"]
        for figure in figures:
            row, old, new = _unjudged_row(sides, (*path, figure), (*path, count), "share")
            row.decides = workload if figure == figures[0] else ""
            if old and new:
                for side, sample in ((before, old), (after, new)):
                    sample.count = _cases_counted(side.whole, workload, figure) or sample.count
                change = share_change(old, new)
                if row.decides:
                    change = _paired(before, after, workload, new.value - old.value) or change
                row.judge(change, tolerances.accuracy, higher_is_worse=False)
            yield row


def _cases_counted(window: Window, suite: str, figure: str) -> float:
    """How many cases a figure rests on. It is 0 for a figure that rests on them all."""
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
