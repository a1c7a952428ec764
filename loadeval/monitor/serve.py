"""`loadeval watch`: this host's gauges, served for a tester elsewhere to scrape."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.identity import LocalIdentity
from loadeval.core.lives import WORKER_EXITS, WORKER_EXITS_METRIC, LifeEvent, WorkerExit
from loadeval.core.resources import HOST, KINDS, kind_of
from loadeval.core.window import Window
from loadeval.monitor.pages.watch_command import IDENTITY, RESTARTS, TARGET_UP
from loadeval.monitor.sampler import DEFAULT_NAME, Watcher
from loadeval.monitor.source import Sample

MIN_SAMPLE_INTERVAL_S = 0.1  # CPU time is counted too coarsely for a rate over a shorter span.


class WatchCollector(Collector):
    """Samples when it is scraped, so that no reading is ever stale."""

    def __init__(self, watcher: Watcher, clock: Clock) -> None:
        self._watcher, self._clock = watcher, clock
        self._lock = Lock()  # Each scrape is answered on a thread of its own.
        self._values: dict[str, float] = {}  # By metric.
        self._sampled_at_s = 0.0
        self._restarts = 0
        self._identity: float | None = None  # This is when the youngest root process started.
        self._missing = 0  # This many watched processes have exited and not been replaced.
        self._worker_exits = dict.fromkeys(WorkerExit, 0.0)
        self._sample()

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            if self._clock.elapsed_s() - self._sampled_at_s >= MIN_SAMPLE_INTERVAL_S:
                self._sample()
            values, restarts = self._values, self._restarts
            worker_exits = dict(self._worker_exits)
        for resource, kind in KINDS.items():
            if kind.metric in values:
                yield GaugeMetricFamily(
                    kind.metric, f"The `{resource}` gauge.", values[kind.metric]
                )
        if IDENTITY in values:
            yield GaugeMetricFamily(IDENTITY, "It changes when one is replaced.", values[IDENTITY])
        if TARGET_UP in values:
            up = values[TARGET_UP]
            yield GaugeMetricFamily(TARGET_UP, "1 while every watched process runs.", up)
            yield CounterMetricFamily(RESTARTS, "Times that one got a new pid.", restarts)
            exits = CounterMetricFamily(WORKER_EXITS_METRIC, "Its workers' exits.", labels=["how"])
            for how, count in worker_exits.items():
                exits.add_metric([how.value], count)
            yield exits

    def _sample(self) -> None:
        window, self._sampled_at_s = Sample(), self._clock.elapsed_s()
        self._watcher.sample(window, self._sampled_at_s)
        values: dict[str, float] = defaultdict(float)
        for (owner, resource), gauge in window.gauges.items():
            metric = kind_of(owner, resource).metric
            if metric and owner in (DEFAULT_NAME, HOST):
                values[metric] += gauge.mean  # The host's GPUs share a metric, and are added up.
        self._count_exits_and_starts(window)
        if DEFAULT_NAME in self._watcher.watched:
            values[TARGET_UP] = 0 if self._missing else 1
        running = window.identities.get(DEFAULT_NAME)
        if self._identity is None and isinstance(running, LocalIdentity):
            # Unlike the count of restarts, this is the same to another `loadeval watch`.
            self._identity = max(running.starts.values(), default=None)
        if self._identity is not None:
            values[IDENTITY] = self._identity
        self._values = values

    def _count_exits_and_starts(self, window: Window) -> None:
        for event in window.marks:
            if event.kind == LifeEvent.START:
                self._restarts, self._identity = self._restarts + 1, None
                self._missing = max(0, self._missing - 1)
            else:
                self._missing += 1
        for how in WorkerExit:
            self._worker_exits[how] += window.total(WORKER_EXITS, DEFAULT_NAME, how)


@contextmanager
def serving(watcher: Watcher, host: str, port: int, clock: Clock | None = None) -> Iterator[int]:
    """Serves from a thread until the block ends. Gives the port, which 0 leaves to the system."""
    registry = CollectorRegistry()
    registry.register(WatchCollector(watcher, clock or Clock()))
    try:
        server, thread = start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error.strerror}; "
            "change --metrics-port or --metrics-host"
        ) from None
    try:
        yield int(server.server_port)
    finally:
        server.shutdown()
        server.server_close()
        thread.join()
