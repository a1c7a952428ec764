"""Sequential tests for a share that has risen: of errors, wrong answers or slow turns.

Each is Page's cumulative sum of a log likelihood ratio. With many turns a window it fires once the
share is about midway between the healthy and the faulty one, so size matters and not only
significance; with few, it waits for enough of them.
"""

from bisect import bisect_left
from itertools import accumulate, zip_longest
from math import inf, log

import numpy as np
from msgspec import Struct

from loadeval.core.histogram import Histogram, top_of
from loadeval.core.statistics import wilson_interval

_COARSE = 7  # 8 steps to each doubling of latency
MAX_STRATA = 30
Strata = dict[str, tuple[float, float]]  # name -> (bad, all)


class Sum(Struct, array_like=True):
    """The evidence since the share last looked healthy."""

    score: float = 0.0
    start_s: float = 0.0
    bad: float = 0.0
    total: float = 0.0


class Step(Struct):
    """One window, and how much evidence an event needs by now."""

    start_s: float
    end_s: float
    needed: float
    learn: bool  # it may go into a baseline


def weigh(
    sums: dict[int, Sum],
    step: Step,
    bad: float,
    total: float,
    healthy: float,
    odds: tuple[float, ...],
    *,
    weight: float = 1.0,
    most: float = inf,
    min_bad: float = 0.0,
) -> Sum | None:
    """Add a window to one sum for each of `odds`, the factors by which a fault may raise the odds.

    `most` caps what one window can add or take away. Returns the sum that proves a rise, if any.
    """
    healthy = min(healthy, 1)
    best, best_place = None, 0
    for place, factor in enumerate(odds):
        gain = weight * (bad * log(factor) - total * log(1 + healthy * (factor - 1)))
        held = sums.pop(place, None) or Sum(start_s=step.start_s)
        held.score += max(-most, min(gain, most))
        if held.score > 0:
            held.bad += bad
            held.total += total
            sums[place] = held
            proved = gain > 0 and held.score >= step.needed and held.bad > min_bad
            if proved and (not best or held.score > best.score):
                best, best_place = held, place
    if best:  # half is kept, so that a fault that goes on stays one event, and one that ends, ends
        best.score = step.needed / 2
        sums.clear()
        sums[best_place] = best
    return best


def upper_share(bad: float, total: float) -> float:
    """Wilson's upper bound, at two standard deviations."""
    return wilson_interval(min(bad / total, 1), total, z=2)[1]


class Accuracy(Struct, array_like=True):
    """A share of wrong answers, against that of the run's start."""

    baseline: Strata = {}
    held: Strata = {}  # kept out of the baseline while they may be a fault's first signs
    sums: dict[int, Sum] = {}
    conversations: float = 0.0
    checks: float = 0.0

    @property
    def early_share(self) -> float:
        bad, total = _totals(self.baseline)
        return bad / total

    def feed(
        self, step: Step, strata: Strata, conversations: float, in_flight: float
    ) -> Sum | None:
        bad, total = _totals(strata)
        if not total:
            return None
        self.conversations += conversations
        self.checks += total
        each = max(1.0, self.checks / max(1, self.conversations))
        early_bad, early = _totals(self.baseline)
        proof = None
        if early:
            # Slots differ in difficulty, so expect what this window's mix of them would have got.
            expected = 0.0
            for name, (_, count) in strata.items():
                its_bad, its_total = self.baseline.get(name, (early_bad, early))
                expected += count * its_bad / its_total / total
            # Failing conversations last longer, so all those still under way may have been wrong.
            unseen = in_flight * each
            # The checks of one dialogue may fail together, and then count as one.
            weight = max(1 / each, 1 / (1 + early_bad))
            healthy = upper_share((expected * early + unseen) * weight, (early + unseen) * weight)
            # They also end in waves, as users that began together reach `max_turns` together.
            wave = unseen * min(1, 6 * healthy)
            odds = (1.5, 6, 100)
            proof = weigh(
                self.sums, step, bad, total, healthy + 0.015, odds, weight=weight, min_bad=wave
            )
        if step.learn and early < each * max(3000, 100 * in_flight):
            _pool(self.held, strata)
            if proof:
                self.held = {}
            elif not self.sums:
                _pool(self.baseline, self.held)
                self.held = {}
        return proof


