"""The sources that give a page of numbers when asked: a metrics page, and a command."""

from abc import abstractmethod

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.messages.phrase import Phrase, phrase
from loadeval.monitor.command import Command
from loadeval.monitor.pages.gauge_reader import shows_anything, shows_heap
from loadeval.monitor.pages.page import Page, name_in
from loadeval.monitor.pages.poll_result import PollResult
from loadeval.monitor.pages.process_pages import ProcessPages
from loadeval.monitor.polling.endpoint import Endpoint
from loadeval.monitor.polling.polled_source import MAX_BYTES, TIMEOUT_S, PolledSource, within_limit
from loadeval.monitor.replicas.containers import CONTAINER_SERIES, has_containers
from loadeval.monitor.replicas.replica_set import ReplicaSet
from loadeval.scenario.watch import Watch

# The kubelet's cAdvisor measures a container about this often, however often it is asked.
_CADVISOR_INTERVAL_S = 15.0


class PageSource(PolledSource):
    def __init__(self, watch: Watch, description: Phrase, clock: Clock, folder: str) -> None:
        # With this, times are since the epoch as start times are, but do not step with the clock.
        self._epoch_s = clock.wall_s() - clock.elapsed_s()
        self._process = ProcessPages(watch)
        # This reads the page instead, if it is cAdvisor's.
        self._containers: ReplicaSet | None = None
        super().__init__(watch, description, clock, folder)

    @abstractmethod
    def fetch(self) -> bytes:
        """The page, or enough of it to pass MAX_BYTES, within TIMEOUT_S.

        Raises InputError, with a cause that quotes no URL, argument or output.
        """

    def look_first(self) -> PollResult:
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

    def look(self) -> PollResult:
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

    def _read(self, page: Page) -> PollResult:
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


class MetricsSource(PageSource):
    def __init__(self, watch: Watch, clock: Clock, folder: str) -> None:
        self._endpoint = Endpoint(watch.url or "", watch.headers, "text/plain")
        description = phrase("watched.metrics", address=self._endpoint.address)
        super().__init__(watch, description, clock, folder)

    def fetch(self) -> bytes:
        return self._endpoint.get()


class CommandSource(PageSource):
    def __init__(self, watch: Watch, clock: Clock, folder: str) -> None:
        self._command = Command(watch.argv, folder)
        description = phrase("watched.command", program=self._command.program)
        super().__init__(watch, description, clock, folder)

    def fetch(self) -> bytes:
        return self._command.run(TIMEOUT_S, MAX_BYTES)

    def close(self) -> None:
        self._command.close()
        super().close()
