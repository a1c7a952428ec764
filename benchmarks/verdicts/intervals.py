"""How many spans of time overlap in each second of a run."""

import numpy as np

from benchmarks.verdicts.system import PerSecond


def time_covered_s(starts_s: np.ndarray, ends_s: np.ndarray, length_s: int) -> PerSecond:
    """The time that the spans spend in each second, added up."""
    opened, partial = np.zeros(length_s + 1), np.zeros(length_s + 1)
    for sign, times_s in ((1, starts_s), (-1, ends_s)):
        times_s = np.minimum(times_s, length_s)
        seconds = times_s.astype(np.int64)
        np.add.at(opened, seconds, float(sign))
        np.add.at(partial, seconds, sign * (times_s - seconds))
    return np.maximum(np.cumsum(opened) - partial, 0)[:length_s]


def most_at_once(starts_s: np.ndarray, ends_s: np.ndarray, length_s: int) -> PerSecond:
    """The most spans that were open at one moment of each second."""
    starts_s, ends_s = np.sort(starts_s[starts_s < length_s]), np.sort(ends_s)
    # The most is reached either as the second begins, or just as one of the spans starts.
    changes = np.zeros(length_s + 1, np.int64)
    for sign, times_s in ((1, starts_s), (-1, np.minimum(ends_s, length_s))):
        np.add.at(changes, np.ceil(times_s).astype(np.int64), sign)
    most = np.cumsum(changes)[:length_s]
    open_after = np.arange(1, len(starts_s) + 1) - np.searchsorted(ends_s, starts_s, "right")
    np.maximum.at(most, starts_s.astype(np.int64), open_after)
    return most
