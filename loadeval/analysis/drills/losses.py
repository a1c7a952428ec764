"""The turns and the conversations that a drill cost."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.load_shape import linger_s
from loadeval.analysis.recovery import seconds_between
from loadeval.analysis.run import Run
from loadeval.analysis.series import Column
from loadeval.core.conversation import DIALOGUES
from loadeval.core.counts import Array
from loadeval.core.measures import ANSWERED, FAILED, FORGOT

# Dialogues count as lost when they pass the usual number of wrong ones by this many deviations.
_DEVIATIONS = 3
# This much of the run before a drill shows how many dialogues usually go wrong.
_USUAL_S = 1800


@dataclass
class Losses:
    turns: int
    gone_wrong: int
    sessions_survived: bool | None
    until_s: float  # This is when the last of them was counted.


def losses_of(
    run: Run, start_s: float, end_s: float, failed_until_s: float, harmed: NDArray[np.bool_]
) -> Losses:
    """Those of this span. `harmed` marks the seconds that earlier drills spoilt."""
    seconds = seconds_between(run, start_s, min(end_s, failed_until_s))
    failed = run.by_second.column(FAILED)[seconds]
    until_s = float(seconds[failed > 0].max() + 1) if failed.any() else start_s
    starts_s, ends_s = run.series["start_s"], run.series["end_s"]
    rows = run.series.rows_touching(start_s, end_s)
    before = np.flatnonzero((ends_s > start_s - _USUAL_S) & (ends_s <= start_s))
    before = before[[not harmed[int(starts_s[n]) : int(ends_s[n])].any() for n in before] or []]
    wrong, answered = _wrong_and_answered(run, rows)
    wrong_before, answered_before = (each.sum() for each in _wrong_and_answered(run, before))
    gone_wrong = _beyond_habit(wrong.sum(), answered.sum(), wrong_before, answered_before)
    if gone_wrong:
        until_s = max(until_s, float(ends_s[rows[wrong > 0][-1]]))
    forgot = _forgotten(run, start_s, end_s, harmed)
    is_broken = gone_wrong or forgot or run.by_second.column(FAILED, DIALOGUES)[seconds].any()
    survived = False if is_broken else True if answered.any() else None
    return Losses(int(failed.sum()), gone_wrong, survived, min(until_s, end_s))


def _forgotten(run: Run, start_s: float, end_s: float, harmed: NDArray[np.bool_]) -> int:
    """A dialogue is counted when it ends, which may be a conversation's length after it forgot."""
    before = seconds_between(run, start_s - _USUAL_S, int(start_s))
    before = before[~harmed[before]]
    since = seconds_between(run, start_s, max(end_s, start_s + linger_s(run.total)))
    forgot, turns = (run.by_second.column(name, DIALOGUES) for name in (FORGOT, ANSWERED))
    counts = (each[seconds].sum() for seconds in (since, before) for each in (forgot, turns))
    return _beyond_habit(*counts)


def _beyond_habit(bad: float, whole: float, bad_before: float, whole_before: float) -> int:
    usual = whole * bad_before / max(whole_before, 1)
    wander = sqrt(usual * (1 + whole / max(whole_before, 1)))
    return round(bad - usual) if bad > usual + _DEVIATIONS * wander else 0


def _wrong_and_answered(run: Run, rows: Array) -> tuple[Column, Column]:
    """For each of these rows of the series, the judged dialogues that no failed turn ended."""
    series, failures = run.series, run.by_second.column(FAILED, DIALOGUES)
    edges = zip(series["start_s"][rows].round(), series["end_s"][rows].round(), strict=True)
    failed = np.array([failures[int(low) : int(high)].sum() for low, high in edges])
    right, judged = series.right_and_judged(DIALOGUES, rows)
    return judged - right - failed, judged - failed
