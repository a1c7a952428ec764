"""Tells the workers behind one metrics page apart, and a change of worker from a restart.

Each scrape of a server that has several processes is answered by any one of them, with its own
`process_*` series. A process is known by its start time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

from loadeval.core.identity import ReportedIdentity
from loadeval.core.lives import replica_owner
from loadeval.monitor.pages.gauge_reader import GaugeReader
from loadeval.monitor.pages.page import Page

START_TIME = "process_start_time_seconds"
# A start time is worked out from the boot time, which is in whole seconds and follows corrections
# of the clock. So it may move by this much in one process.
START_TOLERANCE_S = 1.0
_TICK_S = 0.01  # The kernel dates a process to this.
# A worker that answers one scrape in five is missed this often in a row once in 800 times.
PAGES_TO_RETURN = 30
MAX_WORKERS = 32  # Beyond this, the one that has been silent for longest is taken to have gone.
_REMEMBERED_STARTS = 64
_TOGETHER_S = 2 * START_TOLERANCE_S
_START_UP_S = 60.0  # A server starts all of its workers within this time.


@dataclass
class _Worker:
    number: int
    start_s: float | None
    reader: GaugeReader
    seen_s: float
    seen_on_page: int


@dataclass
class WorkerReport:
    """What one page showed. The first worker has the number 0, as has a process that is alone."""

    worker: int = 0
    gauges: dict[str, float] = field(default_factory=dict)
    died_after_s: float | None = None  # After a restart, when the old server was last seen.
    gone: list[tuple[int, float]] = field(default_factory=list)  # Workers, and when last seen.


class PageWorkers:
    """Times are in seconds since the epoch."""

    def __init__(self, named: Mapping[str, str]) -> None:
        self._named = named
        self._workers: list[_Worker] = []
        self._pages = 0
        self._has_failed = self._has_had_several = self._has_lost_one = False
        # These are the start times on the pages in a row that came from processes newer than all
        # the known ones. They are either more workers or a new server.
        self._newcomers: list[float] = []
        self._recent_starts: list[float] = []

    def note_failure(self) -> None:
        """A scrape got no answer."""
        self._has_failed = True

    def read(self, page: Page, at_s: float, forced_s: float | None) -> WorkerReport:
        self._pages += 1
        start_s, report = page.value(START_TIME), WorkerReport()
        if start_s is not None and not self._known(start_s) and self._may_be_a_new_server(start_s):
            self._newcomers.append(start_s)
            if not self._is_a_new_server(start_s):
                return report  # It is not yet known whose figures these are.
            report.died_after_s = max(each.seen_s for each in self._workers)
            report.gone = self.all_but_first()
            self._workers, self._recent_starts = [], []
        else:
            for newcomer_s in self._newcomers:  # They ran beside this one, so they are workers.
                if self._known(newcomer_s) is None:
                    self._add(newcomer_s, at_s)
        self._newcomers, self._has_failed = [], False
        worker = self._known(start_s) or self._add(start_s, at_s)
        worker.seen_s, worker.seen_on_page = at_s, self._pages
        if start_s is not None:
            worker.start_s = start_s
            self._recent_starts = [*self._recent_starts[-_REMEMBERED_STARTS:], start_s]
        report.worker, report.gauges = worker.number, worker.reader.read(page, at_s, forced_s)
        report.gone += self._drop_silent_worker()
        return report

    def all_but_first(self) -> list[tuple[int, float]]:
        """The workers whose lives end along with the server's, and when each was last seen."""
        return [(each.number, each.seen_s) for each in self._workers if each.number]

    def identity(self, prefix: str = "") -> ReportedIdentity:
        """A resumed run compares this with its first page, which may come from any worker."""
        starts = [worker.start_s for worker in self._workers if worker.start_s is not None]
        alone, together = f"{prefix}process_start", f"{prefix}server_start"
        values = {}
        if starts and not self._has_had_several:
            values[alone] = starts[0]
        # The start of a worker that was recycled says nothing of the server's.
        if starts and max(starts) - min(starts) <= _START_UP_S and not self._has_lost_one:
            values[together] = min(starts)
        tolerances = {alone: START_TOLERANCE_S + _TICK_S / 2, together: _START_UP_S}
        return ReportedIdentity(values, tolerances)

    def _add(self, start_s: float | None, at_s: float) -> _Worker:
        taken = {each.number for each in self._workers}
        number = next(number for number in count() if number not in taken)
        self._has_had_several |= bool(taken)
        self._workers.append(_Worker(number, start_s, GaugeReader(self._named), at_s, self._pages))
        return self._workers[-1]

    def _known(self, start_s: float | None) -> _Worker | None:
        if not self._workers:
            return None
        if start_s is None or self._workers[0].start_s is None:
            return self._workers[0]
        nearest = min(self._workers, key=lambda worker: abs(start_s - (worker.start_s or 0)))
        distance_s = abs(start_s - (nearest.start_s or 0))
        if distance_s > START_TOLERANCE_S + _TICK_S / 2:
            return None
        # Workers are forked within moments of each other. A start time that comes back after
        # another is a worker's, unless the two are a whole second apart, as rounding leaves them.
        is_rounding = abs(distance_s - round(distance_s)) < _TICK_S / 2
        has_come_back = start_s in self._recent_starts
        return None if has_come_back and not is_rounding else nearest

    def _may_be_a_new_server(self, start_s: float) -> bool:
        starts = [worker.start_s for worker in self._workers if worker.start_s is not None]
        if not starts or start_s <= max(starts) + START_TOLERANCE_S:
            return False
        if self._has_had_several and not self._has_failed:
            # A new server starts its workers together, while recycled ones start one at a time.
            return all(abs(start_s - other) <= _TOGETHER_S for other in self._newcomers)
        # Newcomers that take turns are workers. Where only one process was known, it is one too.
        take_turns = any(start_s < other - START_TOLERANCE_S for other in self._newcomers)
        return self._has_had_several or not take_turns

    def _is_a_new_server(self, start_s: float) -> bool:
        last_seen_s = max(worker.seen_s for worker in self._workers)
        # A process that ran while a known one still answered did not take its place. That rests
        # on two hosts' clocks, so if no known one ever answers again it did so after all.
        started_since = start_s > last_seen_s - START_TOLERANCE_S
        # One of several workers may have been recycled, but then the page went on answering.
        if started_since and (self._has_failed or not self._has_had_several):
            return True
        return len(self._newcomers) >= PAGES_TO_RETURN

    def _drop_silent_worker(self) -> list[tuple[int, float]]:
        silent = min(self._workers, key=lambda worker: worker.seen_on_page)
        is_overdue = self._pages - silent.seen_on_page > PAGES_TO_RETURN * len(self._workers)
        if not is_overdue and len(self._workers) <= MAX_WORKERS:
            return []
        self._workers.remove(silent)
        self._has_lost_one = True
        return [(silent.number, silent.seen_s)]


def worker_owner(owner: str, worker: int) -> str:
    """The first keeps the owner's name, since it is not known at first that there are others."""
    return replica_owner(owner, f"worker-{worker + 1}") if worker else owner
