"""Seeded week-long memory series, healthy and leaking, as shares of their starting level."""

import numpy as np

HOUR, DAY, WEEK = 3600.0, 86400.0, 7 * 86400.0
SHAPES = ("flat", "wandering", "sawtooth", "bursts", "daily", "nightly", "cache", "step")
LEAKS = ("linear", "stairs", "late", "quickening")
LARGEST_STEP = 0.24  # A step of over 25% is not healthy, and is never called stable.


def wander(rng, times, size, memory_s):
    """An Ornstein-Uhlenbeck process, made on a ten-minute grid."""
    grid = np.arange(0, WEEK + 601, 600)
    correlation = np.exp(-600 / memory_s)
    path = rng.normal(0, size, len(grid))
    for at in range(1, len(grid)):
        path[at] = correlation * path[at - 1] + np.sqrt(1 - correlation**2) * path[at]
    return np.interp(times, grid, path)


def healthy(shape, rng, times):
    """Slight noise and one shape that is no leak, with sizes drawn from a plausible range."""
    noise = rng.normal(0, rng.uniform(0.001, 0.01), len(times))
    noise += wander(rng, times, rng.uniform(0, 0.002), HOUR)
    match shape:
        case "wandering":
            noise += wander(rng, times, rng.uniform(0.003, 0.01), rng.uniform(0.5, 6) * HOUR)
        case "sawtooth":  # Garbage builds up, and is collected at uneven intervals.
            period = np.exp(rng.uniform(np.log(300), np.log(8 * HOUR)))
            ends = np.cumsum(period * rng.uniform(0.8, 1.2, int(WEEK / period * 1.3) + 5))
            collections = np.interp(times, ends - 2 * period, np.arange(len(ends)))
            noise += rng.uniform(0.05, 0.5) * (collections % 1)
        case "bursts":
            for start in rng.uniform(0, WEEK, rng.integers(5, 60)):
                during = (times >= start) & (times < start + rng.uniform(120, 1.5 * HOUR))
                noise += rng.uniform(0.05, 0.6) * during
        case "daily":
            phase = 2 * np.pi * (times / DAY + rng.random())
            noise += rng.uniform(0.02, 0.2) * (
                np.sin(phase) + rng.uniform(0, 0.4) * np.sin(2 * phase)
            )
        case "nightly":  # A batch job holds memory for some hours of each day.
            during = (times - rng.uniform(0, DAY)) % DAY < rng.uniform(0.3, 4) * HOUR
            noise += rng.uniform(0.1, 0.8) * during
        case "cache":  # It fills either at a steady rate or ever more slowly.
            full = rng.uniform(0.25, 4) * DAY
            filled = (
                np.minimum(times / full, 1) if rng.random() < 0.5 else -np.expm1(-4 * times / full)
            )
            noise += rng.uniform(0.1, 0.6) * filled
        case "step":
            noise += rng.uniform(0.03, LARGEST_STEP) * (times > rng.uniform(0.1, 0.92) * WEEK)
    return 1 + noise


def leak(kind, rng, times):
    """A rise whose pace, while it lasts, is 2 to 20 times the budget of 5% a week."""
    weekly, weeks = 0.1 * 10 ** rng.random(), times / WEEK
    match kind:
        case "stairs":
            count = rng.uniform(6, 40)
            return weekly * np.floor(weeks * count + rng.random()) / count
        case "late":
            return weekly * np.maximum(weeks - rng.uniform(0.35, 0.75), 0)
        case "quickening":
            return weekly * weeks ** rng.uniform(1.5, 3)
    return weekly * weeks


def plain_series(shape, kind, rng):
    """A sample a minute. `kind` is a leak, or None."""
    times = np.arange(0, WEEK, 60.0)
    values = healthy(shape, rng, times)
    if kind:
        values = values + np.median(values) * leak(kind, rng, times)
    return times, values
