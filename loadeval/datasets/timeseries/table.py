"""A table of a time column and series, such as a Grafana export, as numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.tables.amounts import BadCell, decimal_mark, is_number, read_amounts
from loadeval.datasets.tables.grid import UNNAMED
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.not_data import holds_row_numbers, is_none_mark
from loadeval.datasets.tables.table import Scan, as_text, scan_table
from loadeval.datasets.timeseries.counters import is_counter, rates_of, restarts_in
from loadeval.datasets.timeseries.times import read_times
from loadeval.messages.phrase import phrase

MAX_CELLS = 10_000_000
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
    # This is the time of the earliest row in seconds, and the first time as the file writes it.
    first_s: float = 0.0
    first_written: str = ""


class _Cells:
    """The cells of a table that hold something, by column and then by their row's index."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.row_numbers: list[int] = []
        self.of: defaultdict[str, dict[int, str]] = defaultdict(dict)
        for index, (number, row) in enumerate(scan.rows):
            for name, value in row.items():
                if (text := as_text(value)).casefold() not in _NO_VALUE and not is_none_mark(text):
                    self.of[name][index] = text
            self.row_numbers.append(number)
            if len(self.row_numbers) * len(scan.columns) > MAX_CELLS:
                cause = f"over the limit of {MAX_CELLS:,} cells; export fewer rows"
                raise InputError(f"{scan.path}: {cause}")

    def texts(self, name: str) -> list[str]:
        return list(self.of[name].values())

    def title(self, name: str) -> str:
        """A unit in its own row counts like one in the column's name."""
        unit = self._scan.units.get(name)
        return f"{name} ({unit.strip('()[]（）')})" if unit else name

    def place(self, index: int) -> str:
        return self._scan.place(self.row_numbers[index])

    @contextmanager
    def naming_bad_cells(self, name: str) -> Iterator[None]:
        try:
            yield
        except BadCell as bad:
            index, text = list(self.of[name].items())[bad.index]
            raise InputError(f"{self.place(index)}, {name!r}: {text[:60]!r} {bad}") from None


def read_timeseries(
    path: Path, *, encoding: str = "utf-8", sheet: str | None = None, decimal: str | None = None
) -> TimeTable:
    scan = scan_table(path, encoding=encoding, sheet=sheet, expect=_TIME_NAMES, as_shown=False)
    cells = _Cells(scan)
    if len(scan.columns) < 2 or not cells.row_numbers:
        raise InputError(f"{path}: expected a time column, then at least one series, and rows")
    time_name, names = _time_column(_without_row_numbers(scan, cells), cells)
    if names and all(map(is_number, names)):
        raise InputError(f"{path}: the first row must name the columns, but holds numbers")
    if untimed := set(range(len(cells.row_numbers))) - cells.of[time_name].keys():
        raise InputError(f"{cells.place(min(untimed))}: the row has no time")
    skipped = [n for n in names if cells.of[n] and not any(map(is_number, cells.texts(n)))]
    scan.refuse_errors(skipped)
    if skipped == names:
        raise InputError(f"{path}: no column but the time holds numbers")
    usual = _usual_decimal_mark(cells, time_name)
    with cells.naming_bad_cells(time_name):
        seconds = read_times(cells.title(time_name), cells.texts(time_name), decimal, usual)
    times, place_of_row, repeats = np.unique(seconds, return_inverse=True, return_counts=True)
    # Averaging the rows of several series, listed one under another, could hide a leak in one.
    for name in skipped:
        if len(set(cells.texts(name))) > 1 and np.median(repeats) > 1:
            raise InputError(
                f"{path}: times repeat, and {name!r} tells several series apart; give each its "
                "own column (in Grafana, 'Series joined by time')"
            )
    columns, restarts = {}, []
    for name in (name for name in names if name not in skipped):
        with cells.naming_bad_cells(name):
            amounts, unit, step = read_amounts(cells.title(name), cells.texts(name), decimal, usual)
        # Rows that share a time, as after a spreadsheet has dropped the seconds, are averaged.
        places = place_of_row[list(cells.of[name])]
        counts = np.bincount(places, minlength=len(times))
        values = np.bincount(places, amounts, len(times)) / np.where(counts, counts, np.nan)
        if (found := restarts_in(name, times - times[0], values)) is not None:
            restarts += found
            scan.reading.leave_out_column(name, phrase("leak.restarts_column", count=len(found)))
        elif is_counter(name):
            columns[name] = TimeColumn(rates_of(times, values), "", 0.0)
            scan.reading.note(phrase("leak.counter_column", name=name))
        else:
            columns[name] = TimeColumn(values, unit, resolution=step)
    if not columns:
        raise InputError(f"{path}: its columns only date restarts, so there is nothing to judge")
    return TimeTable(
        times - times[0],
        columns,
        skipped,
        scan.reading,
        restarts=sorted(set(restarts)),
        first_s=float(times[0]),
        first_written=cells.of[time_name][0],
    )


def _without_row_numbers(scan: Scan, cells: _Cells) -> list[str]:
    numbering = [name for name in scan.columns if holds_row_numbers(name, cells.texts(name))]
    # With no other column named for the time, a column that counts up may be the time itself.
    if not any(_TIME_LIKE.search(name_key(name)) for name in scan.columns):
        numbering = [name for name in numbering if name != scan.columns[0]]
    for name in numbering:
        scan.reading.leave_out_column(name, phrase("data_file.row_numbers"))
    return [name for name in scan.columns if name not in numbering]


def _usual_decimal_mark(cells: _Cells, time_name: str) -> str | None:
    """A column of "1,234" alone is ambiguous, but its neighbours may settle it."""
    marks = {decimal_mark(cells.texts(name)) for name in cells.of if name != time_name} - {None}
    return marks.pop() if len(marks) == 1 else None


def _time_column(columns: list[str], cells: _Cells) -> tuple[str, list[str]]:
    """The first column, unless only a later one is named as the time; and the other columns."""
    time_name, *names = columns
    if tuple(map(name_key, columns[:2])) in (("date", "time"), ("日期", "时间")):
        # The date and the time of day are in two columns, which are joined into the first.
        days, hours = cells.of[time_name], cells.of[names.pop(0)]
        cells.of[time_name] = {row: f"{days[row]} {hours[row]}" for row in days if row in hours}
    elif not _TIME_LIKE.search(name_key(time_name)):
        time_name = next((name for name in names if name_key(name) in _TIME_NAMES), time_name)
        names = [name for name in columns if name != time_name]
    return time_name, [name for name in names if cells.of[name] or not name.startswith(UNNAMED)]
