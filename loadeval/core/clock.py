"""The clock of run time."""

import time

NEVER = 2**62  # later than any reading of perf_counter_ns


def elapsed_s() -> float:
    """Never steps with the wall clock, but does count the time that the host is suspended."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.clock_gettime(time.CLOCK_MONOTONIC)  # on macOS this one counts sleep
