"""Sentences that reconcile figures which would otherwise seem to disagree."""

from collections.abc import Iterator

from loadeval.messages.phrase import Phrase, phrase
from loadeval.workloads.dialogue.figures import DialogueFigures
from loadeval.workloads.judge.figures import NOT_JUDGED


def success_notes(figures: DialogueFigures) -> Iterator[Phrase]:
    """Why the success rate is not simply the successes that are listed, over the dialogues."""
    if figures.success_rate is None:
        return
    judged = figures.ended - figures.outcomes.get(NOT_JUDGED, 0)
    if judged < figures.ended:
        yield phrase("explain.judged_only", judged=judged, ended=figures.ended)
    more = round(figures.success_rate * judged) - figures.outcomes["success"]
    if more > 0:
        yield phrase("explain.more_successes", count=more)
    elif more < 0:
        yield phrase("explain.fewer_successes", count=-more)
