"""The figures that two runs are compared on, each with its status."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from loadeval.analysis.figures import figures_of, latency_figures
from loadeval.analysis.findings import CONTEXT
from loadeval.analysis.gates import value_at
from loadeval.analysis.run import Run
from loadeval.core.conversation import DIALOGUES
from loadeval.core.window import Window
from loadeval.studies.compare.noise import Change, Sample, paired_change, share_change, time_change

Path = tuple[str, ...]
MIN_TOLERANCE_MS = 0.5  # less than this comes and goes with the scheduler
STALL_TOLERANCE = 0.01
# A tail is noisier, so it gets this many times the tolerance, and of its floor.
_STATISTICS = {"p50_ms": (1, 1), "mean_ms": (1, 2), "p95_ms": (2, 10), "p99_ms": (3, 20)}
_FAULTS = ("crash", "hang", "errors", "wrong_answers")  # a slowdown may be the machine's


@dataclass
class Tolerances:
    latency: float = 0.10  # of the baseline's
    accuracy: float = 0.015
    errors: float = 0.005


@dataclass
class Side:
    """One of the two runs."""

    folder: str
    run: Run
    summary: Mapping[str, Any]
    blocks: list[Window]
    outcomes: Mapping[tuple[Any, ...], bool] = field(default_factory=dict)  # an eval's, by case

    @cached_property
    def whole(self) -> Window:
        return self.run.gated or self.run.total

    @cached_property
    def figures(self) -> list[dict[str, Any]]:
        """Of the whole run, then of each block."""
        run = self.run
        return [figures_of(w, run.scenario, run.manifest) for w in (self.whole, *self.blocks)]

    @cached_property
    def crowding(self) -> float:
        """On a full host, other work's share of it, times how busy the target keeps a core."""
        cpu = {owner: g.mean for (owner, name), g in self.whole.gauges.items() if name == "cpu"}
        host, tester = cpu.pop("host", 0), cpu.pop("tester", 0)
        target, cores = sum(cpu.values()), self.run.manifest.hardware.get("cores") or 1
        others = max(host - (tester + target) / cores, 0)
        return float(others * min(target, 1)) if host > 0.9 else 0.0

    def sample(self, path: Path, count: Path) -> Sample | None:
        (value, size), *blocks = ((value_at(f, path), value_at(f, count)) for f in self.figures)
        known = [(its, n) for its, n in blocks if its is not None and n]
        return Sample(value, size, known) if value is not None and size else None


@dataclass
class Row:
    """`status` is regression, better, ok, or unsure: a change of twice the tolerance may hide."""

    figure: str
    unit: str
    baseline: float | None
    candidate: float | None
    status: str = "unsure"
    change: float | None = None
    tolerance: float | None = None
    noise: float | None = None
    worst: float | None = None  # the worst change that the data leave possible
    decides: str = ""  # a pass needs one settled row under each such name
    note: str = ""

    def judge(self, change: Change, tolerance: float, higher_is_worse: bool) -> None:
        harm = change if higher_is_worse else -change
        self.change, self.tolerance = change.amount, tolerance
        self.noise = change.up if change.amount >= 0 else change.down
        self.worst = change.high if higher_is_worse else change.low
        if harm.amount > max(tolerance, harm.up):
            self.status = "regression"
        elif -harm.amount > max(tolerance, harm.down):
            self.status = "better"
        elif harm.high < 2 * tolerance:
            self.status = "ok"


def compare_figures(before: Side, after: Side, tolerances: Tolerances) -> list[Row]:
    rows = [
        *_times(before, after, tolerances.latency),
        *_shares(before, after, tolerances),
        *_faults(before, after),
        *_growth(before, after),
    ]
    return [row for row in rows if (row.baseline, row.candidate) != (None, None)]


def _start(
    sides: tuple[Side, Side], path: Path, count: Path, unit: str
) -> tuple[Row, Sample | None, Sample | None]:
    old, new = (side.sample(path, count) for side in sides)
    row = Row(".".join(path), unit, old.value if old else None, new.value if new else None)
    if not (old and new):
        row.note = "one run lacks it"
    return row, old, new