class Speed(Struct, array_like=True):
    """The share of turns that are much slower than the median of the run's start."""

    baseline: list[int] = []
    windows: int = 0
    rounds: float = 0.0
    median_ms: float = 0.0
    limit_ms: float = 0.0
    early_slow: int = 0
    healthy: float = 1.0
    sums: dict[int, Sum] = {}

    def feed(
        self,
        step: Step,
        counts: list[int],
        lag_ms: float,
        rounds: float,
        in_flight: float,
    ) -> Sum | None:
        """`lag_ms` is how late the tester itself ran, and infinite if it was saturated.

        `rounds` is the conversations ended in this window for each one under way. A dialogue's
        later turns may be slower than its first, so the baseline must hold whole ones.
        """
        proof = None
        if self.windows >= 3 and self.rounds >= 1 and lag_ms < inf:
            # A slowdown must last: 3 s at first, and up to 2 minutes as the run gets longer.
            lasts_s = min(max(step.end_s / 15, 3), 120)
            most = step.needed * min((step.end_s - step.start_s) / lasts_s, 1 / 3) * 1.001
            slow = _slower(counts, self.limit_ms + 4 * lag_ms)
            odds = (9 * (1 - self.healthy) / self.healthy,)  # a fault makes 9 in 10 turns slow
            # Users who move in step reach a dialogue's slow turns together.
            wave = in_flight + 1.5 * self.early_slow / self.rounds
            proof = weigh(
                self.sums, step, slow, sum(counts), self.healthy, odds, most=most, min_bad=wave
            )
        young = self.windows < 10 or self.rounds < 3 or sum(self.baseline) < 100
        if step.learn and young and not self.sums:
            self.rounds += rounds
            self.baseline = add_counts(self.baseline, counts)
            self.windows += 1
            self.median_ms = median = median_ms(self.baseline)
            # A fast bot's latency wanders threefold with the load on its host.
            self.limit_ms = median + max(median, min(2 * median, 50), 15)
            self.early_slow = _slower(self.baseline, self.limit_ms)
            share = upper_share(self.early_slow, sum(self.baseline))
            self.healthy = min(max(share, 0.1), 0.8)
        return proof


def coarse_counts(latency: Histogram, overdue: float) -> list[int]:
    """Answered turns in each coarse step of latency. The overdue ones are the slowest."""
    below, inside = divmod(latency.first, 1 << _COARSE)
    edges = np.arange(-inside, len(latency.counts), 1 << _COARSE)
    edges[0] = 0
    counts: list[int] = [0] * below + np.add.reduceat(latency.counts, edges).tolist()
    left = int(overdue)
    while counts and counts[-1] <= left:
        left -= counts.pop()
    if counts:
        counts[-1] -= left
    return counts


def add_counts(some: list[int], more: list[int]) -> list[int]:
    return [one + other for one, other in zip_longest(some, more, fillvalue=0)]


def median_ms(counts: list[int]) -> float:
    running = list(accumulate(counts))
    return _middle_ms(bisect_left(running, running[-1] / 2))


def _middle_ms(place: int) -> float:
    return top_of((place << _COARSE) + (1 << _COARSE - 1)) / 1000


def _slower(counts: list[int], limit_ms: float) -> int:
    return sum(counts[bisect_left(range(len(counts)), limit_ms, key=_middle_ms) :])


def _totals(strata: Strata) -> tuple[float, float]:
    return sum(bad for bad, _ in strata.values()), sum(total for _, total in strata.values())


def _pool(strata: Strata, more: Strata) -> None:
    for name, (bad, total) in more.items():
        name = name if name in strata or len(strata) < MAX_STRATA else ""
        old_bad, old_total = strata.get(name, (0, 0))
        strata[name] = old_bad + bad, old_total + total
