"""Which source each entry of a scenario's `watch` means."""

from functools import partial

from loadeval.core.clock import Clock
from loadeval.messages.phrase import phrase
from loadeval.monitor.polling.page_source import CommandSource, MetricsSource
from loadeval.monitor.polling.prometheus_source import PrometheusSource
from loadeval.monitor.processes import find
from loadeval.monitor.processes.cgroup_source import CgroupSource
from loadeval.monitor.processes.process_source import ProcessSource
from loadeval.monitor.processes.table import ProcessTable
from loadeval.monitor.source import WatchedSource
from loadeval.scenario.watch import Watch


def open_watch(watch: Watch, table: ProcessTable, clock: Clock, folder: str) -> WatchedSource:
    """Raises InputError for what cannot be watched, or must not be judged as the target.

    `folder` is the scenario's, from which its relative paths start.
    """
    if watch.pid:
        roots = find.by_pid(watch.pid)
        how = phrase("watched.by_pid", processes=find.describe(roots))
        return ProcessSource(watch.name, table, roots, how, find.Successor(roots[0]))
    if watch.port:
        roots = find.by_port(watch.port)
        how = phrase("watched.by_port", processes=find.describe(roots), port=watch.port)
        return ProcessSource(watch.name, table, roots, how, partial(find.by_port, watch.port))
    if watch.match:
        roots = find.by_match(watch.match)
        how = phrase("watched.by_match", processes=find.describe(roots))
        return ProcessSource(watch.name, table, roots, how, partial(find.by_match, watch.match))
    if watch.cgroup:
        return CgroupSource(watch.name, watch.cgroup, table)
    if watch.prometheus:
        return PrometheusSource(watch, clock, folder)
    if watch.url:
        return MetricsSource(watch, clock, folder)
    return CommandSource(watch, clock, folder)