def _times(before: Side, after: Side, tolerance: float) -> Iterator[Row]:
    sides, workloads = (before, after), list(before.run.scenario.weights)
    paths: list[Path] = [("latency", statistic) for statistic in _STATISTICS]
    paths += [("first_token", "p50_ms"), ("first_token", "p95_ms"), ("chunk_gap", "p50_ms")]
    for workload in workloads if len(workloads) > 1 else ():
        paths.append((*_home(workload), "latency", "p50_ms"))
    lags = [latency_figures(side.whole.histogram("lag")) for side in sides]
    limited = any(side.summary["generator"]["limit"] in ("cpu", "users") for side in sides)
    crowding = max(before.crowding, after.crowding)
    for path in paths:
        row, old, new = _start(sides, path, (*path[:-1], "count"), "ms")
        statistic = path[-1]
        times, floors = _STATISTICS[statistic]
        # An eval states no load, and may be over in a second.
        if path[0] == "latency" and times == 1 and after.run.manifest.command != "eval":
            row.decides = "latency"
        if limited:
            row.note = "the tester was the limit"
        elif old and new:
            lag_change = (lags[1][statistic] or 0) - (lags[0][statistic] or 0)
            if change := time_change(old, new, lag_change, crowding):
                row.judge(
                    change, max(times * tolerance * old.value, floors * MIN_TOLERANCE_MS), True
                )
            else:
                row.note = "too short to measure its noise"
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


def _faults(before: Side, after: Side) -> Iterator[Row]:
    """What a healthy run has none of. Shown only where a run had some."""
    paths: list[Path] = [("invariants", name, "rate") for name in after.summary["invariants"]]
    for path in [("coverage", "stalled_share"), *paths]:
        old, new = (value_at(side.summary, path) for side in (before, after))
        limit = value_at(after.summary, (*path[:-1], "allow"))
        if old is not None and new is not None and (old or new):
            row = Row(".".join(path), "share", old, new, "ok", new - old)
            if new - old > max(STALL_TOLERANCE, old) if limit is None else old <= limit < new:
                row.status = "regression"
            yield row
    rates = [side.summary["turns"]["error_rate"] or 0 for side in (before, after)]
    for kind in _FAULTS:
        old, new = (side.run.findings.unexcused.get(kind, 0) for side in (before, after))
        if old or new:
            status = "regression" if not old else "better" if not new else "ok"
            status = "unsure" if new > old > 0 else status
            if kind == "errors" and new > old and rates[1] <= 2 * rates[0]:
                status = "ok"  # a steady trickle of errors passes for an event now and then
            yield Row(
                f"stability.event_counts.{kind}", "", old, new, status, new - old, decides=kind
            )


def _growth(before: Side, after: Side) -> Iterator[Row]:
    olds, news = (side.summary["stability"]["resources"] for side in (before, after))
    for owner, trends in news.items():
        for resource, new in trends.items() if owner not in CONTEXT else ():
            old = olds.get(owner, {}).get(resource, {})
            verdicts = old.get("verdict", "not judged"), new["verdict"]
            paces = old.get("pace_per_day"), new["pace_per_day"]
            row = Row(f"growth of {owner} {resource}", f"{new['unit']} a day".strip(), *paces)
            row.note = "{}, then {}".format(*verdicts)
            if verdicts[1] == "stable":
                row.status = "better" if verdicts[0] == "growing" else "ok"
            elif verdicts[1] == "growing":
                row.decides = row.figure
                high = old.get("pace_high_per_day")
                # Two leaks differ if their intervals are well apart.
                faster = high is not None and new["pace_low_per_day"] > 1.25 * high
                # Virtual memory alone proves nothing, as in a soak's own verdict.
                if (verdicts[0] == "stable" or faster) and resource != "vms":
                    row.status = "regression"
                elif verdicts[0] == "growing" and not faster:
                    row.status = "ok"
            yield row
