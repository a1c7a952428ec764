"""A second, rougher family of week-long series, built another way.

Sampling is every 10 s to every hour, with jitter and holes; noise has heavy tails; the sawtooth
comes from a simulated collector; days differ; leaks follow the traffic.
"""

import numpy as np

from benchmarks.trend_plain import DAY, HOUR, LARGEST_STEP, WEEK


def smooth_noise(rng, times, size, shortest_s):
    """A sum of waves, with more power in the slow ones."""
    periods = np.exp(rng.uniform(np.log(shortest_s), np.log(1.5 * DAY), 24))
    heights = periods**0.25 * rng.rayleigh(size=24)
    waves = np.sin(2 * np.pi * (times[:, None] / periods + rng.random(24))) @ heights
    return size * waves / waves.std()


def collected(rng, times):
    """Garbage made at a varying rate, and freed each time that it passes a threshold."""
    made = np.cumsum(rng.gamma(4, size=len(times)) * np.gradient(times))
    return rng.uniform(0.08, 0.35) * (made / made[-1] * rng.uniform(28, 900) % 1)


def healthy(shape, rng, times):
    """The shapes of the plain family, but no two days or bursts are alike."""
    base = smooth_noise(rng, times, rng.uniform(0.0005, 0.003), 600)
    days = times / DAY + rng.random()
    hour, day = days % 1 * 24, days.astype(int)
    match shape:
        case "wandering":
            base += smooth_noise(rng, times, rng.uniform(0.004, 0.012), 1800)
        case "sawtooth":
            base += collected(rng, times)
        case "bursts":
            for start in rng.uniform(0, WEEK, rng.poisson(25)):
                fading = np.exp(-np.abs(times - start) / rng.uniform(200, HOUR))
                base += rng.lognormal(-2, 0.7) * fading * (times > start)
        case "daily":
            busy = np.clip(1.5 * np.sin(np.pi * (hour - 5) / 16), 0, 1)
            base += rng.uniform(0.05, 0.3) * busy * rng.uniform(0.7, 1.1, 9)[day]
        case "nightly":
            begins, lasts = rng.uniform(2, 2.7, 9)[day], rng.uniform(0.7, 2.5, 9)[day]
            base += rng.uniform(0.2, 1) * np.where(
                hour < begins + lasts, np.clip(hour - begins, 0, 1), 0
            )
        case "cache":
            base += rng.uniform(0.15, 1) * np.tanh(times / (rng.uniform(0.1, 1.5) * DAY))
        case "step":
            moment, height = rng.uniform(0.5, 6.3) * DAY, rng.uniform(0.05, LARGEST_STEP)
            base += height * rng.choice([1, 1, -1]) * np.clip((times - moment) / 1200, 0, 1)
    return (1 + base) * (1 + rng.uniform(0.0005, 0.005) * rng.standard_t(3, len(times)))


def leak(kind, rng, times):
    """A rise in step with the traffic served, which has a daily cycle of its own."""
    traffic = 1 + rng.uniform(0, 0.8) * np.sin(2 * np.pi * (times / DAY + rng.random()))
    weeks = np.cumsum(traffic * np.gradient(times)) / WEEK
    weekly = rng.choice([0.1, 0.15, 0.25, 0.5, 1.5])
    match kind:
        case "stairs":
            pauses = rng.gamma(6, 1 / 6, 80)
            count = rng.integers(7, 25)
            moments = np.cumsum(pauses) / count
            heights = np.cumsum([0, *rng.uniform(0.7, 1.3, 80)]) / count
            return weekly * heights[np.searchsorted(moments, weeks)]
        case "late":  # This is a ramp with a rounded corner.
            return weekly * np.logaddexp(0, 80 * (weeks - rng.uniform(0.4, 0.8))) / 80
        case "quickening":
            bend = rng.uniform(1.5, 5)
            return weekly * np.expm1(bend * weeks) / np.expm1(bend)
    return weekly * weeks


def rough_series(shape, kind, rng):
    """`kind` is a leak, or None. Some samples are lost singly, and some for hours on end."""
    every = rng.choice([10, 60, 300, 900, 3600], p=[0.05, 0.3, 0.35, 0.15, 0.15])
    times = np.arange(0, WEEK, every) + rng.uniform(0, 0.1 * every, int(WEEK / every))
    values = healthy(shape, rng, times)
    if kind:
        values = values + np.median(values) * leak(kind, rng, times)
    kept = rng.random(len(times)) > 0.02
    for start in rng.uniform(0, 0.9 * WEEK, rng.integers(0, 3)):
        kept &= (times < start) | (times > start + rng.uniform(1, 8) * HOUR)
    return times[kept], np.round(values[kept], 3)
