"""Every reading of time that decides when something happens.

Scheduling code is handed a `Clock`, so that a test can run a week in virtual time by giving it a
subclass that reads its event loop's time. Transports stamp replies with `perf_counter_ns` directly.
"""

import asyncio
import time
from collections.abc import Callable

NEVER = 2**62  # This is later than any stamp.
# Timers count whole milliseconds. A shorter wait could come back with the clock unchanged.
TIMER_STEP_S = 0.001
# Linux's monotonic clock stops while the host is suspended. On macOS it keeps counting.
_COUNTS_SUSPENSION = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Clock:
    """The host's own clocks."""

    def __init__(self) -> None:
        # Latency is measured with this. It is an attribute so that a call costs no Python frame.
        self.stamp_ns: Callable[[], int] = time.perf_counter_ns

    def elapsed_s(self) -> float:
        """Never steps with the wall clock, but does count the time that the host is suspended."""
        return time.clock_gettime(_COUNTS_SUSPENSION)

    def wall_s(self) -> float:
        """Seconds since the epoch. It may step, so no duration is taken from it during a run."""
        return time.time()

    def cpu_s(self) -> float:
        """The CPU time that this process has used."""
        return time.process_time()

    def new_event_loop(self) -> asyncio.AbstractEventLoop:
        """An event loop whose timers follow this clock."""
        return asyncio.new_event_loop()
