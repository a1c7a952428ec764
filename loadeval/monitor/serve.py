"""`loadeval watch`: this host's gauges, served for a tester elsewhere to scrape."""

from collections.abc import Iterator
from threading import Lock
from time import monotonic

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from loadeval.core.errors import InputError
from loadeval.core.window import Window
from loadeval.monitor.names import SERIES, STARTS, UP
from loadeval.monitor.sampler import Watcher

NAME = "bot"


class Gauges(Collector):
    """Samples when scraped, so no reading is ever stale."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._lock = watcher, Lock()
        self._values: dict[str, float] = {}
        self._at_s = 0.0
        self._starts = 0.0
        self._sample()

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            if monotonic() - self._at_s >= 0.1:  # CPU time is too coarse for shorter spans
                self._sample()
            values = self._values
        for resource, (name, *_) in SERIES.items():
            if resource in values:
                yield GaugeMetricFamily(name, f"The `{resource}` gauge.", values[resource])
        if UP in values:
            yield GaugeMetricFamily(UP, "1 while every watched process runs.", values[UP])
            yield CounterMetricFamily(STARTS, "Times that one got a new pid.", self._starts)

    def _sample(self) -> None:
        window, self._at_s = Window(), monotonic()
        self._watcher.sample(window, self._at_s)
        values: dict[str, float] = {}
        for (owner, resource), gauge in window.gauges.items():
            if owner == NAME:
                values[resource] = gauge.mean
            elif owner == "host":  # its devices are added up
                name = "host_" + "".join(letter for letter in resource if not letter.isdigit())
                values[name] = values.get(name, 0) + gauge.mean
        self._starts += sum(mark.kind == "start" for mark in window.marks)
        if local := self._watcher.local.get(NAME):
            values[UP] = not local.missing
        self._values = values


def serve(watcher: Watcher, host: str, port: int) -> int:
    """Serves from a thread, and returns the port."""
    registry = CollectorRegistry()
    registry.register(Gauges(watcher))
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error.strerror}; "
            "change --metrics-port or --metrics-host"
        ) from None
    return int(server.server_port)
