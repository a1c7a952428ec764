"""Finds the ends of a replica's lives in what one kind of series says of it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from loadeval.core.lives import LifeEvent
from loadeval.messages.phrase import Phrase, phrase
from loadeval.monitor.pages.workers import START_TOLERANCE_S

# One scrape may time out, and a pod that is told to stop closes its port a scrape or two before
# it leaves Prometheus's targets. Neither is a death.
SCRAPES_DOWN_TO_DIE = 3


@dataclass(frozen=True, kw_only=True)
class Status:
    """What one scrape says. A fact that it lacks is None or empty."""

    placement: str = ""  # It stays through a restart, and differs in a replacement of that name.
    start_s: float | None = None
    restarts: float | None = None
    cpu_s: float | None = None
    keeps_start: bool = False  # A restart may leave its start time as it was, as Docker's does.
    oom_kills: float | None = None
    is_up: bool | None = None
    is_oom_killed: bool = False
    was_oom_killed: bool = False  # That is how the life before this one ended.


class End(NamedTuple):
    kind: LifeEvent
    detail: Phrase
    # This is the latest that it can have been. Maintenance covers the time until the replica is
    # back, so it covers that moment, which it might not do for the last sight of the replica.
    at_s: float


class LifeTracker:
    """Follows one replica through cAdvisor, kube-state-metrics or the replica's own page.

    `sees_replacement` says whether a replacement always shows as a new placement.
    """

    def __init__(self, watched_from_s: float, *, sees_replacement: bool) -> None:
        self._watched_from_s, self._sees_replacement = watched_from_s, sees_replacement
        self.last = Status()  # This holds the latest of each fact in the present life.
        self.seen_s = 0.0
        self._down_at_s: list[float] = []
        # These two are about the present life.
        self._has_run = False
        self._has_ended = False

    @property
    def is_failing(self) -> bool:
        return bool(self._down_at_s)

    def see(self, now: Status, at_s: float, *, is_being_deleted: bool) -> End | None:
        before, before_s = self.last, self.seen_s
        self.seen_s = at_s
        is_replaced = now.placement and before.placement and now.placement != before.placement
        if is_replaced or self._has_restarted(now):
            kind, detail = LifeEvent.EXIT, phrase("process.restarted")
            if is_replaced or (is_being_deleted and not self._sees_replacement):
                kind, detail = LifeEvent.RETIRED, phrase("scrape.replaced")
            elif now.was_oom_killed:
                detail = phrase("scrape.out_of_memory")
            began_s = max(before_s, min(now.start_s or at_s, at_s))
            end = self._end(End(kind, detail, began_s))
            # A replacement counts its restarts from zero, so any that it shows are found next time.
            self.last = replace(now, restarts=0) if is_replaced and now.restarts else now
            self._down_at_s, self._has_run, self._has_ended = [], bool(now.is_up), False
            return end

        self.last = _updated(before, now)
        if now.is_oom_killed or _has_risen(before.oom_kills, now.oom_kills):
            return self._end(End(LifeEvent.EXIT, phrase("scrape.out_of_memory"), at_s))
        if now.is_up is False:
            self._down_at_s = [*self._down_at_s[: SCRAPES_DOWN_TO_DIE - 1], at_s]
            is_down = len(self._down_at_s) == SCRAPES_DOWN_TO_DIE
            if is_down and self._has_run and not is_being_deleted:
                return self._end(End(LifeEvent.EXIT, phrase("scrape.down"), self._down_at_s[0]))
        # cAdvisor goes on showing a container that has ended, but that uses no more CPU.
        elif now.is_up or _has_risen(before.cpu_s, now.cpu_s):
            self._down_at_s, self._has_run, self._has_ended = [], True, False
        return None

    def _has_restarted(self, now: Status) -> bool:
        before = self.last
        if now.restarts is None:
            is_later = _has_risen(before.start_s, now.start_s and now.start_s - START_TOLERANCE_S)
            return is_later or (now.keeps_start and _has_risen(now.cpu_s, before.cpu_s))
        if before.restarts is None:  # It may have crashed before it was ever scraped.
            return now.restarts > 0 and (now.start_s or 0) > self._watched_from_s
        return now.restarts > before.restarts

    def _end(self, end: End) -> End | None:
        had_ended, self._has_ended = self._has_ended, True
        return None if had_ended else end


def _has_risen(before: float | None, now: float | None) -> bool:
    return before is not None and now is not None and now > before


def _updated(before: Status, now: Status) -> Status:
    """cAdvisor dates its figures and its start times apart, so a scrape may hold only either."""
    return Status(
        placement=now.placement or before.placement,
        start_s=now.start_s or before.start_s,
        restarts=before.restarts if now.restarts is None else now.restarts,
        cpu_s=before.cpu_s if now.cpu_s is None else now.cpu_s,
        oom_kills=before.oom_kills if now.oom_kills is None else now.oom_kills,
    )
