"""One replica: its gauges, and its lives, from all that reports on it."""

from dataclasses import dataclass, field
from math import inf

from loadeval.core.identity import ReportedIdentity
from loadeval.core.lives import LifeEvent
from loadeval.messages.phrase import phrase
from loadeval.monitor.pages.gauge_reader import Rates
from loadeval.monitor.pages.poll_result import LifeChange, Measurement, PollResult
from loadeval.monitor.pages.watch_command import TARGET_UP, WatchCommandPages
from loadeval.monitor.pages.workers import START_TIME, START_TOLERANCE_S, PageWorkers, worker_owner
from loadeval.monitor.replicas.containers import (
    CONTAINER_START,
    container_readings,
    container_status,
    kubernetes_status,
    pod_of,
)
from loadeval.monitor.replicas.lives import End, LifeTracker, Status
from loadeval.monitor.replicas.scrapes import UP, Family, Labels, Scrape
from loadeval.scenario.watch import Watch

# Of two copies of a series, one is followed until it has missed about two scrapes.
INTERVALS_TO_CHANGE_COPY = 2.5
# A replica has gone once the others have been scraped this many times without it.
INTERVALS_TO_GO = 4
# By this long after an end, each family that will see it has. Kubernetes waits up to five minutes
# before it restarts a container.
ALL_HAVE_SEEN_S = 600.0


@dataclass
class _Feed:
    """The scrapes of one family, from one of its copies at a time."""

    origin: Labels
    tracker: LifeTracker
    ends: int  # How many of the replica's ends it has seen.
    rates: Rates = field(default_factory=Rates)


