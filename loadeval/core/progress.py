"""How far a run has got, and what has happened in it."""

from enum import StrEnum

from msgspec import Struct

from loadeval.core.identity import Identity
from loadeval.messages.phrase import Text


class Period(Struct):
    start_s: float
    end_s: float

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


class Gap(Period):
    """A stretch in which the tester sent no load."""

    cause: Text


class EventKind(StrEnum):
    CRASH = "crash"
    HANG = "hang"
    ERRORS = "errors"
    WRONG_ANSWERS = "wrong_answers"
    SLOWDOWN = "slowdown"


class Excuse(StrEnum):
    """Why an event does not fail the run."""

    NONE = ""
    MAINTENANCE = "maintenance"
    DRILL = "drill"
    ALLOWANCE = "allowance"
    WARM_UP = "warm_up"
    BUDGET = "budget"  # Together with its like, it stays within the limits.


class Event(Struct):
    kind: EventKind
    start_s: float
    end_s: float
    evidence: Text
    excused: Excuse = Excuse.NONE


class RecordedEvents(Struct):
    """Format 1 stored the events that it found. Its windows cannot show them again."""

    events: list[Event] = []  # The list is bounded, but the counts are exact.
    counts: dict[str, int] = {}
    unexcused: dict[str, int] = {}
    allowed: dict[str, int] = {}
    end_s: float = 0.0


class WorstPeriod(Struct):
    """The worst period so far for a gate that is held over every period."""

    value: float
    start_s: float
    end_s: float


class DrillRun(Struct):
    """One time that a drill's command was started. It holds nothing of the command itself."""

    name: str
    due_s: float
    at_s: float
    ended_s: float | None = None  # It stays None if the tester stopped before the command did.
    failure: Text = ""
    has_started: bool = True


class Ended(StrEnum):
    """How a run ended."""

    NOT_YET = ""  # It is live, or it was killed.
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    GATE = "gate"  # A gate or an invariant that stops the run has failed.
    CAP = "cap"
    ERROR = "error"  # The tester could not carry on, which says nothing about the target.


FINAL_ENDINGS = (Ended.FINISHED, Ended.GATE, Ended.CAP)  # A run cannot be resumed after these.


class Progress(Struct):
    """How far the run has got. Saved with each window, so the two always agree."""

    ended: Ended = Ended.NOT_YET
    note: Text = ""  # This says why it ended.
    gaps: list[Gap] = []
    next_number: int = 0  # No conversation has had this number or a later one.
    workers: int = 1
    worst: dict[str, WorstPeriod] = {}  # These are by the gate's text.
    identities: dict[str, Identity] = {}  # By owner, these say what was last seen running.
    drills: list[DrillRun] = []
    is_sealed: bool = False  # It tells a seal that was removed from one that was never made.

    @property
    def gaps_s(self) -> float:
        return sum(gap.length_s for gap in self.gaps)
