"""Small formulas that several packages need."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

_Z_95 = 1.959964


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """Wilson's 95% bounds on a share seen in `count` trials. They hold at 0% and 100% too."""
    pull = _Z_95**2 / count
    spread = sqrt(pull * share * (1 - share) + pull**2 / 4)
    low = (share + pull / 2 - spread) / (1 + pull)
    high = (share + pull / 2 + spread) / (1 + pull)
    # Rounding must not put a bound on the wrong side of the share itself.
    return min(max(low, 0), share), max(min(high, 1), share)


def log_table_chance(
    first: NDArray[np.float64], second: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The basis of Fisher's exact test: the log of the chance that two groups split as they did.

    Each row holds a group's count of each outcome. The groups are taken to be alike.
    """
    from scipy.special import gammaln

    def log_orders(counts: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1))

    return log_orders(first) + log_orders(second) - log_orders(first + second)
