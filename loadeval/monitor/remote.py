"""Which source a watch means, of those that read another program's figures."""

from loadeval.core.clock import Clock
from loadeval.monitor.command_source import CommandSource
from loadeval.monitor.metrics_source import MetricsSource
from loadeval.monitor.prometheus_source import PrometheusSource
from loadeval.monitor.source import WatchedSource
from loadeval.scenario.watch import Watch


def open_remote(watch: Watch, clock: Clock, folder: str) -> WatchedSource:
    if watch.prometheus:
        return PrometheusSource(watch, clock, folder)
    if watch.url:
        return MetricsSource(watch, clock, folder)
    return CommandSource(watch, clock, folder)