class Replica:
    def __init__(self, owner: str, watch: Watch, watched_from_s: float) -> None:
        self._owner, self._watch, self._watched_from_s = owner, watch, watched_from_s
        self._feeds: dict[Family, _Feed] = {}
        self._workers = PageWorkers(watch.gauges)
        self._watch_command = WatchCommandPages()
        self._process_restarts = 0
        self._best_family: dict[str, Family] = {}  # By resource.
        self._named_rates: dict[str, tuple[Labels, float, Rates]] = {}
        self._ends = 0
        self._ended_s = self._deleting_s = self.seen_s = -inf
        self.is_alive = False
        self._is_retired = False

    def read(
        self, scrape: Scrape, interval_s: float, forced_s: float | None, found: PollResult
    ) -> None:
        if scrape.family is Family.DELETION:
            self._deleting_s = scrape.at_s
            return
        self.seen_s = max(self.seen_s, scrape.at_s)
        self._add(self._owner, self._read_named(scrape, interval_s), scrape.at_s, found)
        feed = self._feed_for(scrape, interval_s)
        if feed is None:
            return
        labels, owner = dict(scrape.origin), self._owner
        gauges: dict[str, float] = {}
        if scrape.family is Family.PROCESS:
            status, owner, gauges = self._read_process(scrape, feed, forced_s, found)
        elif scrape.family is Family.CONTAINER:
            status = container_status(scrape.page, labels)
        else:
            status = kubernetes_status(scrape.page, labels)

        is_being_deleted = scrape.at_s - self._deleting_s < INTERVALS_TO_GO * interval_s
        if end := feed.tracker.see(status, scrape.at_s, is_being_deleted=is_being_deleted):
            feed.rates = Rates()
            self._count(end, feed, found)
        if scrape.family is Family.CONTAINER:
            gauges = feed.rates.gauges(container_readings(scrape.page), scrape.at_s)
        if owner == self._owner:
            gauges = self._best_of(gauges, scrape.family)
        self._add(owner, gauges, scrape.at_s, found)

    def retire_if_gone(self, newest_s: float, interval_s: float, found: PollResult) -> None:
        """`newest_s` is the time of the newest sample of any replica."""
        if self._is_retired or newest_s - self.seen_s <= INTERVALS_TO_GO * interval_s:
            return
        if self.is_alive:
            detail = phrase("scrape.gone")
            found.events.append(LifeChange(self._owner, LifeEvent.RETIRED, detail, self.seen_s))
        self.is_alive, self._is_retired = False, True
        # Whatever answers at its address later on is a new replica, and no restart of this one.
        self._feeds.pop(Family.PROCESS, None)
        self._forget_workers(found)

    def identify(self, found: PollResult) -> None:
        """Each fact is named after its placement, so that a replacement differs in none."""
        values: dict[str, float] = {}
        tolerances: dict[str, float] = {}
        for family, feed in self._feeds.items():
            last = feed.tracker.last
            name = f"{family.name.lower()} {last.placement} "
            if feed.ends < self._ends:
                continue  # It is about to see an end that has been reported already.
            if family is Family.PROCESS:
                server = self._workers.identity(name)
                values |= server.values
                tolerances |= server.tolerances
                if self._watch_command.identity is not None:
                    values[name + "identity"] = self._watch_command.identity
            elif last.restarts is not None:
                values[name + "restarts"] = last.restarts
            elif last.start_s is not None:
                values[name + "start"], tolerances[name + "start"] = last.start_s, START_TOLERANCE_S
        if self.is_alive:
            found.identities[self._owner] = ReportedIdentity(values, tolerances)

    def _feed_for(self, scrape: Scrape, interval_s: float) -> _Feed | None:
        """It is None for a scrape that is not followed: a second copy, or an earlier life's."""
        feed, is_process = self._feeds.get(scrape.family), scrape.family is Family.PROCESS
        is_followed = feed is not None and feed.origin == scrape.origin
        is_down = scrape.page.value(UP) == 0 or scrape.page.value(TARGET_UP) == 0
        if is_process and not (scrape.has_figures or (is_down and is_followed)):
            return None
        if feed is None:
            tracker = LifeTracker(self._watched_from_s, sees_replacement=not is_process)
            feed = self._feeds[scrape.family] = _Feed(scrape.origin, tracker, self._ends)
        tracker = feed.tracker
        if scrape.origin != feed.origin:
            # cAdvisor shows a container for a while after the next has started in its place.
            start_s = scrape.page.value(CONTAINER_START)
            later_s = start_s - tracker.last.start_s if start_s and tracker.last.start_s else 0
            is_silent = scrape.at_s - tracker.seen_s > INTERVALS_TO_CHANGE_COPY * interval_s
            is_better = (
                later_s > START_TOLERANCE_S or is_silent or (is_process and tracker.is_failing)
            )
            if later_s < -START_TOLERANCE_S or not is_better:
                return None
            feed.origin = scrape.origin
        return feed

    def _read_process(
        self, scrape: Scrape, feed: _Feed, forced_s: float | None, found: PollResult
    ) -> tuple[Status, str, dict[str, float]]:
        """The status, and the gauges with the worker that they belong to."""
        labels = dict(scrape.origin)
        # A pod keeps its address through a restart, and one that replaces it gets another.
        placement = labels.get("instance", "") if pod_of(labels) else ""
        if scrape.page.value(UP) == 0:
            self._workers.note_failure()
            # That `loadeval watch` does not answer says nothing of its target.
            return Status(is_up=None if self._watch_command.is_seen else False), self._owner, {}
        if placement != feed.tracker.last.placement:
            self._forget_workers(found)
        found.add_exits(self._owner, self._watch_command.new_exits(scrape.page), scrape.at_s)
        if self._watch_command.has_restarted(scrape.page):
            self._workers = PageWorkers(self._watch.gauges)
            self._process_restarts += 1
        report = self._workers.read(scrape.page, scrape.at_s, forced_s)
        found.add_gone_workers(self._owner, report.gone)
        self._process_restarts += report.died_after_s is not None
        status = Status(
            placement=placement,
            start_s=scrape.page.value(START_TIME),
            restarts=self._process_restarts,
            is_up=scrape.page.value(TARGET_UP) != 0 and (True if report.gauges else None),
        )
        return status, worker_owner(self._owner, report.worker), report.gauges

    def _forget_workers(self, found: PollResult) -> None:
        found.add_gone_workers(self._owner, self._workers.all_but_first())
        self._workers, self._process_restarts = PageWorkers(self._watch.gauges), 0
        self._watch_command = WatchCommandPages()

    def _read_named(self, scrape: Scrape, interval_s: float) -> dict[str, float]:
        """The user's own gauges. Each may come from a target of its own, such as a sidecar."""
        gauges: dict[str, float] = {}
        for resource, selector in self._watch.gauges.items():
            readings = scrape.page.read_named({resource: selector})
            if readings.is_empty or (resource == "heap" and self._watch.collect):
                continue
            origin, seen_s, rates = self._named_rates.get(resource, (None, -inf, Rates()))
            if (
                origin == scrape.origin
                or scrape.at_s - seen_s > INTERVALS_TO_CHANGE_COPY * interval_s
            ):
                self._named_rates[resource] = scrape.origin, scrape.at_s, rates
                gauges |= rates.gauges(readings, scrape.at_s)
        return gauges

    def _count(self, end: End, feed: _Feed, found: PollResult) -> None:
        """Up to three families see each end, minutes apart. The first to see it reports it."""
        if end.at_s - self._ended_s > ALL_HAVE_SEEN_S:
            for each in self._feeds.values():
                each.ends = self._ends
        feed.ends += 1
        if feed.ends <= self._ends:
            return
        self._ends, self._ended_s, self.is_alive = feed.ends, end.at_s, False
        if not (self._is_retired and end.kind is LifeEvent.RETIRED):
            found.events.append(LifeChange(self._owner, *end))

    def _best_of(self, gauges: dict[str, float], family: Family) -> dict[str, float]:
        best = {}
        for resource, value in gauges.items():
            is_named = resource in self._named_rates
            if not is_named and family <= self._best_family.get(resource, family):
                self._best_family[resource] = family
                best[resource] = value
        return best

    def _add(self, owner: str, gauges: dict[str, float], at_s: float, found: PollResult) -> None:
        if not gauges or at_s < self._ended_s:
            return
        if not self.is_alive:
            found.events.append(
                LifeChange(self._owner, LifeEvent.START, phrase("process.new"), at_s)
            )
        self.is_alive, self._is_retired = True, False
        found.readings.append(Measurement(owner, gauges, at_s))
