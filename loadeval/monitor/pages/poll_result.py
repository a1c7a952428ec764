"""What one poll of a metrics page, a command or a Prometheus server has learned."""

from dataclasses import dataclass, field
from typing import NamedTuple

from loadeval.core.identity import ReportedIdentity
from loadeval.core.lives import LifeEvent, WorkerExit
from loadeval.messages.phrase import Phrase, phrase
from loadeval.monitor.pages.workers import worker_owner


class Measurement(NamedTuple):
    """The gauges of one owner at one moment."""

    owner: str
    gauges: dict[str, float]
    at_s: float


class LifeChange(NamedTuple):
    """It becomes a `ProcessEvent` once its time has been turned into run time."""

    owner: str
    kind: LifeEvent
    detail: Phrase
    at_s: float


class Exits(NamedTuple):
    """Some exits of the owner's workers."""

    owner: str
    how: WorkerExit
    workers: int
    at_s: float


@dataclass
class PollResult:
    """What one poll learned. Times are in seconds since the epoch, by the clock of `now_s`."""

    now_s: float
    readings: list[Measurement] = field(default_factory=list)
    events: list[LifeChange] = field(default_factory=list)
    identities: dict[str, ReportedIdentity] = field(default_factory=dict)  # Of owners that are up.
    exits: list[Exits] = field(default_factory=list)

    def add_exits(self, owner: str, counts: dict[WorkerExit, int], at_s: float) -> None:
        self.exits += [Exits(owner, how, count, at_s) for how, count in counts.items()]

    def add_gone_workers(self, owner: str, gone: list[tuple[int, float]]) -> None:
        for worker, seen_s in gone:
            detail = phrase("scrape.worker_gone")
            self.events.append(
                LifeChange(worker_owner(owner, worker), LifeEvent.RETIRED, detail, seen_s)
            )
