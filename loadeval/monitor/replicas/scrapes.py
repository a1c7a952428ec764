"""Sorts the samples of many replicas back into the scrapes that they came from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from loadeval.monitor.pages.gauge_reader import shows_anything
from loadeval.monitor.pages.page import Page, Series, name_in
from loadeval.monitor.replicas.containers import (
    KUBERNETES_SERIES,
    POD_DELETION,
    RESTART_COUNT,
    WORKING_SET,
    is_pod_itself,
    pod_of,
)
from loadeval.scenario.watch import Watch

UP = "up"  # Prometheus adds this to each scrape. It is 0 if the scrape failed.
Labels = frozenset[tuple[str, str]]
# Each of these has the labels of its target or container and no more. The other series of the
# scrape have those labels too, and may add their own, such as a memory pool's name.
_PLAIN_SERIES = (UP, WORKING_SET, RESTART_COUNT)
_TARGET_LABELS = ("job", "instance")


class Family(IntEnum):
    """Where a series comes from. Of two that give one resource, the earlier is believed.

    A container's figures cover all of its processes, and a client library's only one.
    """

    CONTAINER = 0
    KUBERNETES = 1
    PROCESS = 2
    DELETION = 3


class Scrape(NamedTuple):
    at_s: float
    family: Family
    replica: str
    origin: Labels  # This tells apart the copies of a pair of servers, or of two jobs.
    page: Page

    @property
    def has_figures(self) -> bool:
        """Whether it measures a container, or a process that is no exporter."""
        if self.family is Family.PROCESS:
            return not self.page.exporter_sign and shows_anything(self.page, {})
        return self.family is Family.CONTAINER


def scrapes_in(samples: Iterable[Series], watch: Watch) -> list[Scrape]:
    """They are in order of time. Every sample must have one."""
    by_series: dict[tuple[str, Labels], list[Series]] = defaultdict(list)
    for sample in samples:
        by_series[sample.name, frozenset(sample.labels.items())].append(sample)
    exporters = {
        _target_of(dict(labels))
        for name, labels in by_series
        if _family_of(name) is not Family.PROCESS
    }
    plain: dict[tuple[Family, str], list[Labels]] = defaultdict(list)
    for name, labels in by_series:
        if name in _PLAIN_SERIES:
            plain[_family_of(name), _replica_of(name, dict(labels), watch)].append(labels)

    pages: dict[tuple[float, Family, str, Labels], list[Series]] = defaultdict(list)
    for (name, labels), its_samples in by_series.items():
        family, by_name = _family_of(name), dict(labels)
        replica = _replica_of(name, by_name, watch)
        is_exporters_own = not pod_of(by_name) and _target_of(by_name) in exporters
        if not replica or (
            family is Family.PROCESS and is_exporters_own and name not in _named(watch)
        ):
            continue
        fitting = [origin for origin in plain[family, replica] if origin <= labels]
        origin = max(fitting, key=len, default=None) or _identifying(family, labels)
        for sample in its_samples:
            pages[sample.at_s or 0, family, replica, origin].append(sample)
    scrapes = [Scrape(*key, Page(series=series)) for key, series in pages.items()]
    return sorted(scrapes, key=lambda scrape: (scrape.at_s, scrape.family))


def is_by_path(watch: Watch) -> bool:
    """cAdvisor shows every cgroup, and each holds those below it.

    So one that is no container, such as a systemd unit's, is read only if its path is selected.
    """
    return any(each.label == "id" and each.operator in ("=", "=~") for each in watch.matchers)


def _named(watch: Watch) -> list[str]:
    return [name_in(selector) for selector in watch.gauges.values()]


def _family_of(name: str) -> Family:
    if name.startswith("container_"):
        return Family.CONTAINER
    if name == POD_DELETION:
        return Family.DELETION
    return Family.KUBERNETES if name in KUBERNETES_SERIES else Family.PROCESS


def _replica_of(name: str, labels: Mapping[str, str], watch: Watch) -> str:
    """It is empty for a series that is about no one replica."""
    pod, instance = pod_of(labels), labels.get("instance", "")
    if _family_of(name) is not Family.CONTAINER:
        return pod or instance
    if pod:
        return "" if is_pod_itself(labels) else pod
    cgroup = labels.get("id", "").removeprefix("/") if is_by_path(watch) else ""
    container = labels.get("name") or cgroup
    return f"{container}@{instance}" if container and instance else container


def _target_of(labels: Mapping[str, str]) -> tuple[str | None, ...]:
    return tuple(map(labels.get, _TARGET_LABELS))


def _identifying(family: Family, labels: Labels) -> Labels:
    """The origin of a series that has no plain series beside it."""
    dimensions = ("cpu", "interface", "ulimit", "reason")
    if family is Family.PROCESS:
        kept = (*_TARGET_LABELS, "namespace", "pod", "container", "cluster")
        return frozenset(pair for pair in labels if pair[0] in kept)
    return frozenset(pair for pair in labels if pair[0] not in dimensions)
