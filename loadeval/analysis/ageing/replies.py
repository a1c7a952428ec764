"""Answers that change in a workload with no labels.

Nothing says which answer is the right one, so a marked shift is a doubt and never a failure.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from loadeval.analysis.ageing.blocks import pooled
from loadeval.analysis.formulas import error_of_difference
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core import measures
from loadeval.core.window import OTHER, Window
from loadeval.messages.phrase import Phrase, Text, phrase

_LEAST_REPLIES = 50
# A shift is marked if a share moves by this much, or the typical length by this factor.
_SHARE_SHIFT, _LENGTH_FACTOR = 0.15, 1.5
_STANDARD_ERRORS = 5
_EXAMPLE_CHARACTERS = 120


def changed_answers(run: Run, workload: str, eras: Sequence[Window]) -> Iterator[Finding]:
    eras = [era for era in eras if era.end_s > run.warm_up_s]
    eras = pooled(eras, lambda era: era.total(measures.REPLY_LENGTHS, workload), _LEAST_REPLIES)
    for era in eras[1:]:
        shifts = (*_share_shifts(eras[0], era, workload), *_length_shifts(eras[0], era, workload))
        if shifts:
            text = phrase(
                "finding.answers_changed",
                workload=workload,
                shift=shifts[0],
                when=run.moment(era.start_s),
                before=_example(run, workload, eras[0]),
                after=_example(run, workload, era),
            )
            yield finding(Part.RIGHT, Status.INCONCLUSIVE, text)
            return


def _share_shifts(early: Window, late: Window, workload: str) -> Iterator[Phrase]:
    """The share that rose the most comes first, since that is the new answer."""
    for detail in (measures.REPLY_TEXTS, measures.REPLY_ENDINGS):
        old, new = early.by(detail, 1, workload), late.by(detail, 1, workload)
        old_count, new_count = sum(old.values()) or 1, sum(new.values()) or 1
        shares = {
            trait: (old.get(trait, 0) / old_count, new.get(trait, 0) / new_count)
            for trait in (old | new)
            if trait not in ("", OTHER)
        }
        for trait in sorted(shares, key=lambda trait: shares[trait][0] - shares[trait][1]):
            before, after = shares[trait]
            error = error_of_difference((before + after) / 2, old_count, new_count)
            if abs(after - before) < max(_SHARE_SHIFT, _STANDARD_ERRORS * error):
                continue
            if detail == measures.REPLY_TEXTS:
                yield phrase("evidence.repeated", text=trait, before=before, after=after)
            else:
                yield phrase("evidence.ending", ending=trait, before=before, after=after)


def _length_shifts(early: Window, late: Window, workload: str) -> Iterator[Phrase]:
    before, old_error = _log_length(early, workload)
    after, new_error = _log_length(late, workload)
    by_chance = _STANDARD_ERRORS * np.hypot(old_error, new_error)
    if abs(after - before) > max(np.log2(_LENGTH_FACTOR), by_chance):
        yield phrase("evidence.length", before=round(2**before), after=round(2**after))


def _log_length(era: Window, workload: str) -> tuple[float, float]:
    """The mean binary logarithm of the replies' lengths, and its standard error."""
    counts = era.by(measures.REPLY_LENGTHS, 1, workload)
    logs, weights = np.array([*map(int, counts)]) / measures.STEPS_A_DOUBLING, [*counts.values()]
    mean = float(np.average(logs, weights=weights))
    return mean, float(np.average((logs - mean) ** 2, weights=weights) / sum(weights)) ** 0.5


def _example(run: Run, workload: str, era: Window) -> Text:
    """The last reply of the kept conversation that is nearest to the end of the era."""
    kept = [
        t for t in run.transcripts if t.workload == workload and t.kind == "ordinary" and t.lines
    ]
    if not kept:
        return phrase("finding_part.no_example")
    nearest = min(kept, key=lambda transcript: abs(transcript.at_s - era.end_s))
    return str(nearest.lines[-1].heard.get("text", ""))[:_EXAMPLE_CHARACTERS]
