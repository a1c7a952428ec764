"""The series that rise by their nature: counters, and those that date a process's restarts."""

import re

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# In a table, `_total` alone may mean a sum over workers, whose rise would be a leak.
_COUNTER = re.compile(r"(seconds|requests|errors|(receive|transmit)_bytes)_total\b")
_UPTIME = re.compile(r"uptime([\W_]+(ms|s|secs?|seconds|minutes|hours|days))?\W*$")
_START_TIME = re.compile(r"start_time(_seconds)?$")
_RESTART_COUNT = re.compile(r"(restarts(_total)?|restart_?count)$")
# A start time follows corrections of the clock, which move it by a second or two.
_START_TOLERANCE_S = 2.0


def is_counter(name: str) -> bool:
    return bool(_COUNTER.search(name.casefold()))


def rates_of(times: Values, counts: Values) -> Values:
    """The rate since each count before. It is unknown across a fall, which is a restart."""
    known = np.isfinite(counts)
    rates = np.full(len(counts), np.nan)
    rates[known] = np.diff(counts[known], prepend=np.nan) / np.diff(times[known], prepend=np.nan)
    return np.where(rates >= 0, rates, np.nan)


def restarts_in(name: str, times: Values, values: Values) -> list[float] | None:
    """The times of the first rows after each restart, or None for any other sort of series."""
    name, known = name.casefold().partition("{")[0], np.isfinite(values)
    changes = np.diff(values[known])
    if _UPTIME.search(name):
        restarted = changes < 0
    elif _START_TIME.search(name):
        restarted = changes > _START_TOLERANCE_S
    elif _RESTART_COUNT.search(name):
        restarted = changes > 0
    else:
        return None
    return [float(at_s) for at_s in times[known][1:][restarted]]
