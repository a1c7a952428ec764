"""Windows as columns over time, for trends, charts and comparison."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.figures import right_and_judged
from loadeval.core.counts import Array
from loadeval.core.resources import kind_of
from loadeval.core.window import ProcessEvent, Window
from loadeval.scenario.root import Scenario

Column = NDArray[np.float64]
# A row in which more turns than this failed says nothing about what an answer costs.
MAX_FAILED_SHARE = 0.1
LOW, MEAN = 0, 1  # These are the first two columns of a gauge.


@dataclass
class Series:
    """A row per window, NaN where it has no data.

    `columns`: start_s, end_s, loaded_s, turns, failed, wire_bytes, mean_ms, p50_ms, p90_ms,
    p99_ms, max_ms, first_token_p50_ms, first_token_p99_ms, and `right:NAME` and `judged:NAME` for
    each workload.
    `gauges`: by (owner, resource), an array whose three columns are minimum, mean and maximum.
    """

    columns: dict[str, Column]
    gauges: dict[tuple[str, str], Column]
    marks: list[ProcessEvent]

    def __getitem__(self, name: str) -> Column:
        return self.columns.get(name, np.full(len(self), np.nan))

    def __len__(self) -> int:
        return len(self.columns.get("start_s", ()))

    @property
    def middles_s(self) -> Column:
        return (self["start_s"] + self["end_s"]) / 2

    def rows_touching(self, start_s: float, end_s: float) -> Array:
        return np.flatnonzero((self["end_s"] > start_s) & (self["start_s"] < end_s))

    def right_and_judged(self, workload: str, rows: Array) -> tuple[Column, Column]:
        """Both are 0 in a row in which none of the workload's conversations was judged."""
        right, judged = self[f"right:{workload}"], self[f"judged:{workload}"]
        return np.nan_to_num(right[rows]), np.nan_to_num(judged[rows])

    def used(self, owner: str, resource: str) -> Column:
        """How much each row's turns used of a resource that is judged per turn.

        Where nobody measured the network, the tester's own count of bytes stands in.
        """
        factor = kind_of(owner, resource).per_turn_factor or 1
        gauge = self.gauges.get((owner, resource))
        used = self["wire_bytes"] if gauge is None else gauge[:, MEAN] * self["loaded_s"] * factor
        return np.where(self["failed"] > MAX_FAILED_SHARE * self["turns"], np.nan, used)


def build_series(windows: Iterable[Window], scenario: Scenario, whole: Window) -> Series:
    cells: dict[str, dict[int, float]] = defaultdict(dict)
    gauges: dict[tuple[str, str], list[float]] = defaultdict(list)
    marks: list[ProcessEvent] = []
    rows = 0
    for window in windows:
        for name, value in _row(window, scenario, whole).items():
            cells[name][rows] = value
        for key, gauge in window.gauges.items():
            gauges[key] += (rows, gauge.min, gauge.mean, gauge.max)
        marks += window.marks
        rows += 1
    series = Series({}, {}, marks)
    for name, values in cells.items():
        series.columns[name] = np.full(rows, np.nan)
        series.columns[name][list(values)] = list(values.values())
    for key, flat in gauges.items():
        table = np.reshape(flat, (-1, 4))
        series.gauges[key] = np.full((rows, 3), np.nan)
        series.gauges[key][table[:, 0].astype(int)] = table[:, 1:]
    return series


def join_series(parts: Sequence[Series]) -> Series:
    """One series from those of consecutive spans."""
    names = dict.fromkeys(name for part in parts for name in part.columns)
    keys = dict.fromkeys(key for part in parts for key in part.gauges)
    return Series(
        {name: np.concatenate([part[name] for part in parts]) for name in names},
        {
            key: np.concatenate([p.gauges.get(key, np.full((len(p), 3), np.nan)) for p in parts])
            for key in keys
        },
        [event for part in parts for event in part.marks],
    )


def _row(window: Window, scenario: Scenario, whole: Window) -> dict[str, float]:
    turns = window.by("turns", 1)
    row = {
        "start_s": window.start_s,
        "end_s": window.end_s,
        "loaded_s": window.loaded_s,
        "turns": sum(turns.values()),
        "failed": sum(turns.values()) - turns.get("ok", 0),
        "wire_bytes": window.total("wire_bytes"),
    }
    if (latency := window.histogram("latency")).count:
        row["p50_ms"], row["p90_ms"], row["p99_ms"] = latency.percentiles_ms(50, 90, 99)
        row["mean_ms"] = latency.sum_ns / latency.count / 1e6
        row["max_ms"] = latency.max_ns / 1e6
    if (first := window.histogram("first_token")).count:
        row["first_token_p50_ms"], row["first_token_p99_ms"] = first.percentiles_ms(50, 99)
    for workload in scenario.weights:
        right, judged = right_and_judged(window, scenario, workload, whole)
        if judged:
            row[f"judged:{workload}"], row[f"right:{workload}"] = judged, right
    return row
