"""The numbers in one scrape of a metrics page, or in one command's output.

`prometheus_client.parser` is not used. It refuses a whole page for one line that is not in
Prometheus's format, such as `VmRSS: 20 kB`, and it takes ten times as long on a large page.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from typing import NamedTuple

import msgspec

from loadeval.core.resources import KINDS
from loadeval.scenario.watch import LABEL, SELECTOR

# Each resource's series, best first: the one that `loadeval watch` serves, those of other systems,
# and the resource's own name, which a command may print as in `rss 120 MB`.
_USUAL_SERIES = {
    resource: (kind.metric, *kind.series, resource)
    for resource, kind in KINDS.items()
    if kind.metric
}
_USUAL_SERIES["goroutines"] += ("go_goroutines",)
# dcgm-exporter gives a percentage and megabytes, where our gauges are a share and bytes.
_DCGM_SCALES = {"DCGM_FI_DEV_GPU_UTIL": 0.01, "DCGM_FI_DEV_FB_USED": 2**20}
# A page that has one of these is an exporter's. Its process series are those of the exporter
# itself, which must not be judged as the target.
_EXPORTER_SERIES = {"node_cpu_seconds_total", "node_memory_MemTotal_bytes", *_DCGM_SCALES}
_PROCESS_PREFIXES = ("process_", "go_")
_SIZE_UNITS = {"kb": 2**10, "kib": 2**10, "mb": 2**20, "mib": 2**20, "gb": 2**30, "gib": 2**30}
# It matches Prometheus's `name{labels} 1`, and also `name=1` and `Name: 1 kB`. The labels end at
# the first brace outside quotes, since an exemplar after the value has braces too.
_LINE = re.compile(
    r"\s*+(?P<name>[^\s#{=]+)"
    r'(?:\s*+\{(?P<labels>(?:[^"}]++|"(?:[^"\\]++|\\.)*+")*+)\}|\s*+=|[\s:])'
    r"\s*+(?P<number>-?[\d.]+(?:[eE][-+]?\d+)?)"
    r"\s*(?P<unit>\w*)"
)


class Readings(NamedTuple):
    """Both are by resource. A counter's rate is its resource's gauge."""

    levels: dict[str, float]
    counters: dict[str, float]

    @property
    def is_empty(self) -> bool:
        return not self.levels and not self.counters


class Series(NamedTuple):
    labels: dict[str, str]
    value: float


class Page:
    def __init__(self, text: str) -> None:
        # By name, each series' labels as they were written, and its value.
        self._series: dict[str, list[tuple[str, float]]] = {}
        for found in filter(None, map(_LINE.match, _lines_of(text))):
            name, labels, number, unit = found.groups("")
            with suppress(ValueError):  # A version such as 1.2.3 only looks like a number.
                value = float(number) * _SIZE_UNITS.get(unit.lower(), 1)
                if isfinite(value):
                    self._series.setdefault(name.rstrip(":"), []).append((labels, value))
        if not _EXPORTER_SERIES.isdisjoint(self._series):
            for name in [name for name in self._series if name.startswith(_PROCESS_PREFIXES)]:
                del self._series[name]

    def value(self, selector: str) -> float | None:
        """The sum of the series that have this name and these labels."""
        values = self.values(selector)
        return sum(values) if values else None

    def first(self, *selectors: str) -> float | None:
        """The value of the first of these that the page has."""
        return next((value for value in map(self.value, selectors) if value is not None), None)

    def series(self, name: str) -> list[Series]:
        return [
            Series(dict(re.findall(LABEL, labels)), value)
            for labels, value in self._series.get(name, ())
        ]

    def values(self, selector: str) -> list[float]:
        name, wanted = _parse_selector(selector)
        return [
            value * _DCGM_SCALES.get(name, 1)
            for labels, value in self._series.get(name, ())
            if not wanted or wanted.issubset(re.findall(LABEL, labels))
        ]

    def read(self, gauges: Mapping[str, str]) -> Readings:
        """Every known resource, and those for which `gauges` gives the user's own selector."""
        choices = _USUAL_SERIES | {resource: (selector,) for resource, selector in gauges.items()}
        readings = Readings({}, {})
        for resource, selectors in choices.items():
            for selector in selectors:
                if (value := self.value(selector)) is not None:
                    name, _ = _parse_selector(selector)
                    if name.endswith("_total"):
                        readings.counters[resource] = value
                    else:
                        readings.levels[resource] = value
                    break
        self._add_node_exporter(readings)
        return readings

    def _add_node_exporter(self, readings: Readings) -> None:
        """Adds the host's resources that take more than one of node_exporter's series."""
        levels, counters = readings
        available = self.value("node_memory_MemAvailable_bytes")
        if available is not None and "host_memory_total" in levels:
            levels["host_memory_used"] = levels["host_memory_total"] - available

        modes = self._series.get("node_cpu_seconds_total", [])
        cores = sum('mode="idle"' in labels for labels, _ in modes)
        if cores:
            busy = (spent for labels, spent in modes if not re.search('"(idle|iowait)"', labels))
            counters["host_cpu"] = sum(busy) / cores

        moved = [
            count
            for direction in ("receive", "transmit")
            for labels, count in self._series.get(f"node_network_{direction}_bytes_total", ())
            if 'device="lo"' not in labels
        ]
        if moved:
            counters["host_network"] = sum(moved)


def _lines_of(text: str) -> list[str]:
    """The text's lines, or a line for each member if it is one JSON object."""
    if text.lstrip().startswith("{"):
        with suppress(msgspec.DecodeError, RecursionError):  # Then it is not JSON after all.
            return [f"{name} {value}" for name, value in msgspec.json.decode(text).items()]
    return text.splitlines()


def _parse_selector(selector: str) -> tuple[str, set[tuple[str, str]]]:
    """The series' name, and the labels that it must have."""
    parts = SELECTOR.fullmatch(selector)
    assert parts, "a selector is checked when the scenario is loaded"
    return parts[1], set(re.findall(LABEL, parts[2] or ""))
