"""Sentences that reconcile figures which would otherwise seem to disagree."""

from loadeval.messages.phrase import Phrase, phrase
from loadeval.workloads.dialogue.figures import DialogueFigures
from loadeval.workloads.judge.figures import NOT_JUDGED


def success_notes(figures: DialogueFigures) -> list[Phrase]:
    """Why the success rate is not simply the successes that are listed, over the dialogues."""
    judged, notes = _judged(figures), []
    if figures.success_rate is not None and judged < figures.ended:
        notes.append(phrase("explain.judged_only", judged=judged, ended=figures.ended))
    return notes + recounted_successes(figures)


def recounted_successes(figures: DialogueFigures) -> list[Phrase]:
    """The rate counts some outcomes anew, by what the bot showed over the whole run."""
    if figures.success_rate is None:
        return []
    more = round(figures.success_rate * _judged(figures)) - figures.outcomes["success"]
    if more < 0:
        return [phrase("explain.fewer_successes", count=-more)]
    return [phrase("explain.more_successes", count=more)] if more else []


def _judged(figures: DialogueFigures) -> int:
    return figures.ended - figures.outcomes.get(NOT_JUDGED, 0)
