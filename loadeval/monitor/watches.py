"""Which source each entry of a scenario's `watch` means."""

from dataclasses import dataclass

from loadeval.core.clock import Clock
from loadeval.monitor.polling.command_source import CommandSource
from loadeval.monitor.polling.metrics_source import MetricsSource
from loadeval.monitor.polling.prometheus_source import PrometheusSource
from loadeval.monitor.processes.cgroup_source import CgroupSource
from loadeval.monitor.processes.process_source import ProcessSource
from loadeval.monitor.processes.table import ProcessTable
from loadeval.monitor.source import WatchedSource
from loadeval.scenario.watch import Watch


@dataclass(frozen=True)
class SourceContext:
    """What the sources of one sampler share."""

    folder: str  # The scenario's, from which its relative paths start.
    clock: Clock
    processes: ProcessTable


def open_watch(watch: Watch, context: SourceContext) -> WatchedSource:
    """Raises InputError for what cannot be watched, or must not be judged as the target."""
    if watch.pid:
        return ProcessSource.by_pid(watch.name, context.processes, watch.pid)
    if watch.port:
        return ProcessSource.by_port(watch.name, context.processes, watch.port)
    if watch.match:
        return ProcessSource.by_match(watch.name, context.processes, watch.match)
    if watch.cgroup:
        return CgroupSource(watch.name, watch.cgroup, context.processes)
    if watch.prometheus:
        return PrometheusSource(watch, context.clock, context.folder)
    if watch.url:
        return MetricsSource(watch, context.clock, context.folder)
    return CommandSource(watch, context.clock, context.folder)
