"""The search for the most load at which every gate holds. It sends no load itself."""

from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from loadeval.analysis.summary import Summary
from loadeval.analysis.tester import TesterLimit
from loadeval.analysis.verdict import Part, Status
from loadeval.messages.phrase import Phrase, Text, phrase

# The search ends once the load that failed is within this share of the load that passed.
PRECISION = 0.05
_TESTER_CODES = {"limit_cpu", "limit_users", "limit_files", "gate_tester", "load_short"}
_TOO_SHORT_CODES = {"gate_cut_off", "none_ended", "no_turns"}


class StepStatus(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    TESTER = "tester"  # The tester was the limit.
    SHORT = "short"  # The step gave too little data.
    UNSURE = "unsure"


class Step(Struct):
    """One try at one load."""

    users: int
    status: StepStatus
    reasons: list[Text]
    folder: str | None = None
    loaded_s: float = 0.0
    turns_per_s: float | None = None  # Only the turns that were answered count.
    p50_ms: float | None = None
    p99_ms: float | None = None
    error_rate: float | None = None
    right: dict[str, float | None] = {}
    parts: dict[Part, Status] = {}  # A step that could not start has none.
    rate: float | None = None  # In a search for a rate, `users` is only the cap.
    users_needed: float | None = None  # This is set if that cap was too low.
    planned_s: float = 0.0  # A gate that says `or stop` leaves `loaded_s` short of this.

    @property
    def load(self) -> float:
        return self.rate or self.users


def step_of(summary: Summary, folder: str) -> Step:
    turns, tester = summary.turns, summary.generator
    return Step(
        users=summary.run.users,
        status=_status(summary),
        reasons=[*summary.reasons],
        folder=folder,
        loaded_s=summary.coverage.loaded_s,
        planned_s=summary.coverage.planned_s,
        turns_per_s=turns.per_s and turns.per_s * turns.ok / turns.total,
        p50_ms=summary.latency.p50_ms,
        p99_ms=summary.latency.p99_ms,
        error_rate=turns.error_rate,
        right=summary.right_shares(),
        parts=summary.parts,
        rate=summary.run.rate,
        users_needed=tester.users_needed if tester.limit is TesterLimit.USERS else None,
    )


def _status(summary: Summary) -> StepStatus:
    if summary.verdict is not Status.INCONCLUSIVE:
        return StepStatus(summary.verdict)
    codes = {found.code for found in summary.findings}
    if codes & _TESTER_CODES:
        return StepStatus.TESTER
    return StepStatus.SHORT if codes & _TOO_SHORT_CODES else StepStatus.UNSURE


@dataclass
class Search:
    """Doubles until a load does not pass, then halves the gap. A load is users, or else a rate."""

    first: float
    most: float
    is_rate: bool = False
    steps: list[Step] = field(default_factory=list)

    def bounds(self) -> tuple[float, Step | None]:
        """The most load that passed, and the last try of the least load that did not."""
        loads = sorted({step.load for step in self.steps})
        failed = next((load for load in loads if self._votes(load) <= 0), None)
        held = max((load for load in loads if failed is None or load < failed), default=0)
        above = [
            step for step in self.steps if step.load == failed and step.status != StepStatus.PASS
        ]
        return held, above[-1] if above else None

    def next_load(self) -> float | None:
        held, above = self.bounds()
        if not above:
            return None if held >= self.most else min(2 * held or self.first, self.most)
        if not held and above.status in (StepStatus.SHORT, StepStatus.UNSURE):
            return None  # Less load would give less data still.
        if self.is_rate:
            if above.load - held > PRECISION * (held or self.first):
                return float(f"{(held + above.load) / 2:.3g}")
        elif above.load - held > max(1, PRECISION * held):
            return (held + above.load) // 2
        # One bad moment must not set the limit: the load above is tried again, best of three.
        tries = [step for step in self.steps if step.load == above.load and step.folder]
        failed_once = len(tries) == 1 and above.status == StepStatus.FAIL
        is_tied = len(tries) == 2 and not self._votes(above.load)
        return above.load if failed_once or is_tied else None

    def _votes(self, load: float) -> int:
        """How many more tries of this load passed than did not."""
        return sum(
            1 if step.status == StepStatus.PASS else -1 for step in self.steps if step.load == load
        )


def load_in_words(load: float, is_rate: bool) -> Phrase:
    count = f"{load:,.10g}"
    if is_rate:
        return phrase("capacity.arrivals", load=count)
    return phrase("capacity.users", load=count)
