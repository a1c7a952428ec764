"""How far a run has got, and what has happened in it."""

from enum import StrEnum

from msgspec import Struct

from loadeval.messages.phrase import Text


class Period(Struct):
    start_s: float
    end_s: float


class Gap(Period):
    """A stretch in which the tester sent no load."""

    cause: Text


class Event(Struct):
    kind: str  # crash, hang, errors, wrong_answers or slowdown
    start_s: float
    end_s: float
    evidence: Text
    excused: str = ""  # "maintenance" or "allowance" when the scenario lets it pass


class WorstPeriod(Struct):
    """The worst period so far for a gate that is held over every period."""

    value: float
    start_s: float
    end_s: float


class Ended(StrEnum):
    """How a run ended."""

    NOT_YET = ""  # It is live, or it was killed.
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    GATE = "gate"  # A gate or an invariant that stops the run has failed.
    CAP = "cap"
    ERROR = "error"  # The tester could not carry on, which says nothing about the target.


class Progress(Struct):
    """How far the run has got. Saved with each window, so the two always agree."""

    ended: Ended = Ended.NOT_YET
    note: Text = ""  # This says why it ended.
    gaps: list[Gap] = []
    next_number: int = 0  # No conversation has had this number or a later one.
    workers: int = 1
    worst: dict[str, WorstPeriod] = {}  # These are by the gate's text.

    @property
    def gaps_s(self) -> float:
        return sum(gap.end_s - gap.start_s for gap in self.gaps)
