"""Fits `load.profile` to a run. A curve's file becomes points in the scenario, for the record."""

from collections.abc import Iterator
from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from loadeval.core.errors import InputError, suggest
from loadeval.datasets.timeseries.table import TimeTable, read_timeseries
from loadeval.messages.formatting import format_duration, percent
from loadeval.scenario.base import MAX_SECONDS
from loadeval.scenario.profile import SHORTEST_PROFILE_S, Curve
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline

# A week of rows a minute apart stays whole. More would only swell the record and each worker.
MAX_POINTS = 10_100
# Six digits tell a million users apart.
_LEVEL_DIGITS = 6

_Numbers = NDArray[np.float64]


def fit_profile(
    scenario: Scenario, unexpanded: Scenario, planned_s: float, recorded: Scenario | None
) -> list[str]:
    """Changes both forms of the scenario, and returns notes for the terminal.

    A resumed run takes the curve that it `recorded`, and needs no file.
    """
    load, notes = scenario.load, []
    if not planned_s:
        load.profile = None  # An eval ends with its data, so a shape could only hold it up.
    elif isinstance(load.profile, Curve):
        if recorded and isinstance(recorded.load.profile, Curve):
            load.profile.points = recorded.load.profile.points
        else:
            notes = _read_points(scenario, load.profile, planned_s)
    unexpanded.load.profile = load.profile
    return [*notes, *_unreached(scenario, planned_s)]


def _read_points(scenario: Scenario, curve: Curve, planned_s: float) -> list[str]:
    path = scenario.path(curve.file)
    table = read_timeseries(path, encoding=curve.encoding or scenario.encoding, sheet=curve.sheet)
    times, amounts = _traffic(path, table, curve.column)
    notes = [str(remark) for remark in table.reading.remarks()]
    # The last row lasts as long as a usual one, and leads back to the first.
    length_s = float(times[-1] + np.median(np.diff(times)))
    if len(times) > MAX_POINTS:
        rows = ceil(len(times) / MAX_POINTS)
        firsts = np.arange(0, len(times), rows)
        amounts = np.add.reduceat(amounts, firsts) / np.diff(firsts, append=len(times))
        times = times[firsts]
        notes.append(f"each {rows:,} rows were averaged into one point of the profile")
    wanted_s = planned_s - scenario.load.ramp if curve.stretch else length_s
    if curve.stretch and wanted_s < SHORTEST_PROFILE_S:
        raise InputError(f"{path}: the run must last 1s or more after any ramp to stretch this to")
    if not SHORTEST_PROFILE_S <= wanted_s <= MAX_SECONDS:
        raise InputError(
            f"{path}: its times span {format_duration(length_s)}, and a profile may last from a "
            "second to a year; check the time column, or set `stretch: true`"
        )
    levels = (amounts / amounts.max()).round(_LEVEL_DIGITS).tolist()
    seconds = (times * (wanted_s / length_s)).tolist()
    curve.points = [*zip(seconds, levels, strict=True), (float(wanted_s), levels[0])]
    return [f"{path.name}: {note}" for note in notes]


def _traffic(path: Path, table: TimeTable, column: str | None) -> tuple[_Numbers, _Numbers]:
    """The seconds and the amounts of the rows that have an amount."""
    names = list(table.columns)
    if column is None and len(names) > 1:
        raise InputError(
            f"{path}: several columns hold numbers, such as {names[0]!r} and {names[1]!r}; name "
            "the traffic's with load.profile.column"
        )
    if column is not None and column not in names:
        raise InputError(f"{path}: no column of numbers is {column!r}; {suggest(column, names)}")
    name = column or names[0]
    known = np.isfinite(table.columns[name].values)
    times, amounts = table.times[known], table.columns[name].values[known]
    if len(times) < 2:
        raise InputError(f"{path}, {name!r}: a curve needs numbers at two times or more")
    if amounts.min() < 0:
        when = format_duration(times[amounts.argmin()])
        raise InputError(f"{path}, {name!r}: the traffic is below 0, {when} after the first row")
    if not amounts.any():
        raise InputError(f"{path}, {name!r}: no number is above 0, so nothing would be sent")
    return times - times[0], amounts


def _unreached(scenario: Scenario, planned_s: float) -> Iterator[str]:
    if not scenario.load.profile:
        return
    timeline = Timeline(scenario)
    if planned_s < (end_s := timeline.ramp_s + timeline.round_s) - SHORTEST_PROFILE_S:
        reached = {span.name for span in timeline.named_spans(0, planned_s)}
        missed = ", ".join(name for name in timeline.names if name not in reached)
        yield (
            f"The run ends before its profile does, at {format_duration(planned_s)} of "
            f"{format_duration(end_s)}. Its highest load is "
            f"{percent(timeline.peak_level(0, planned_s))}"
            + (f", and it never reaches: {missed}." if missed else ".")
        )
