"""What other systems call our gauges, and how to read them from text."""

import re
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite

import msgspec

from loadeval.core.resources import KINDS
from loadeval.scenario.watch import LABEL, SELECTOR

# Each resource's series, best first. The first is the one that `loadeval watch` serves.
SERIES = {name: (kind.metric, *kind.series) for name, kind in KINDS.items() if kind.metric}
UP, STARTS = "loadeval_target_up", "loadeval_target_restarts_total"
_SCALES = {"DCGM_FI_DEV_GPU_UTIL": 0.01, "DCGM_FI_DEV_FB_USED": 2**20}
_UNITS = {"kb": 2**10, "kib": 2**10, "mb": 2**20, "mib": 2**20, "gb": 2**30, "gib": 2**30}
# Prometheus's `name{labels} 1`, and also `name=1` and `Name: 1 kB`.
_LINE = re.compile(
    r"\s*+([^\s#{=]+)(?:\s*+\{(.*)\}|\s*+=|[\s:])\s*+(-?[\d.]+(?:[eE][-+]?\d+)?)\s*(\w*)"
)


class Page:
    """The numbers in one scrape, or in one command's output."""

    def __init__(self, text: str) -> None:
        self._series: dict[str, list[tuple[str, float]]] = {}
        lines = text.splitlines()
        if text.lstrip().startswith("{"):
            with suppress(msgspec.DecodeError, RecursionError):
                lines = [f"{name} {value}" for name, value in msgspec.json.decode(text).items()]
        for found in filter(None, map(_LINE.match, lines)):
            name, labels, number, unit = found.groups("")
            with suppress(ValueError):
                if isfinite(value := float(number) * _UNITS.get(unit.lower(), 1)):
                    self._series.setdefault(name.rstrip(":"), []).append((labels, value))
        # There, the process series are those of the exporter, which is not the target.
        if self._series.keys() & {"node_cpu_seconds_total", "node_memory_MemTotal_bytes", *_SCALES}:
            own = ("process_", "go_")
            self._series = {k: v for k, v in self._series.items() if not k.startswith(own)}

    def value(self, selector: str) -> float | None:
        """The sum of the series that have this name and these labels."""
        parts = SELECTOR.fullmatch(selector)
        assert parts
        wanted = set(re.findall(LABEL, parts[2] or ""))
        values = [
            value
            for labels, value in self._series.get(parts[1], ())
            if not wanted or wanted.issubset(re.findall(LABEL, labels))
        ]
        return sum(values) * _SCALES.get(parts[1], 1) if values else None

    def read(self, named: Mapping[str, str]) -> tuple[dict[str, float], dict[str, float]]:
        """Levels, and counters whose rate is the gauge, each by resource."""
        levels: dict[str, float] = {}
        counters: dict[str, float] = {}
        choices = {resource: (*series, resource) for resource, series in SERIES.items()}
        for resource, selectors in (choices | {k: (v,) for k, v in named.items()}).items():
            for selector in selectors:
                if (value := self.value(selector)) is not None:
                    counts = selector.partition("{")[0].strip().endswith("_total")
                    (counters if counts else levels)[resource] = value
                    break
        available = self.value("node_memory_MemAvailable_bytes")
        if available is not None and "host_memory_total" in levels:
            levels["host_memory_used"] = levels["host_memory_total"] - available
        modes = self._series.get("node_cpu_seconds_total", [])
        if cores := sum('mode="idle"' in labels for labels, _ in modes):
            busy = (spent for labels, spent in modes if not re.search('"(idle|iowait)"', labels))
            counters["host_cpu"] = sum(busy) / cores
        if cards := [
            moved
            for way in ("receive", "transmit")
            for labels, moved in self._series.get(f"node_network_{way}_bytes_total", ())
            if 'device="lo"' not in labels
        ]:
            counters["host_network"] = sum(cards)
        return levels, counters
