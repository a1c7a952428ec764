"""Whether the exits of a server's workers were clean recycling, or deaths that fail the run.

Nothing outside a server can see why its worker exited, unless the kernel killed it for memory. So
the other exits are judged by what they did to users.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.drill_periods import drill_periods
from loadeval.analysis.events import Excuses, Occurrence
from loadeval.analysis.figures import Figures
from loadeval.analysis.run import Run
from loadeval.analysis.seconds import stretches
from loadeval.analysis.stability import watches_resources
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.counts import Array
from loadeval.core.lives import WORKER_EXITS, WorkerExit, exits_by_second
from loadeval.core.measures import ANSWERED, FAILED
from loadeval.core.progress import EventKind, Excuse, Period
from loadeval.core.statistics import log_table_chance
from loadeval.messages.phrase import Phrase, phrase

Mask = NDArray[np.bool_]

# One or two deaths are incidents, and are judged as such. More than that is a habit.
LEAST_COSTLY_DEATHS = 3
# Among thousands of clean exits, a few that cost a turn are significant, and yet do no harm that
# the gate on failed turns does not already weigh.
LEAST_COSTLY_SHARE = 0.1
# A live run is judged again and again, so one look must be very unlikely to blame chance.
SIGNIFICANCE = 0.001
# Turns count as lost when they pass the number expected to fail by this many standard deviations.
_DEVIATIONS = 2.0
# An exit is seen up to a sample late, so the turns that it failed ended in that second or the last.
_SPAN_S = 2


@dataclass
class _Seconds:
    """A row for each second of the run, bar those of its longer gaps."""

    at_s: Array
    turns: Array
    failed: Array
    # These are by owner, and hold a row's number once for each exit that was seen in it.
    exits: dict[str, Array]
    kills: dict[str, Array]


def worker_findings(
    run: Run, figures: Figures, incidents: Sequence[Occurrence] = ()
) -> Iterator[Finding]:
    """`incidents` are the run's, already judged. They share the allowances with workers' deaths."""
    owners = sorted(run.total.by(WORKER_EXITS, 0))
    if not owners or not figures.turns.total:  # A run with no turns is faulted for that.
        return
    seconds = _read_seconds(run, owners)
    allowed = [one for one in incidents if one.excused is Excuse.ALLOWANCE]
    counted = _outside(run, seconds.at_s, allowed)
    excuses = Excuses(run)
    excuses.apply([replace(one) for one in allowed])  # This uses up what they were allowed.
    for owner in owners:
        found = list(_findings_of(run, owner, seconds, counted, excuses))
        yield from found
        if watches_resources(run) and any(one.status is Status.FAIL for one in found):
            text = phrase("workers.hide_leaks", owner=owner)
            yield finding(Part.STEADY, Status.INCONCLUSIVE, text)


def _findings_of(
    run: Run, owner: str, seconds: _Seconds, counted: Mask, excuses: Excuses
) -> Iterator[Finding]:
    kills, exits = seconds.kills[owner], seconds.exits[owner]
    # A source that can only count exits leaves them undated, and then nothing can excuse them.
    undated_kills = int(run.total.total(WORKER_EXITS, owner, WorkerExit.OUT_OF_MEMORY)) - len(kills)
    undated_exits = int(run.total.total(WORKER_EXITS, owner, WorkerExit.OTHER)) - len(exits)
    left_kills = _unexcused(kills[counted[kills]], seconds, excuses)
    if kill_count := len(left_kills) + undated_kills:
        when = run.first_at(seconds.at_s[left_kills[0]].item() if len(left_kills) else None)
        yield _failure(phrase("workers.out_of_memory", owner=owner, count=kill_count, when=when))
    left_exits = exits[counted[exits]]
    if count := len(left_exits) + undated_exits:
        yield _judge_exits(run, owner, count, _Cost(seconds, left_exits, counted), excuses)
    if excused := len(kills) - len(left_kills) + len(exits) - len(left_exits):
        yield finding(Part.UP, Status.NOTE, phrase("workers.excused", owner=owner, count=excused))


class _Cost:
    """Compares the spans of time in which workers exited with those in which none did.

    Only spans with turns are compared. Otherwise, children that end along with their turns would
    seem to attract every failure of a lightly loaded bot.
    """

    def __init__(self, seconds: _Seconds, exits: Array, counted: Mask) -> None:
        self.seconds = seconds
        turns, failed = _by_span(seconds.turns), _by_span(seconds.failed)
        exit_count = np.bincount(exits, minlength=len(turns))
        # Turns may go on failing for a moment, until the worker has been replaced.
        is_near = _by_span(exit_count, _SPAN_S + 1) > 0
        is_near[:-1] |= exit_count[1:] > 0
        others = np.flatnonzero(counted & ~is_near & (turns > 0))
        others = others[others % _SPAN_S == 0]  # Spans that overlap are not separate evidence.
        expected = turns * failed[others].sum() / max(turns[others].sum(), 1)
        is_costly = failed > expected + _DEVIATIONS * np.sqrt(expected)
        tried = _apart(np.flatnonzero((exit_count > 0) & (turns > 0)))
        self.costly = tried[is_costly[tried]]  # These are rows.
        self.costly_exits = int(exit_count[is_costly].sum())
        costly_others = int(is_costly[others].sum())
        chance = costly_others / max(len(others), 1)
        self.exits_by_chance = chance * int(exit_count[turns > 0].sum())
        is_large = len(self.costly) >= (chance + LEAST_COSTLY_SHARE) * len(tried)
        p_value = _fisher_p(len(self.costly), len(tried), costly_others, len(others))
        self.is_beyond_chance = is_large and p_value < SIGNIFICANCE


def _judge_exits(run: Run, owner: str, count: int, cost: _Cost, excuses: Excuses) -> Finding:
    costly = cost.costly_exits
    deaths = cost.costly
    if cost.is_beyond_chance:
        deaths = _unexcused(deaths, cost.seconds, excuses)
    if cost.is_beyond_chance and len(deaths) >= LEAST_COSTLY_DEATHS:
        when, chance = run.moment(cost.seconds.at_s[deaths[0]].item()), cost.exits_by_chance
        counts = {"count": count, "costly": costly, "chance": chance}
        return _failure(phrase("workers.cost_turns", owner=owner, **counts, when=when))
    text = phrase("workers.recycled", owner=owner, count=count)
    if costly:
        text = phrase("workers.mostly_recycled", owner=owner, count=count, costly=costly)
    return finding(Part.UP, Status.NOTE, text)


def _failure(text: Phrase) -> Finding:
    return finding(Part.UP, Status.FAIL, text, EventKind.CRASH)


def _read_seconds(run: Run, owners: Sequence[str]) -> _Seconds:
    nothing = np.zeros(0, np.int64)
    at_s, turns, failed = [nothing], [nothing], [nothing]
    rows = {(how, owner): [nothing] for how in WorkerExit for owner in owners}
    first_row = 0
    for stretch in stretches(run.history.hours()):
        length = stretch.stop - stretch.start
        at_s.append(np.arange(stretch.start, stretch.stop))
        failed.append(stretch.column(FAILED))
        turns.append(failed[-1] + stretch.column(ANSWERED))
        for (how, owner), parts in rows.items():
            counts = stretch.column(exits_by_second(how), owner)
            parts.append(first_row + np.repeat(np.arange(length), counts))
        first_row += length
    return _Seconds(
        np.concatenate(at_s),
        np.concatenate(turns),
        np.concatenate(failed),
        exits={owner: np.concatenate(rows[WorkerExit.OTHER, owner]) for owner in owners},
        kills={owner: np.concatenate(rows[WorkerExit.OUT_OF_MEMORY, owner]) for owner in owners},
    )


def _outside(run: Run, at_s: Array, allowed: Sequence[Occurrence]) -> Mask:
    """Which seconds lie outside maintenance, drills and the incidents that were allowed."""
    periods = [Period(one.start_s, one.end_s) for one in allowed]
    periods += run.timeline.maintenance(0, run.total.end_s) + drill_periods(run)
    outside = np.ones(len(at_s), np.bool_)
    for period in periods:
        first, stop = np.searchsorted(at_s, [period.start_s - _SPAN_S, period.end_s + _SPAN_S])
        outside[first:stop] = False
    return outside


def _unexcused(rows: Array, seconds: _Seconds, excuses: Excuses) -> Array:
    """Each death is a crash, and takes one of the allowance for crashes while that lasts."""
    deaths = [Occurrence(EventKind.CRASH, s, s, "", died_s=s) for s in seconds.at_s[rows].tolist()]
    excuses.apply(deaths)
    return rows[[not death.excused for death in deaths]] if deaths else rows


def _by_span(counts: Array, span_s: int = _SPAN_S) -> Array:
    """For each second, the sum of the counts in the span that ends with it."""
    sums = counts.copy()
    for back in range(1, span_s):
        sums[back:] += counts[:-back]
    return sums


def _apart(rows: Array) -> Array:
    """Leaves out each row whose span overlaps that of the last one kept."""
    kept: list[int] = []
    for row in rows.tolist():
        if not kept or row - kept[-1] >= _SPAN_S:
            kept.append(row)
    return np.array(kept, np.int64)


def _fisher_p(hits: int, tries: int, other_hits: int, other_tries: int) -> float:
    """The chance of so many hits or more among the tries, if both groups were alike."""
    moved = np.arange(min(tries - hits, other_hits) + 1.0)[:, None] * [1, -1]
    first = np.array([hits, tries - hits]) + moved
    second = np.array([other_hits, other_tries - other_hits]) - moved
    return float(np.exp(log_table_chance(first, second)).sum())
