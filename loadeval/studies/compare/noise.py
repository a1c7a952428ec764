"""Tells a change between two runs from noise. docs/reference/compare.md gives the method.

Turns in one run are not independent: they share queues, caches and a machine. So a run is cut into
blocks of time, and the scatter between its blocks says how sure its figure is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np
from scipy.special import betaincinv, chdtri, ndtri, stdtrit

# A change is called real at this confidence, which is high since one comparison tries many figures.
PROOF = 0.998
BOUND = 0.95  # A large change is ruled out at this confidence.
MIN_BLOCKS = 5
# A latency moves by about this share between one run and the next, which no block can show.
RUN_TO_RUN = 0.05
# A share is taken to vary less than by chance only with this many cases of its rarer outcome. Its
# variance is then the most that the blocks allow at this confidence, and at least a tenth of
# what chance would give.
_LEAST_RARER_CASES, _NARROWING_CONFIDENCE, _LEAST_DESIGN_EFFECT = 50, 0.99, 0.1


@dataclass
class Sample:
    """One figure of one run. `blocks` has its value and count in each block that has data."""

    value: float
    count: float
    blocks: Sequence[tuple[float, float]] = ()

    @property
    def variance(self) -> float:
        """The variance of `value`, as the scatter between the blocks shows it."""
        values, counts = np.transpose(self.blocks)
        weights, size = counts / counts.sum(), len(values)
        return float(np.sum((weights * (values - values @ weights)) ** 2) * size / (size - 1))

    @property
    def typical(self) -> float:
        return float(np.median([value for value, _ in self.blocks]))


@dataclass
class Change:
    """Candidate less baseline. Noise alone could explain a rise of `up`, or a fall of `down`."""

    amount: float
    up: float
    down: float
    # The true change lies between these two.
    low: float
    high: float

    def __neg__(self) -> "Change":
        return Change(-self.amount, self.down, self.up, -self.high, -self.low)


def time_change(before: Sample, after: Sample, lag_change: float, crowding: float) -> Change | None:
    """None if either run has too few blocks.

    `lag_change` is the same statistic's change in the lag of the tester's timers. `crowding` is
    the share of the latency that other work on the host may have moved.
    """
    sizes = len(before.blocks), len(after.blocks)
    if min(sizes) < MIN_BLOCKS:
        return None
    amount, error = after.value - before.value, sqrt(before.variance + after.variance)
    proof, bound = (error * float(stdtrit(sum(sizes) - 2, level)) for level in (PROOF, BOUND))
    between = hypot(RUN_TO_RUN, crowding) * before.value
    # What most blocks do not show is a passing spike.
    spike = amount - (after.typical - before.typical)
    up, down = (
        hypot(proof, between) + max(way * lag_change, 0) + max(way * spike, 0) for way in (1, -1)
    )
    bound = hypot(bound, RUN_TO_RUN * before.value)
    return Change(amount, up, down, amount - bound, amount + bound)


def cost_change(before: Sample, after: Sample) -> Change:
    """With too few blocks, conversations are taken to scatter by as much as their mean."""
    if change := time_change(before, after, lag_change=0, crowding=0):
        return change
    amount = after.value - before.value
    error = hypot(*(side.value / sqrt(side.count) for side in (before, after)))
    proof, bound = (error * float(ndtri(level)) for level in (PROOF, BOUND))
    return Change(amount, proof, proof, amount - bound, amount + bound)


def share_change(before: Sample, after: Sample) -> Change:
    """Newcombe's way to join two intervals, here Jeffreys's, which hold at 0% and 100% too."""

    def joint_margins(level: float) -> tuple[float, float]:
        (low_0, high_0), (low_1, high_1) = _margins(before, level), _margins(after, level)
        return hypot(low_1, high_0), hypot(high_1, low_0)

    amount = after.value - before.value
    (up, down), (below, above) = joint_margins(PROOF), joint_margins(BOUND)
    return Change(amount, up, down, amount - below, amount + above)


def paired_change(lost: int, gained: int, pairs: int) -> Change:
    """Where both runs had the very same cases, only those that changed sides bring doubt."""
    return share_change(Sample(lost / pairs, pairs), Sample(gained / pairs, pairs))


def _margins(share: Sample, level: float) -> tuple[float, float]:
    """How far below and above its value the true share may lie."""
    count, value = share.count / _design_effect(share, level), min(share.value, 1.0)
    shape = value * count + 0.5, (1 - value) * count + 0.5
    low, high = betaincinv(*shape, [1 - level, level]).tolist()
    return max(value - low, 0.0), max(high - value, 0.0)


def _design_effect(share: Sample, level: float) -> float:
    """How many of the run's cases are worth one independent draw."""
    independent = share.value * (1 - share.value) / share.count
    if len(share.blocks) < MIN_BLOCKS or independent <= 0:
        return 1.0
    effect, freedom = share.variance / independent, len(share.blocks) - 1
    if effect > 1:  # Mistakes come in bursts.
        return 1 + (effect - 1) * float(stdtrit(freedom, level) / ndtri(level)) ** 2
    if min(share.value, 1 - share.value) * share.count < _LEAST_RARER_CASES:
        return 1.0
    # Full passes over the data vary less than chance would, if the same cases go wrong each time.
    most_effect = effect * freedom / float(chdtri(freedom, _NARROWING_CONFIDENCE))
    return min(max(most_effect, _LEAST_DESIGN_EFFECT), 1.0)
