"""A worker's reading of run time: seconds since the run first started, gaps included."""

from loadeval.core.clock import Clock

# A smaller difference may only be the time that the supervisor's beat took to arrive.
_TOLERANCE_S = 0.5
# This is a tenth of a tick, so that a correction is never seen as lag or as a stall.
_CORRECTION_S = 0.005


class RunTime:
    def __init__(self, clock: Clock, start_s: float) -> None:
        self._elapsed_s = clock.elapsed_s
        self._zero_s = clock.elapsed_s() - start_s

    def now(self) -> float:
        return self._elapsed_s() - self._zero_s

    def follow(self, supervisor_s: float) -> None:
        """Moves a little toward the supervisor's time. Two hosts drift by seconds in a week."""
        ahead_s = self.now() - supervisor_s
        if abs(ahead_s) > _TOLERANCE_S:
            self._zero_s += _CORRECTION_S if ahead_s > 0 else -_CORRECTION_S
