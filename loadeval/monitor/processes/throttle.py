"""Spacing out a reading whose cost grows with the size of the target."""

from collections.abc import Callable
from math import inf
from time import thread_time
from typing import TypeVar

T = TypeVar("T")

MAX_PAUSE_S = 10.0  # However much a reading costs, it must not grow staler than this.
# Open files and shared pages cost more to count as a target grows. Each may take this of a core.
COUNTING_CORE_SHARE = 0.003


class Throttle:
    """Keeps a reading's CPU time to a share of one core."""

    def __init__(self, core_share: float) -> None:
        self._core_share = core_share
        self._due_s = -inf

    def run(self, at_s: float, read: Callable[[], T]) -> T | None:
        """The result of `read`, or None if it is not due yet."""
        if at_s < self._due_s:
            return None
        began_s = thread_time()
        try:
            return read()
        finally:
            cost_s = thread_time() - began_s
            self._due_s = at_s + min(cost_s / self._core_share, MAX_PAUSE_S)
