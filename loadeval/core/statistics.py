"""Small formulas that several packages need."""

from math import sqrt

Z_95 = 1.959964


def wilson_interval(share: float, count: float, z: float = Z_95) -> tuple[float, float]:
    """Wilson's bounds on a share seen in `count` trials. They hold at 0% and 100% too."""
    pull = z**2 / count
    spread = sqrt(pull * share * (1 - share) + pull**2 / 4)
    low = (share + pull / 2 - spread) / (1 + pull)
    high = (share + pull / 2 + spread) / (1 + pull)
    # Rounding must not put a bound on the wrong side of the share itself.
    return min(max(low, 0), share), max(min(high, 1), share)
