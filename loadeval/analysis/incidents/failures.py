"""Bursts of failed turns."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.events import Occurrence
from loadeval.analysis.seconds import EpisodeFinder, Episodes, Stretch
from loadeval.analysis.series import Column
from loadeval.core import measures
from loadeval.core.counts import Array
from loadeval.core.progress import EventKind
from loadeval.messages.phrase import phrase

# A second is bad if this many times the usual share of its turns failed, and at least this share.
_BEYOND_HABIT, _LEAST_SHARE = 5, 0.02
# In light traffic most seconds hold one turn or none, so good ones lie among those of an outage.
_MOST_GOOD_TURNS = 10
# Lone failures belong together while no more than this many turns lie between them.
_MOST_TURNS_BETWEEN = 100
# One client that retries one request fails this many turns within this time, and is no outage.
_MOST_ATTEMPTS, _RETRIES_S = 4, 15
# Even a target that never failed before is allowed this habit. It then takes three failed turns in
# a row to make a burst, and more where failures are usual.
_LEAST_HABIT = 0.001
_BY_CHANCE = 1e-8
# A burst that lies across the edge of two seconds may have lasted a moment. It lasted about a
# second only if its shares of the two add up to nearly a whole one.
_WHOLE_SECOND_PERCENT = 90
_MILLION = 1e6  # Columns are whole numbers, so what the load adds to the habit is in millionths.


def _bad_share(habit: Column) -> Column:
    return np.asarray(np.minimum(np.maximum(_LEAST_SHARE, _BEYOND_HABIT * habit), (1 + habit) / 2))


class FailureBursts:
    """Those of one workload, or of all together if `workload` is None."""

    def __init__(
        self,
        workload: str | None,
        habit: float,
        turns_per_s: float,
        timeout_s: float,
        overdue: bool,
        habit_at: Callable[[Stretch], Column] | None,
    ) -> None:
        """`habit` is the usual share of failures. Timeouts count only if `overdue` is true.

        Where the load varies, `habit_at` gives the habit at the load of each second.
        """
        self._habit_at = habit_at
        self._workload = workload
        self._habit, self._timeout_s, self._counts_overdue = habit, timeout_s, overdue
        self._finder = EpisodeFinder(_MOST_GOOD_TURNS, turns_per_s)

    def feed(self, stretch: Stretch) -> None:
        names = (measures.ANSWERED, measures.FAILED, measures.OVERDUE, measures.UNREACHABLE)
        answered, failed, overdue, unreachable = (stretch.column(n, self._workload) for n in names)
        # An outage of the other workloads too is timed better by all their turns together.
        others_failed = stretch.column(measures.FAILED) - failed
        shared = others_failed > stretch.column(measures.ANSWERED) - answered
        failed[shared] = overdue[shared] = unreachable[shared] = 0
        if not self._counts_overdue:
            failed, overdue = failed - overdue, np.zeros_like(overdue)
        turns = answered + failed
        share = failed / np.maximum(turns, 1)
        # Users who were told to come back later fail no more turns, but the outage goes on.
        all_parked = (stretch.column(measures.PARKED_MS, self._workload) > 0) & (answered == 0)
        habit = self._habit_at(stretch) if self._habit_at else np.array(self._habit)
        bad = np.flatnonzero((share >= _bad_share(habit)) | all_parked)
        self._finder.feed(
            stretch.start,
            bad,
            turns=turns,
            failed=failed,
            by_load=np.rint(_MILLION * (habit - self._habit) * turns).astype(np.int64),
            overdue=overdue,
            unreachable=unreachable,
            percent=np.rint(100 * np.where(all_parked, 1, share)).astype(np.int64),
        )

    def found(self) -> Iterator[Occurrence]:
        if not (episodes := self._finder.episodes()):
            return
        sums, seconds = episodes.sums, episodes.last - episodes.first
        failed = sums["failed"]
        lasted = (seconds > 1) | ((seconds == 1) & (sums["percent"] >= _WHOLE_SECOND_PERCENT))
        lasted &= (failed > _MOST_ATTEMPTS) | (seconds > _RETRIES_S) | (sums["turns_since"] == 0)
        # Users whose turns time out together have all waited for the length of the timeout.
        lasted |= 2 * sums["overdue"] > failed
        is_burst = lasted & self._is_beyond_habit(episodes, failed)
        yield from self._occurrences(episodes, is_burst)
        # In light traffic, a long time with one turn in twenty failing shows only as many lone
        # failures. Each of those counts once as evidence, however often it was retried.
        if chains := episodes.chained(~is_burst, _MOST_TURNS_BETWEEN):
            yield from self._occurrences(
                chains, self._is_beyond_habit(chains, chains.sums["parts"])
            )

    def _is_beyond_habit(self, episodes: Episodes, evidence: Array) -> NDArray[np.bool_]:
        from scipy.special import bdtrc

        failed, turns = episodes.sums["failed"], episodes.sums["turns"]
        habit = self._habit + episodes.sums["by_load"] / _MILLION / np.maximum(turns, 1)
        chance = bdtrc(evidence - 1, turns, np.clip(habit, _LEAST_HABIT, 1))
        return np.asarray((failed >= _bad_share(habit) * turns) & (chance < _BY_CHANCE))

    def _occurrences(self, episodes: Episodes, real: NDArray[np.bool_]) -> Iterator[Occurrence]:
        sums = episodes.sums
        failed, turns = sums["failed"], sums["turns"]
        for row in np.flatnonzero(real).tolist():
            # A turn is known only by its second, so each end is put in the middle of that.
            start_s, end_s = episodes.first[row] + 0.5, episodes.last[row] + 0.5
            counts = {"failed": int(failed[row]), "turns": int(turns[row])}
            if 2 * sums["unreachable"][row] > failed[row]:
                kind, evidence = EventKind.CRASH, phrase("evidence.unreachable", **counts)
            elif 2 * sums["overdue"][row] > failed[row]:
                kind, evidence = EventKind.HANG, phrase("evidence.overdue", **counts)
                start_s = max(start_s - self._timeout_s, 0)
            else:
                kind, evidence = EventKind.ERRORS, phrase("evidence.errors", **counts)
            if self._workload is not None:
                evidence = phrase("evidence.of_workload", workload=self._workload, detail=evidence)
            ongoing = not sums["turns_since"][row]
            yield Occurrence(kind, float(start_s), float(end_s), evidence, ongoing)
