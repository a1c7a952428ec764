"""What the judge makes of one case."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.core.mistake import Mistake
from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, Text, phrase

# The things that a system may extract from a text. Each is a field of both a case and a reply.
EXTRACTIONS = ("entities", "keywords", "triples")
# The summary gives the share of cases that have a hit by each of these ranks.
TOP_RANKS = (1, 3, 5, 10)
# This stands in for the reply to a failed turn, so that the case counts as wrong in every figure.
NO_REPLY = Reply()

A_REJECTION = phrase("transcript.a_rejection")
AN_ANSWER = phrase("transcript.an_answer")

# A valid text is one to answer, and an invalid one is to be rejected. The other two kinds are
# those of the function `sensitive`.
Kind = Literal["valid", "invalid", "sensitive", "harmless"]
# The outcome "rejected" is for a valid text that the system refused. A case is only "finished"
# under `judge: none`, and is a "judge_error" if its pattern or the suite's own judge failed on it.
Outcome = Literal["right", "wrong", "failed", "rejected", "finished", "judge_error"]
_UNJUDGED = ("finished", "judge_error")
# These counters have labels from the data or the target, so they go among the window's details.
_DETAIL_COUNTERS = frozenset({"labels", "confusions", "entity_types"})


class Judgement(Struct, eq=False):
    kind: Kind = "valid"
    outcome: Outcome = "right"
    reason: Text = ""
    # What the case adds to the window: a counter's name followed by its labels, and an amount.
    counts: list[tuple[tuple[str, ...], float]] = []
    mistake: Mistake | None = None  # A transcript shows this beside the wrong turn.

    @property
    def right(self) -> bool | None:
        return None if self.outcome in _UNJUDGED else self.outcome == "right"

    def add(self, *key: str, amount: float = 1) -> None:
        self.counts.append((key, amount))

    def fault(self, reason: Phrase, expected: object, got: object, about: str = "") -> Phrase:
        """Notes a mistake, unless an earlier one was noted, and gives `reason` back."""
        self.mistake = self.mistake or Mistake(expected, got, about)
        return reason

    def add_part(self, part: str, right: bool) -> None:
        """Counts one part of the answer, such as its intent, toward that part's own accuracy."""
        self.add("scores", part, "right" if right else "wrong")


def judge_error(reason: str, tally: str = "errors") -> Judgement:
    """The case enters no figure, since the fault is not the target's."""
    return Judgement(outcome="judge_error", reason=reason, counts=[(("scores", "judge", tally), 1)])


def drain_judgements(judged: list[Judgement], window: Window, workload: str) -> None:
    """Moves their counts into the window. One that is listed many times is added up in one step."""
    sums: dict[tuple[str, ...], float] = defaultdict(int)
    for judgement, times in Counter(judged).items():
        for key, amount in judgement.counts:
            sums[key] += amount * times
    judged.clear()
    for (counter, *labels), amount in sums.items():
        add = window.detail if counter in _DETAIL_COUNTERS else window.count
        add(counter, (workload, *labels), amount)


# A rule gets a reply for each turn, adds its counts, and returns why the case is wrong, or "".
Rule = Callable[[Case, list[Reply], Judgement], Text]


def item_state(is_labelled: bool, is_given: bool) -> str:
    """How a label or an entity counts toward precision and recall."""
    if not is_given:
        return "missed"
    return "right" if is_labelled else "extra"
