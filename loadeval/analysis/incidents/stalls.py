"""Stalls: several users stuck at once, in a way that their workload's own tail cannot explain.

One slow reply is no stall, and nor is a workload whose turns are always slow, even if every user is
waiting for it. So a wait must be far longer than its workload's typical turn, and the number of
users who have waited that long must be far above the number who usually have.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.events import Occurrence
from loadeval.analysis.formulas import spans_where
from loadeval.analysis.seconds import Stretch
from loadeval.analysis.series import Column
from loadeval.core import measures
from loadeval.core.counts import Array
from loadeval.core.progress import EventKind
from loadeval.messages.phrase import phrase

# A user is stuck after this many typical turns, or after fewer if nobody at all is being answered.
_STUCK_TURNS, _STUCK_TURNS_IN_SILENCE = 10, 3
_LEAST_USERS = 2
# Among thousands of users a few are always in the tail, so the stuck ones must be this share of
# those who wanted a reply in that second.
_LEAST_SHARE = 0.1
# The tail swells and shrinks as latency wanders, so chance is reckoned at this times the habit.
_HABIT_WANDER = 2
# The odds that chance alone gives a run one stall, however long the run.
_BY_CHANCE = 0.005
# If nobody was waiting in this share of the seconds, the habit is taken from the quiet ones.
_MOSTLY_QUIET = 0.25


class Stalls:
    def __init__(
        self, typical_s: Mapping[str, float], loaded_s: float, by_second: Mapping[str, Column]
    ) -> None:
        """`typical_s` is the length of a typical turn of each workload.

        Where the load varies, `by_second` has that length at the load of each second.
        """
        self._typical_s, self._by_second = typical_s, by_second
        self._by_chance = _BY_CHANCE / max(loaded_s, 1)
        self.found: list[Occurrence] = []

    def feed(self, stretch: Stretch) -> None:
        for workload, typical_s in self._typical_s.items():
            for age_s in measures.WAIT_AGES_S:
                waited = (measures.most_waiting(age_s), workload) in stretch.counts
                if waited and age_s >= _STUCK_TURNS_IN_SILENCE * typical_s:
                    self.found += self._of_age(stretch, workload, age_s)

    def _of_age(self, stretch: Stretch, workload: str, age_s: int) -> Iterator[Occurrence]:
        stuck = stretch.column(measures.most_waiting(age_s), workload)
        by_second = self._by_second.get(workload, np.array([self._typical_s[workload]]))
        crowded = self._crowded(stretch, workload, age_s, stuck)
        if not crowded.any():
            return
        silent = _silent_for(stretch, age_s)
        # This is the part of each second for which that many users were stuck.
        held = stretch.column(measures.waiting_ms(age_s), workload) / 1000 / np.maximum(stuck, 1)
        for first, stop in spans_where(crowded):
            seconds = stretch.start + np.arange(first, stop)
            typical_s = float(by_second.take(seconds, mode="clip").max())
            if age_s < _STUCK_TURNS_IN_SILENCE * typical_s:
                continue
            # In a stall the waits go on growing, and the next age takes over. If they stay at this
            # age for long, users are being answered one after another, and the target is only slow.
            growing = age_s >= _STUCK_TURNS * typical_s and stop - first <= 2 * age_s + 1
            if not growing:
                quiet = np.flatnonzero(silent[first:stop])
                if not len(quiet):
                    continue
                first, stop = first + int(quiet[0]), first + int(quiet[-1]) + 1
            end_s = stretch.start + stop - 1 + min(float(held[stop - 1]), 1)
            late_s = 1 - min(float(held[first]), 1) if stop - first > 1 else 0
            start_s = max(stretch.start + first + late_s - age_s + typical_s, 0)
            users = int(stuck[first:stop].max())
            evidence = phrase("evidence.stuck", users=users, age=age_s, usual=1000 * typical_s)
            yield Occurrence(EventKind.HANG, start_s, end_s, evidence)

    def _crowded(
        self, stretch: Stretch, workload: str, age_s: int, stuck: Array
    ) -> NDArray[np.bool_]:
        """Whether, in each second, too many users had waited this long for it to be chance."""
        crowded = stuck >= _LEAST_USERS
        if not crowded.any():
            return crowded
        from scipy.special import pdtrc

        wanting = stuck + stretch.column(measures.ANSWERED)
        users = np.ceil(stretch.column(measures.USER_MS) / 1000)
        crowded &= stuck >= _LEAST_SHARE * np.where(users > 0, np.minimum(users, wanting), wanting)
        habit = _habit(stretch.column(measures.most_waiting(age_s), workload, stretch.earliest))
        crowded[crowded] = pdtrc(stuck[crowded] - 1, _HABIT_WANDER * habit) < self._by_chance
        return crowded


def _habit(stuck: Array) -> float:
    """How many users usually have waited this long, in a way that stalls themselves do not raise.

    Slow turns that come by chance give a Poisson count, whose mean is the ratio of the seconds with
    one such user to those with none. A stall goes straight from none to many, and adds to neither.
    """
    none, one = int(np.sum(stuck == 0)), int(np.sum(stuck == 1))
    if none >= _MOSTLY_QUIET * len(stuck):
        return (one + 1) / none
    return float(np.median(stuck)) + 1


def _silent_for(stretch: Stretch, age_s: int) -> NDArray[np.bool_]:
    """Whether nobody was answered in the `age_s` seconds before each second."""
    answered = stretch.column(measures.ANSWERED, start=stretch.start - age_s)
    so_far = np.append(0, np.cumsum(answered))
    return np.asarray(so_far[age_s:-1] == so_far[: -age_s - 1])
