"""The numbers in one scrape of a metrics page, or in one command's output.

`prometheus_client.parser` is not used. It refuses a whole page for one line that is not in
Prometheus's format, such as `VmRSS: 20 kB`, and it takes ten times as long on a large page.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import isfinite
from typing import NamedTuple

import msgspec

from loadeval.core.resources import KINDS
from loadeval.monitor.pages.exporters import JMX_BUILD, OWN_PREFIXES, exporter_sign
from loadeval.scenario.matchers import unescaped
from loadeval.scenario.watch import LABEL

# Each resource's series, best first: the one that `loadeval watch` serves, those of other systems,
# and the resource's own name, which a command may print as in `rss 120 MB`.
USUAL_SERIES = {
    resource: (kind.metric, *kind.series, resource)
    for resource, kind in KINDS.items()
    if kind.metric
}
USUAL_SERIES["goroutines"] += ("go_goroutines",)
# dcgm-exporter gives a percentage and megabytes, where our gauges are a share and bytes.
_DCGM_SCALES = {"DCGM_FI_DEV_GPU_UTIL": 0.01, "DCGM_FI_DEV_FB_USED": 2**20}
_IDLE_MODES = ("idle", "iowait")
_SIZE_UNITS = {"kb": 2**10, "kib": 2**10, "mb": 2**20, "mib": 2**20, "gb": 2**30, "gib": 2**30}
# It matches Prometheus's `name{labels} 1`, and also `name=1` and `Name: 1 kB`. The labels end at
# the first brace outside quotes, since an exemplar after the value has braces too.
_LINE = re.compile(
    r"\s*+(?P<name>[^\s#{=]+)"
    r'(?:\s*+\{(?P<labels>(?:[^"}]++|"(?:[^"\\]++|\\.)*+")*+)\}|\s*+=|[\s:])'
    r"\s*+(?P<number>-?[\d.]+(?:[eE][-+]?\d+)?)"
    r"\s*(?P<suffix>[\w.]*)"  # This is a unit or a timestamp.
)
# Prometheus's timestamps are in milliseconds, and OpenMetrics' in seconds. This is 1973 in the one
# and the year 5138 in the other.
_LEAST_TIMESTAMP_MS = 1e11


class Readings(NamedTuple):
    """Both are by resource. A counter's rate is its resource's gauge."""

    levels: dict[str, float]
    counters: dict[str, float]

    @property
    def is_empty(self) -> bool:
        return not self.levels and not self.counters

    def add(self, resource: str, series_name: str, value: float) -> None:
        (self.counters if series_name.endswith("_total") else self.levels)[resource] = value


class Series(NamedTuple):
    """One sample of one series."""

    name: str
    labels: Mapping[str, str]
    value: float
    at_s: float | None = None  # When it was measured, in seconds since the epoch, if that is given.


class _Line(NamedTuple):
    labels: str
    value: float
    suffix: str


class Page:
    """Holds the lines of a text, or series that were parsed elsewhere."""

    def __init__(self, text: str = "", series: Iterable[Series] = ()) -> None:
        # A page may have a hundred thousand lines, so labels are parsed only when asked for.
        self._lines: dict[str, list[_Line]] = {}
        self._parsed: dict[str, list[Series]] = {}
        for found in filter(None, map(_LINE.match, _lines_of(text))):
            name, labels, number, suffix = found.groups("")
            with suppress(ValueError):  # A version such as 1.2.3 only looks like a number.
                value = float(number) * _SIZE_UNITS.get(suffix.lower().rstrip("."), 1)
                if isfinite(value):
                    line = _Line(labels, value, suffix)
                    self._lines.setdefault(name.rstrip(":"), []).append(line)
        for each in series:
            self._parsed.setdefault(each.name, []).append(each)
        jmx_programs = [each.labels.get("name", "") for each in self._all(JMX_BUILD)]
        self.exporter_sign = exporter_sign([*self._lines, *self._parsed], jmx_programs)

    def series(self, name: str) -> list[Series]:
        """Those of this name, unless they are about an exporter's own process."""
        return [] if self.exporter_sign and name.startswith(OWN_PREFIXES) else self._all(name)

    def values(self, selector: str) -> list[float]:
        return _matching(self.series(name_in(selector)), selector)

    def value(self, selector: str) -> float | None:
        """The sum of the series that have this name and these labels."""
        values = self.values(selector)
        return sum(values) if values else None

    def first(self, *selectors: str) -> float | None:
        """The value of the first of these that the page has."""
        return next((value for value in map(self.value, selectors) if value is not None), None)

    def read(self, gauges: Mapping[str, str]) -> Readings:
        """Every known resource, and those for which `gauges` gives the user's own selector."""
        readings = self.read_named(gauges)
        for resource, names in USUAL_SERIES.items():
            for name in () if resource in gauges else names:
                if (value := self.value(name)) is not None:
                    readings.add(resource, name, value)
                    break
        self._add_node_exporter(readings)
        return readings

    def read_named(self, gauges: Mapping[str, str]) -> Readings:
        """The user is taken at their word, even where they name an exporter's own series."""
        readings = Readings({}, {})
        for resource, selector in gauges.items():
            name = name_in(selector)
            if values := _matching(self._all(name), selector):
                readings.add(resource, name, sum(values))
        return readings

    def _all(self, name: str) -> list[Series]:
        if name not in self._parsed and name in self._lines:
            self._parsed[name] = [
                Series(name, _labels_in(line.labels), line.value, _timestamp_s(line.suffix))
                for line in self._lines[name]
            ]
        return self._parsed.get(name, [])

    def _add_node_exporter(self, readings: Readings) -> None:
        """Adds the host's resources that take more than one of node_exporter's series."""
        levels, counters = readings
        available = self.value("node_memory_MemAvailable_bytes")
        if available is not None and "host_memory_total" in levels:
            levels["host_memory_used"] = levels["host_memory_total"] - available

        modes = self.series("node_cpu_seconds_total")
        cores = sum(each.labels.get("mode") == "idle" for each in modes)
        if cores:
            busy = (each.value for each in modes if each.labels.get("mode") not in _IDLE_MODES)
            counters["host_cpu"] = sum(busy) / cores

        moved = [
            each.value
            for direction in ("receive", "transmit")
            for each in self.series(f"node_network_{direction}_bytes_total")
            if each.labels.get("device") != "lo"
        ]
        if moved:
            counters["host_network"] = sum(moved)


def _lines_of(text: str) -> list[str]:
    """The text's lines, or a line for each member if it is one JSON object."""
    if text.lstrip().startswith("{"):
        with suppress(msgspec.DecodeError, RecursionError):  # Then it is not JSON after all.
            return [f"{name} {value}" for name, value in msgspec.json.decode(text).items()]
    return text.splitlines()


def name_in(selector: str) -> str:
    return selector.partition("{")[0].strip()


def _matching(series: list[Series], selector: str) -> list[float]:
    wanted = _labels_in(selector.partition("{")[2]).items()
    return [
        each.value * _DCGM_SCALES.get(each.name, 1)
        for each in series
        if wanted <= each.labels.items()
    ]


def _labels_in(text: str) -> dict[str, str]:
    return {label: unescaped(quoted) for label, quoted in re.findall(LABEL, text)}


def _timestamp_s(suffix: str) -> float | None:
    if not re.fullmatch(r"[0-9]{1,16}(\.[0-9]*)?", suffix):
        return None
    timestamp = float(suffix)
    return timestamp / 1000 if timestamp >= _LEAST_TIMESTAMP_MS else timestamp
