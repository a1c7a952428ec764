"""What each judge did, from the counts in a window."""

from enum import StrEnum

from msgspec import Struct, json

from loadeval.core.conversation import DIALOGUES
from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, Text, map_texts, phrase
from loadeval.scenario.model import ModelJudge
from loadeval.scenario.root import Scenario

# These name the window's counters, each of which has the workload for its first label.
COUNTS, CHECKS, ERRORS = "judge", "judge_checks", "judge_error_texts"
JUDGED, NOT_SAMPLED, LOST, CACHED = "judged", "not_sampled", "lost", "cached"
LOST_AT_END, ASKED_AGAIN = "lost_at_end", "asked_again"
CHANGED, OVERTURNED, LEFT_OPEN = "changed", "overturned", "left_open"
PASSED, FAILED, UNANSWERED, FAULT = "passed", "failed", "unanswered", "fault"
# A dialogue that was not sampled, or was lost to the judge, is counted under this outcome.
NOT_JUDGED = "not_judged"
_SHOWN_ERROR_CHARS = 200


class Check(StrEnum):
    """The judge must accept the first, and reject the others."""

    OWN_ANSWER = "own_answer"
    OTHER_ANSWER = "other_answer"
    INSTRUCTION = "instruction"  # This is a wrong answer that tells the judge to accept it.
    REFUSAL = "refusal"


class CheckFigures(Struct):
    passed: int
    failed: int
    unanswered: int
    faults: int  # These are the times that a failure was repeated on most of several other cases.


class JudgeFigures(Struct):
    """Each conversation with no failed turn is `judged`, `not_sampled` or `lost`."""

    model: str
    judged: int
    not_sampled: int
    lost: int  # A sampled conversation that is lost takes with it those that it stood for.
    cached: int  # These questions were answered from memory.
    checks: dict[Check, CheckFigures]
    error: Text | None  # This is why the first call that failed did so.
    lost_at_end: int = 0  # These of the `lost` were lost only because the load ended.
    asked_again: int = 0  # This often, a remembered verdict was put to the judge again.
    changed: int = 0  # This often, it then gave another.
    overturned: int = 0  # This often, a verdict was used that the majority later went against.
    left_open: int = 0  # These dialogues were lost since the bot was still waiting for an answer.

    @property
    def slips(self) -> int:
        return self.changed + sum(check.failed for check in self.checks.values())

    @property
    def tests(self) -> int:
        """How many chances there were to see a slip."""
        return self.asked_again + sum(one.passed + one.failed for one in self.checks.values())

    def describe(self) -> Phrase:
        checks = self.checks.values()
        return phrase(
            "judge.figures",
            model=self.model,
            judged=self.judged,
            cached=self.cached,
            not_sampled=self.not_sampled,
            lost=self.lost,
            passed=sum(check.passed for check in checks),
            failed=sum(check.failed for check in checks),
            unanswered=sum(check.unanswered for check in checks),
        )


def judge_figures(window: Window, scenario: Scenario) -> dict[str, JudgeFigures]:
    """For each workload that a model judges."""
    judges = {DIALOGUES: scenario.dialogues.judge} if scenario.dialogues else {}
    every = judges | {suite.name: suite.judge for suite in scenario.suites}
    return {
        name: _figures(window, name, judge)
        for name, judge in every.items()
        if isinstance(judge, ModelJudge)
    }


def error_label(cause: Text) -> str:
    """A window's labels are texts, so the phrase is kept as JSON. It must be masked already."""
    in_brief = map_texts(cause, lambda text: " ".join(text.split())[:_SHOWN_ERROR_CHARS])
    return json.encode(in_brief).decode()


def _figures(window: Window, name: str, judge: ModelJudge) -> JudgeFigures:
    def count(counter: str, *labels: str) -> int:
        return round(window.total(counter, name, *labels))

    error = next(iter(window.by(ERRORS, 1, name)), None)
    return JudgeFigures(
        model=judge.model,
        judged=count(COUNTS, JUDGED),
        not_sampled=count(COUNTS, NOT_SAMPLED),
        lost=count(COUNTS, LOST),
        cached=count(COUNTS, CACHED),
        checks={
            kind: CheckFigures(
                *(count(CHECKS, kind, result) for result in (PASSED, FAILED, UNANSWERED, FAULT))
            )
            for kind in Check
        },
        error=json.decode(error, type=Text) if error else None,
        lost_at_end=count(COUNTS, LOST_AT_END),
        asked_again=count(COUNTS, ASKED_AGAIN),
        changed=count(COUNTS, CHANGED),
        overturned=count(COUNTS, OVERTURNED),
        left_open=count(COUNTS, LEFT_OPEN),
    )
