"""The replicas that a `select` finds, as they come and go."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import inf

from loadeval.core.errors import InputError
from loadeval.core.lives import replica_owner
from loadeval.messages.phrase import Phrase
from loadeval.monitor.pages.gauge_reader import shows_heap
from loadeval.monitor.pages.page import Series
from loadeval.monitor.pages.poll_result import Measurement, PollResult
from loadeval.monitor.replicas.containers import (
    WORKING_SET,
    container_of,
    has_measurements,
    image_of,
    namespace_of,
    pod_of,
)
from loadeval.monitor.replicas.replica import INTERVALS_TO_GO, Replica
from loadeval.monitor.replicas.scrapes import Family, Labels, Scrape, is_by_path, scrapes_in
from loadeval.scenario.matchers import Matcher
from loadeval.scenario.watch import Watch

# Each replica adds about ten gauges to every window of the record, and each gauge is judged.
MAX_REPLICAS = 100
MAX_REPLICAS_IN_RUN = 1000  # This counts those that have come and gone.
# A reading is filed under the time that it arrives, so one that is late by more than this, and by
# more than a replica may be silent, is left out.
MAX_LATE_S = 60.0
_READ_TIMES_KEPT_S = 3600.0  # No answer goes back further than this before another one's start.
_NAMES_SHOWN = 5
# The replicas of one watch are copies of one program, so they agree on each of these.
_SHARED: dict[str, Callable[[Mapping[str, str]], str]] = {
    "container": container_of,
    "image": lambda labels: "" if pod_of(labels) else image_of(labels),
}
# Two replicas of one name differ in these.
_PLACES: dict[str, Callable[[Mapping[str, str]], str]] = {
    "namespace": namespace_of,
    "cluster": lambda labels: labels.get("cluster", ""),
}


class ReplicaSet:
    """Its first `read` raises InputError if it is not clear what to watch."""

    def __init__(self, watch: Watch, source: Phrase) -> None:
        self._watch, self._source = watch, source
        self._replicas: dict[str, Replica] = {}
        self._watched_from_s: float | None = None
        self._shared: dict[str, str] = {}
        self._needs_cgroup = False
        self._read_until_s: dict[tuple[Family, str, Labels, bool], float] = {}

    def read(
        self, samples: list[Series], now_s: float, interval_s: float, forced_s: float | None
    ) -> PollResult:
        """`samples` may repeat those of the last call. `interval_s` is the time between scrapes."""
        scrapes = scrapes_in(samples, self._watch)
        newest_s = max(
            (each.at_s for each in scrapes if each.family is not Family.DELETION), default=-inf
        )
        silent_s = INTERVALS_TO_GO * interval_s
        is_first = self._watched_from_s is None
        if self._watched_from_s is None:
            self._watched_from_s = now_s
            self._begin([each for each in scrapes if each.at_s >= now_s - silent_s])
        found = PollResult(now_s)
        for scrape in self._unread([each for each in scrapes if self._is_wanted(each)]):
            if scrape.replica not in self._replicas:
                if scrape.family is Family.DELETION:
                    continue
                owner = replica_owner(self._watch.name, scrape.replica)
                self._replicas[scrape.replica] = Replica(owner, self._watch, self._watched_from_s)
            self._replicas[scrape.replica].read(scrape, interval_s, forced_s, found)
        for replica in self._replicas.values():
            replica.retire_if_gone(newest_s, interval_s, found)
            replica.identify(found)

        late_s = silent_s if is_first else max(MAX_LATE_S, silent_s)
        found.readings = [each for each in found.readings if now_s - each.at_s <= late_s]
        found.events = [each for each in found.events if each.at_s > self._watched_from_s]
        found.exits = [each for each in found.exits if each.at_s > self._watched_from_s]
        if is_first:
            found.readings = _latest(found.readings)
            self._check_first(found, samples)
        return found

    def _unread(self, scrapes: list[Scrape]) -> list[Scrape]:
        names = {each.replica for each in scrapes if each.family is not Family.DELETION}
        if len(names | self._replicas.keys()) > MAX_REPLICAS_IN_RUN:
            # To watch only some would let a run pass on a part of the evidence.
            raise InputError(f"select has matched over {MAX_REPLICAS_IN_RUN} replicas; narrow it")
        unread = []
        for scrape in scrapes:
            # cAdvisor's measurements are older than the settings that come with them, so each
            # is read up to a time of its own.
            key = scrape.family, scrape.replica, scrape.origin, has_measurements(scrape.page)
            if scrape.at_s > self._read_until_s.get(key, -inf):
                self._read_until_s[key] = scrape.at_s
                unread.append(scrape)
        oldest_s = scrapes[0].at_s - _READ_TIMES_KEPT_S if scrapes else -inf
        self._read_until_s = {key: at for key, at in self._read_until_s.items() if at > oldest_s}
        return unread

    def _is_wanted(self, scrape: Scrape) -> bool:
        labels = dict(scrape.origin)
        if self._needs_cgroup and scrape.family is Family.CONTAINER and "id" not in labels:
            return False
        # This leaves out a container that joins a pod later, such as one for debugging.
        return all(_SHARED[label](labels) in ("", value) for label, value in self._shared.items())

    def _begin(self, recent: list[Scrape]) -> None:
        """Settles which of the series are the bot's."""
        with_figures = [each for each in recent if each.has_figures]
        origins = [(each.replica, dict(each.origin)) for each in with_figures]
        # The kubelet shows a few of cAdvisor's series again on another page, with other dates.
        self._needs_cgroup = any("id" in labels for _, labels in origins)
        for label, value_of in _SHARED.items():
            values = {value_of(labels) for _, labels in origins} - {""}
            if label == "image" and len(values) > 1:
                self._refuse_several(
                    "container", "name", {each.get("name", "") for _, each in origins}
                )
            self._refuse_several(label, label, values)
            if values:
                self._shared[label] = values.pop()
        for label, value_of in _PLACES.items():
            by_replica: dict[str, set[str]] = defaultdict(set)
            for replica, labels in origins:
                by_replica[replica].add(value_of(labels))
            for values in by_replica.values():
                self._refuse_several(label, label, values - {""})
        self._refuse_several_processes(with_figures)
        if with_figures:
            self._check_named(recent)

    def _check_named(self, recent: list[Scrape]) -> None:
        gauges = self._watch.gauges
        if self._watch.collect and not any(shows_heap(each.page, gauges) for each in recent):
            raise InputError(f"collect: found no heap in {self._source}")
        for resource, selector in self._watch.gauges.items():
            named = {resource: selector}
            if all(each.page.read_named(named).is_empty for each in recent):
                raise InputError(f"gauges.{resource}: {selector} is not in {self._source}")

    def _refuse_several_processes(self, scrapes: list[Scrape]) -> None:
        """A pod may have a proxy beside the bot, whose series look just like the bot's."""
        ports: dict[tuple[str, str], set[str]] = defaultdict(set)
        for scrape in scrapes:
            host, _, port = dict(scrape.origin).get("instance", "").rpartition(":")
            if scrape.family is Family.PROCESS:
                ports[scrape.replica, host].add(port)
        for (replica, _), found in ports.items():
            if len(found) > 1:
                raise InputError(
                    f"{replica} has processes on ports {_listed(found)}; leave out those that are "
                    f'not the bot, by adding to select such as instance!~".*:{max(found)}"'
                )

    def _refuse_several(self, what: str, label: str, values: set[str]) -> None:
        if len(values) > 1:
            example = Matcher(label, "=", min(values))
            raise InputError(
                f"found more than one {what} in {self._source} ({_listed(values)}); "
                f"say which is the bot's under `select`, such as {example}"
            )

    def _check_first(self, found: PollResult, samples: list[Series]) -> None:
        if not found.readings:
            cgroups = {each.labels.get("id", "/") for each in samples if each.name == WORKING_SET}
            if (cgroups := cgroups - {"/"}) and not is_by_path(self._watch):
                raise InputError(
                    f"found cgroups in {self._source} ({_listed(cgroups)}), but no running "
                    f"container; give the bot's under `select`, such as "
                    f"{Matcher('id', '=', max(cgroups))}"
                )
            what = f"select {{{self._watch.select}}} matches" if self._watch.select else "found"
            raise InputError(
                f"{what} no running container or process in {self._source}; it needs cAdvisor's "
                "container_* series, or a client library's process_* that are not an exporter's own"
            )
        alive = sum(replica.is_alive for replica in self._replicas.values())
        if alive > MAX_REPLICAS:
            raise InputError(
                f"found {alive} replicas in {self._source}, and the limit is {MAX_REPLICAS}; "
                "narrow `select`, or split it over several watches"
            )


def _latest(readings: list[Measurement]) -> list[Measurement]:
    """One for each owner. Those before it are from before the run."""
    latest: dict[str, Measurement] = {}
    for reading in readings:
        before = latest[reading.owner].gauges if reading.owner in latest else {}
        latest[reading.owner] = reading._replace(gauges=before | reading.gauges)
    return list(latest.values())


def _listed(values: set[str]) -> str:
    shown = sorted(values)[:_NAMES_SHOWN]
    return ", ".join(shown) + (", ..." if len(values) > len(shown) else "")
