"""A table of a time column and series, such as a Grafana export, as numbers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.tables.amounts import BadCell, decimal_mark, is_number, read_amounts
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.not_data import holds_row_numbers, is_none_mark
from loadeval.datasets.tables.table import UNNAMED, as_text, scan_table
from loadeval.datasets.timeseries.counters import is_counter, rates_of, restarts_in
from loadeval.datasets.timeseries.times import read_times
from loadeval.messages.phrase import phrase

MAX_CELLS = 10_000_000
_T = TypeVar("_T")
_TIME_NAMES = ("time", "timestamp", "date", "datetime", "seconds", "时间")
_TIME_LIKE = re.compile(r"time|date|elapsed|epoch|时间|^(ts?|t_\w+|secs?|seconds|minutes?|hours?)$")
_NO_VALUE = frozenset(("nan", "null", "none", "na", "#n/a", "undefined", "inf", "+inf", "-inf"))


@dataclass(frozen=True)
class TimeColumn:
    values: NDArray[np.float64]  # A blank cell is NaN.
    unit: str  # This is "bytes", the unit as it was written, or empty.
    resolution: float  # This is what sizes such as "1.2 GiB" were rounded to.
    span: tuple[float, float] | None = None  # A series with its own times lasted only this long.


@dataclass(frozen=True)
class TimeTable:
    times: NDArray[np.float64]  # These are seconds from the first row, and they rise.
    columns: dict[str, TimeColumn]
    skipped: list[str]  # These are the columns that hold only text.
    # This says what else was left out.
    reading: Reading = field(default_factory=lambda: Reading("", ""))
    restarts: list[float] = field(default_factory=list)  # A column such as the uptime gave these.


def read_timeseries(
    path: Path, *, encoding: str = "utf-8", sheet: str | None = None, decimal: str | None = None
) -> TimeTable:
    scan = scan_table(path, encoding=encoding, sheet=sheet, expect=_TIME_NAMES, as_shown=False)
    numbers: list[int] = []
    cells: dict[str, dict[int, str]] = {}  # This is by column, and then by row.
    for number, row in scan.rows:
        for name, value in row.items():
            if (text := as_text(value)).casefold() not in _NO_VALUE and not is_none_mark(text):
                cells.setdefault(name, {})[len(numbers)] = text
        numbers.append(number)
        if len(numbers) * len(scan.columns) > MAX_CELLS:
            raise InputError(f"{path}: over the limit of {MAX_CELLS:,} cells; export fewer rows")
    if len(scan.columns) < 2 or not numbers:
        raise InputError(f"{path}: expected a time column, then at least one series, and rows")
    counters = [n for n in scan.columns if holds_row_numbers(n, list(cells.get(n, {}).values()))]
    # With no other column named for the time, a column that counts up may be the time itself.
    if not any(_TIME_LIKE.search(name_key(name)) for name in scan.columns):
        counters = [name for name in counters if name != scan.columns[0]]
    for name in counters:
        scan.reading.leave_out_column(name, phrase("data_file.row_numbers"))
    time_name, names = _time_column([n for n in scan.columns if n not in counters], cells)
    if names and all(map(is_number, names)):
        raise InputError(f"{path}: the first row must name the columns, but holds numbers")

    def read(name: str, reader: Callable[..., _T], *marks: str | None) -> _T:
        try:
            # A unit in its own row counts like one in the column's name.
            named = f"{name} ({scan.units[name].strip('()[]（）')})" if name in scan.units else name
            return reader(named, list(cells.get(name, {}).values()), *marks)
        except BadCell as bad:
            row, text = list(cells[name].items())[bad.index]
            raise InputError(f"{scan.place(numbers[row])}, {name!r}: {text[:60]!r} {bad}") from None

    if untimed := set(range(len(numbers))) - cells.get(time_name, {}).keys():
        raise InputError(f"{scan.place(numbers[min(untimed)])}: the row has no time")
    skipped = [
        name for name in names if name in cells and not any(map(is_number, cells[name].values()))
    ]
    scan.refuse_errors(skipped)
    if skipped == names:
        raise InputError(f"{path}: no column but the time holds numbers")
    # A column of "1,234" alone is ambiguous; its neighbours may settle it.
    marks = {decimal_mark(column.values()) for name, column in cells.items() if name != time_name}
    marks.discard(None)
    usual = marks.pop() if len(marks) == 1 else None
    seconds = read(time_name, read_times, decimal, usual)
    times, place_of_row, repeats = np.unique(seconds, return_inverse=True, return_counts=True)
    # Averaging the rows of several series, listed one under another, could hide a leak in one.
    for name in skipped:
        if len(set(cells[name].values())) > 1 and np.median(repeats) > 1:
            raise InputError(
                f"{path}: times repeat, and {name!r} tells several series apart; give each its "
                "own column (in Grafana, 'Series joined by time')"
            )
    columns, restarts = {}, []
    for name in (name for name in names if name not in skipped):
        amounts, unit, resolution = read(name, read_amounts, decimal, usual)
        # Rows that share a time, as after a spreadsheet has dropped the seconds, are averaged.
        places = place_of_row[list(cells.get(name, {}))]
        counts = np.bincount(places, minlength=len(times))
        values = np.bincount(places, amounts, len(times)) / np.where(counts, counts, np.nan)
        if (found := restarts_in(name, times - times[0], values)) is not None:
            restarts += found
            scan.reading.leave_out_column(name, phrase("leak.restarts_column", count=len(found)))
        elif is_counter(name):
            columns[name] = TimeColumn(rates_of(times, values), "", 0.0)
            scan.reading.note(phrase("leak.counter_column", name=name))
        else:
            columns[name] = TimeColumn(values, unit, resolution)
    if not columns:
        raise InputError(f"{path}: its columns only date restarts, so there is nothing to judge")
    return TimeTable(times - times[0], columns, skipped, scan.reading, sorted(set(restarts)))


def _time_column(columns: list[str], cells: dict[str, dict[int, str]]) -> tuple[str, list[str]]:
    """The first column, unless only a later one is named as the time; and the other columns."""
    time_name, *names = columns
    if tuple(map(name_key, columns[:2])) in (("date", "time"), ("日期", "时间")):
        # The date and the time of day are in two columns, which are joined into the first.
        hours = cells.get(names.pop(0), {})
        cells[time_name] = {
            row: f"{day} {hours.get(row)}" for row, day in cells.get(time_name, {}).items()
        }
    elif not _TIME_LIKE.search(name_key(time_name)):
        time_name = next((name for name in names if name_key(name) in _TIME_NAMES), time_name)
        names = [name for name in columns if name != time_name]
    return time_name, [name for name in names if not name.startswith(UNNAMED) or name in cells]
