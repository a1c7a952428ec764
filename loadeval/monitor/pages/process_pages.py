"""Follows the process, or the workers of the server, that a page is about."""

from loadeval.core.identity import ReportedIdentity
from loadeval.core.lives import LifeEvent
from loadeval.messages.phrase import phrase
from loadeval.monitor.pages.page import Page
from loadeval.monitor.pages.poll_result import LifeChange, Measurement, PollResult
from loadeval.monitor.pages.watch_command import IDENTITY, TARGET_UP, WatchCommandPages
from loadeval.monitor.pages.workers import PageWorkers, worker_owner
from loadeval.scenario.watch import Watch

# An exit is dated this long after the process was last seen, and not when it was found out, so
# that it joins the outage that its users saw.
EXIT_AFTER_LAST_SEEN_S = 1.0
# Beside its start time, these series change when the process is replaced. Each may move this far
# otherwise: the boot time follows corrections of the clock.
_IDENTITY_TOLERANCES = {"node_boot_time_seconds": 30.0, "pid": 0, "Pid": 0, IDENTITY: 0}


class ProcessPages:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._workers = PageWorkers(watch.gauges)
        self._watch_command = WatchCommandPages()
        self._identity = ReportedIdentity({})
        self._seen_s: float | None = None
        self._is_up = True

    def note_failure(self) -> None:
        self._workers.note_failure()

    def read(self, page: Page, now_s: float, forced_s: float | None) -> PollResult:
        name, found = self._watch.name, PollResult(now_s)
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
