"""Which source each entry of a scenario's `watch` means."""

from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.monitor import find
from loadeval.monitor.cgroup_source import CgroupSource
from loadeval.monitor.command_source import CommandSource
from loadeval.monitor.metrics_source import MetricsSource
from loadeval.monitor.process_source import ProcessSource
from loadeval.monitor.process_table import ProcessTable
from loadeval.monitor.prometheus_source import PrometheusSource
from loadeval.monitor.sockets import Address
from loadeval.monitor.source import WatchedSource
from loadeval.monitor.survey import Server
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


def listener_at(address: str) -> Server:
    """Whatever listens at the target's URL, for a scenario that has no `watch`."""
    url = urlsplit(address)
    if not url.hostname or not find.is_loopback(url.hostname):
        raise InputError(
            "the target is not on loopback; name its process, its metrics or a command under "
            "`watch`"
        )
    port = url.port or (443 if url.scheme in ("https", "wss") else 80)
    find_roots = partial(find.listening_on, port, url.hostname)
    return Server(Address(url.hostname, port), find_roots(), find_roots)
