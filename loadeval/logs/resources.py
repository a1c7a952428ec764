"""A table of resources, such as a Grafana export, as the readings of a watched process."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.leaks.units import kind_from
from loadeval.core.errors import InputError
from loadeval.core.lives import LifeEvent
from loadeval.core.resources import HOST_PREFIX, KINDS
from loadeval.core.text import printable
from loadeval.core.window import Gauge, ProcessEvent, Window
from loadeval.datasets.timeseries.table import TimeColumn, TimeTable, read_timeseries
from loadeval.logs.labels import name_of
from loadeval.messages.formatting import format_duration
from loadeval.messages.phrase import phrase
from loadeval.scenario.base import DAY_S

OWNER = "target"
_MOST_COLUMNS = 50  # A watch can have no more gauges.
# A table whose times begin before this one, in 1973, counts them from the start of the test.
_EARLIEST_DATE_S = 1e8
# A spreadsheet's dates count days from 1900, which puts them this far ahead, and so past 2065.
_SHEET_LEAD_S, _EARLIEST_SHEET_DATE_S = 25_569 * DAY_S, 3e9
_ZONE_AT_THE_END = re.compile(r"(z|utc|gmt|[-+]\d\d?:?(\d\d)?)$", re.IGNORECASE)
# Readings that span less of the log than this are of another test, or in another time zone.
_LEAST_COVERED = 0.5
# These say that a column named for a resource, such as `rss_mb`, is that resource.
_UNIT_IN_NAME = re.compile(r"[\W_]+([kmgt]i?b|bytes|cores|percent|pct)\W*$|\W+$")
# The kernel fills spare memory with the pages of files, so these move on any healthy host.
_FILE_PAGES = re.compile(r"container_memory_cache|(node_memory_)?(cached|buffers|memfree)")


@dataclass(frozen=True)
class TableOptions:
    encoding: str = "utf-8"
    sheet: str | None = None
    decimal: str | None = None
    zone: tzinfo | None = None


class Resources:
    def __init__(self, path: Path, options: TableOptions) -> None:
        self.path = path
        table = read_timeseries(
            path, encoding=options.encoding, sheet=options.sheet, decimal=options.decimal
        )
        if len(table.columns) > _MOST_COLUMNS:
            raise InputError(f"{path}: over the limit of {_MOST_COLUMNS} series; export fewer")
        self.skipped = table.skipped
        self.left_out = table.reading.details()
        self._first_s = _first_time_s(table, options.zone)
        self._times_s = table.times
        self._restarted = np.isin(table.times, table.restarts)  # This is true of a row after one.
        self._values: dict[str, NDArray[np.float64]] = {}
        for name, column in table.columns.items():
            gauge, values = _as_gauge(name, column)
            if _FILE_PAGES.fullmatch(_UNIT_IN_NAME.sub("", name.casefold())):
                gauge = HOST_PREFIX + gauge
            while gauge in self._values:
                gauge += "'"
            self._values[gauge] = values

    def align(self, started: datetime, span_s: float) -> None:
        """Puts the readings on the clock of a log."""
        is_dated = self._first_s >= _EARLIEST_DATE_S
        self._times_s = self._times_s + self._first_s - (started.timestamp() if is_dated else 0)
        first_s, last_s = self._times_s[[0, -1]].tolist()
        if min(last_s, span_s) - max(first_s, 0) >= _LEAST_COVERED * span_s:
            return
        first, last, start, end = (
            f"{started + timedelta(seconds=at_s):%Y-%m-%d %H:%M:%S}"
            for at_s in (first_s, last_s, 0, span_s)
        )
        advice = "If either file's dates are in local time, pass --zone, such as --zone Asia/Tokyo"
        if not is_dated:
            advice = "Its times have no dates, so they count from the log's first request"
        raise InputError(
            f"{self.path}: its readings, from {first} to {last}, cover under half of the log's "
            f"{format_duration(span_s)}, from {start} to {end} UTC. {advice}"
        )

    def observe(self, window: Window) -> None:
        rows = slice(*np.searchsorted(self._times_s, [window.start_s, window.end_s]))
        for at_s in self._times_s[rows][self._restarted[rows]].tolist():
            window.marks += [
                ProcessEvent(at_s, LifeEvent.EXIT, OWNER, phrase("process.restarted")),
                ProcessEvent(at_s, LifeEvent.START, OWNER, phrase("process.new")),
            ]
        if rows.start == rows.stop:
            return
        for name, values in self._values.items():
            if known := values[rows][np.isfinite(values[rows])].tolist():
                window.gauges[OWNER, name] = Gauge(min(known), max(known), sum(known), len(known))


def _as_gauge(name: str, column: TimeColumn) -> tuple[str, NDArray[np.float64]]:
    """The record keeps no unit, so a gauge's name must say what its values are.

    A column takes the name of one of our resources only if it is in that resource's unit.
    """
    plain = _UNIT_IN_NAME.sub("", name.casefold())
    unit, values = kind_from(name, column.values, column.unit).unit, column.values
    for resource, kind in KINDS.items():
        if plain != resource and name not in kind.series:
            continue
        if resource == "cpu" and unit in ("", "%"):
            is_percent = unit == "%" or re.search("%|percent|pct", name.casefold())
            return resource, values / 100 if is_percent else values
        if not kind.per_turn and (unit == "bytes") == (kind.unit == "bytes"):
            return resource, values
    name = name_of(name)
    if name in KINDS or unit != kind_from(name, values).unit:
        return f"{name} ({printable(unit) or 'no unit'})", values
    return name, values


def _first_time_s(table: TimeTable, zone: tzinfo | None) -> float:
    """The time of the earliest row, from which `table.times` count. It is since 1970 if dated."""
    first_s, has_clock = table.first_s, ":" in table.first_written
    is_local = has_clock and not _ZONE_AT_THE_END.search(table.first_written.rpartition(" ")[2])
    if first_s > _EARLIEST_SHEET_DATE_S and not has_clock:
        first_s, is_local = first_s - _SHEET_LEAD_S, True
    if is_local and zone and first_s >= _EARLIEST_DATE_S:
        return datetime.fromtimestamp(first_s, UTC).replace(tzinfo=zone).timestamp()
    return first_s
