"""Findings about the replies on which one of the user's patterns ran out of time.

Such a reply was not judged. That is only a note where no reading of it could change the verdict.
"""

from collections.abc import Iterator, Mapping, Sequence

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import GateResult
from loadeval.analysis.paths import Path, meanings_at
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.conversation import DIALOGUES
from loadeval.core.figures import Meaning
from loadeval.core.patterns import TIME_LIMIT_S
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase
from loadeval.scenario.gate import Gate
from loadeval.workloads.suite.figures import SuiteScores

# A reply that stops a pattern is likely to be a bad one, so the rest can speak for only a few.
_MAX_LOST_SHARE = 0.01
# Further digits are only rounding, which must not move a figure off its limit.
_EXACT_DIGITS = 12


def timeout_findings(
    total: Window, figures: Figures, gates: Sequence[GateResult]
) -> Iterator[Finding]:
    by_place = total.by("pattern_timeouts", 1, DIALOGUES)
    ended = figures.dialogues.ended if figures.dialogues else 0
    for place, count in by_place.items():
        decides = could_decide(sum(by_place.values()), ended, (DIALOGUES,), gates)
        yield _finding(place, count, decides)
    for name, count in total.by("invariant_timeouts", 0).items():
        rule = figures.invariants[name]
        decides = rule.breaches + count > rule.allow * figures.turns.total
        yield _finding(f"invariants.{name}", count, decides)
    yield from suite_timeout_findings(figures.suites, gates)


def suite_timeout_findings(
    suites: Mapping[str, SuiteScores], gates: Sequence[GateResult]
) -> Iterator[Finding]:
    for name, suite in suites.items():
        if lost := suite.pattern_timeouts:
            decides = could_decide(lost, suite.cases, ("suites", name), gates)
            yield _finding(f"suites.{name}", lost, decides)


def could_decide(
    lost: float,
    judged: float,
    workload: Path,
    gates: Sequence[GateResult],
    most_lost: float = _MAX_LOST_SHARE,
) -> bool:
    """Whether a gate that holds might not, had all the lost conversations gone wrong."""
    for gate in gates:
        applies = gate.path[: len(workload)] == workload or gate.path[0] == "answers"
        holds = gate.part is Part.RIGHT and gate.status is Status.PASS
        if applies and holds and could_turn(gate, lost, judged):
            return True
    return lost / (lost + judged) > most_lost


def could_turn(gate: GateResult, lost: float, judged: float, values: Sequence[float] = ()) -> bool:
    """Whether the gate would go the other way with all the lost conversations wrong, or all right.

    `values` are the least and the most that its figure may be without them, if that is in doubt.
    """
    meanings, share = meanings_at(Figures, gate.path), lost / (lost + judged)
    low, high = values or [gate.value or 0] * 2
    if Meaning.COUNT in meanings:
        high += lost
    elif Meaning.SHARE in meanings:
        low, high = low - low * share, high + (1 - high) * share
    else:
        low, high = low - abs(low) * share, high + abs(high) * share
    holds = Gate(gate.gate).holds
    bounds = (round(bound, _EXACT_DIGITS) for bound in (low, high))
    return any(holds(bound) != (gate.status is Status.PASS) for bound in bounds)


def _finding(place: str, count: float, decides: bool) -> Finding:
    text = phrase("pattern.timed_out", place=place, count=count, limit=TIME_LIMIT_S)
    return finding(Part.RIGHT, Status.INCONCLUSIVE if decides else Status.NOTE, text)
