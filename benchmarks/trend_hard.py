"""Two families of weeks whose healthy movement looks like a leak: wander, and weekends."""

import numpy as np

from benchmarks.trend_plain import DAY, WEEK, leak, wander

WANDER, WANDER_MEMORY_S, WEEKLY_LEAK = 0.02, DAY, 0.15


def wandering_series(_shape, kind, rng):
    """Memory that wanders by 2% with a day's memory. Any `kind` of leak adds 15% a week."""
    times = np.arange(0, WEEK, 60.0)
    values = 1 + wander(rng, times, WANDER, WANDER_MEMORY_S) + rng.normal(0, 0.002, len(times))
    return times, values + (WEEKLY_LEAK * times / WEEK if kind else 0)


def weekend_series(_shape, kind, rng):
    """Memory that follows the traffic, which is high by day and lower at weekends.

    The week starts at any hour of any day. Where the leak is a `kind`, it is the plain family's.
    """
    times = np.arange(0, WEEK, 300.0)
    days = times / DAY + rng.uniform(0, 7)
    by_night = rng.uniform(0.05, 0.4)
    busy = np.maximum(np.sin(2 * np.pi * (days - 0.25)), 0)
    traffic = by_night + (1 - by_night) * busy * rng.uniform(0.85, 1.15, 15)[days.astype(int)]
    traffic *= np.where(days % 7 >= 5, rng.uniform(0.2, 0.7), 1)
    values = 1 + rng.uniform(0.1, 0.6) * traffic + rng.normal(0, 0.004, len(times))
    return times, values + (np.median(values) * leak(kind, rng, times) if kind else 0)
