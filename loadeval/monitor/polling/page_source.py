"""What a metrics page and a command have in common: both give a page of numbers when asked."""

from abc import abstractmethod

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.identity import ReportedIdentity
from loadeval.core.lives import LifeEvent
from loadeval.messages.phrase import Phrase, phrase
from loadeval.monitor.pages.findings import Findings, LifeChange, Measurement
from loadeval.monitor.pages.gauge_reader import shows_anything, shows_heap
from loadeval.monitor.pages.page import Page, name_in
from loadeval.monitor.pages.watch_command import IDENTITY, TARGET_UP, WatchCommandPages
from loadeval.monitor.pages.workers import PageWorkers, worker_owner
from loadeval.monitor.polling.polled_source import PolledSource, within_limit
from loadeval.monitor.replicas.containers import CONTAINER_SERIES, has_containers
from loadeval.monitor.replicas.replica_set import ReplicaSet
from loadeval.scenario.watch import Watch

# An exit is dated this long after the process was last seen, and not when it was found out, so
# that it joins the outage that its users saw.
EXIT_AFTER_LAST_SEEN_S = 1.0
# Beside its start time, these series change when the process is replaced. Each may move this far
# otherwise: the boot time follows corrections of the clock.
_IDENTITY_TOLERANCES = {"node_boot_time_seconds": 30.0, "pid": 0, "Pid": 0, IDENTITY: 0}
# The kubelet's cAdvisor measures a container about this often, however often it is asked.
_CADVISOR_INTERVAL_S = 15.0


class PageSource(PolledSource):
    def __init__(self, watch: Watch, description: Phrase, clock: Clock, folder: str) -> None:
        # With this, times are since the epoch as start times are, but do not step with the clock.
        self._epoch_s = clock.wall_s() - clock.elapsed_s()
        self._process = _ProcessPages(watch)
        # This reads the page instead, if it is cAdvisor's.
        self._containers: ReplicaSet | None = None
        super().__init__(watch, description, clock, folder)

    @abstractmethod
    def fetch(self) -> bytes:
        """The page, or enough of it to pass MAX_BYTES, within TIMEOUT_S.

        Raises InputError, with a cause that quotes no URL, argument or output.
        """

    def look_first(self) -> Findings:
        watch = self._watch
        try:
            page = self._fetch_page()
        except InputError as error:
            raise InputError(f"cannot read {self.description}: {error}") from None
        # With `gauges` and no `select`, the user has said which of cAdvisor's series to read.
        if has_containers(page) and (watch.select or not watch.gauges):
            self._containers = ReplicaSet(watch, self.description)
        else:
            self._check(page)
        return self._read(page)

    def look(self) -> Findings:
        try:
            page = self._fetch_page()
            # It may be a proxy's error page, which says nothing of the process.
            if not (has_containers(page) or shows_anything(page, self._watch.gauges)):
                raise InputError("the page held no known series")
        except InputError:
            self._process.note_failure()
            raise
        return self._read(page)

    def _check(self, page: Page) -> None:
        watch = self._watch
        if watch.select:
            raise InputError(
                f"select picks among cAdvisor's containers, and {self.description} shows none"
            )
        for resource, selector in watch.gauges.items():
            if page.read_named({resource: selector}).is_empty:
                raise InputError(f"gauges.{resource}: {selector} is not in {self.description}")
        if not shows_anything(page, watch.gauges):
            why = ""
            if sign := page.exporter_sign:
                why = f"; {sign} shows that it is an exporter, whose own process is not the bot"
            raise InputError(
                f"found no known series in {self.description}{why}; name yours under `gauges`"
            )
        if watch.collect and not shows_heap(page, watch.gauges):
            raise InputError(
                f"collect: found no heap in {self.description}; name it under `gauges` as `heap`"
            )

    def _fetch_page(self) -> Page:
        return Page(within_limit(self.fetch()).decode("utf-8-sig", "replace"))

    def _read(self, page: Page) -> Findings:
        now_s = self._epoch_s + self._clock.elapsed_s()
        if self._containers is None:
            return self._process.read(page, now_s, self.forced_s(now_s))
        names = {*CONTAINER_SERIES, *map(name_in, self._watch.gauges.values())}
        series = [each for name in names for each in page.series(name)]
        # cAdvisor dates its figures by its own clock. Its newest date is the time of the page.
        now_s = max((each.at_s for each in series if each.at_s), default=now_s)
        matchers = self._watch.matchers
        selected = [
            each._replace(at_s=each.at_s or now_s)
            for each in series
            if all(matcher.accepts(each.labels.get(matcher.label, "")) for matcher in matchers)
        ]
        interval_s = max(self._watch.every, _CADVISOR_INTERVAL_S)
        return self._containers.read(selected, now_s, interval_s, self.forced_s(now_s))


class _ProcessPages:
    """Follows the process, or the workers of the server, that a page is about."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._workers = PageWorkers(watch.gauges)
        self._watch_command = WatchCommandPages()
        self._identity = ReportedIdentity({})
        self._seen_s: float | None = None
        self._is_up = True

    def note_failure(self) -> None:
        self._workers.note_failure()

    def read(self, page: Page, now_s: float, forced_s: float | None) -> Findings:
        name, found = self._watch.name, Findings(now_s)
        if replaced := any([self._has_new_identity(page), self._watch_command.has_restarted(page)]):
            self._workers = PageWorkers(self._watch.gauges)
        report = self._workers.read(page, now_s, forced_s)
        found.readings.append(Measurement(worker_owner(name, report.worker), report.gauges, now_s))
        found.add_gone_workers(name, report.gone)
        found.add_exits(name, self._watch_command.new_exits(page), now_s)

        replaced = replaced or report.died_after_s is not None
        is_up = page.value(TARGET_UP) != 0
        if self._seen_s is not None:
            if self._is_up and (replaced or not is_up):
                detail = phrase("process.restarted") if replaced else phrase("process.exited")
                died_s = (report.died_after_s or self._seen_s) + EXIT_AFTER_LAST_SEEN_S
                found.events.append(LifeChange(name, LifeEvent.EXIT, detail, died_s))
            if is_up and (replaced or not self._is_up):
                found.events.append(LifeChange(name, LifeEvent.START, phrase("process.new"), now_s))
            self._is_up = is_up
        self._seen_s = now_s
        if is_up:
            server = self._workers.identity()
            found.identities[name] = ReportedIdentity(
                server.values | self._identity.values, server.tolerances | _IDENTITY_TOLERANCES
            )
        return found

    def _has_new_identity(self, page: Page) -> bool:
        values = {name: page.value(name) for name in _IDENTITY_TOLERANCES}
        now = {name: value for name, value in values.items() if value is not None}
        before = self._identity
        self._identity = ReportedIdentity(before.values | now, _IDENTITY_TOLERANCES)
        return self._identity.differs_from(before)
