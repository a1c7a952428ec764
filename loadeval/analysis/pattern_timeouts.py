"""Findings about the replies on which one of the user's patterns ran out of time.

Such a reply was not judged. That is only a note where no reading of it could change the verdict.
"""

from collections.abc import Iterator, Mapping, Sequence

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import GateResult
from loadeval.analysis.lost_conversations import could_decide
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.conversation import DIALOGUES
from loadeval.core.patterns import TIME_LIMIT_S
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase
from loadeval.workloads.suite.figures import SuiteScores

# A reply that stops a pattern is likely to be a bad one, so the rest can speak for only a few.
_MAX_LOST_SHARE = 0.01


def timeout_findings(
    total: Window, figures: Figures, gates: Sequence[GateResult]
) -> Iterator[Finding]:
    by_place = total.by("pattern_timeouts", 1, DIALOGUES)
    ended = figures.ended().get(DIALOGUES, 0)
    for place, count in by_place.items():
        decides = could_decide(sum(by_place.values()), ended, (DIALOGUES,), gates, _MAX_LOST_SHARE)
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
            decides = could_decide(lost, suite.cases, ("suites", name), gates, _MAX_LOST_SHARE)
            yield _finding(f"suites.{name}", lost, decides)


def _finding(place: str, count: float, decides: bool) -> Finding:
    text = phrase("pattern.timed_out", place=place, count=count, limit=TIME_LIMIT_S)
    return finding(Part.RIGHT, Status.INCONCLUSIVE if decides else Status.NOTE, text)
