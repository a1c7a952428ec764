"""When conversations are due at a fixed rate. Arithmetic alone: a backlog takes no memory."""

from math import sqrt
from random import Random

from loadeval.scenario.root import Load


class Arrivals:
    """One worker's share. `due_ns` is the first arrival that no user has taken."""

    def __init__(self, load: Load, index: int, workers: int, start_ns: int, seed: int) -> None:
        assert load.rate
        self._start_ns, self._ramp_s = start_ns, float(load.ramp)
        self._gap_s = workers / load.rate
        self._random = Random(f"{seed}:{index}") if load.arrivals == "poisson" else None
        self._at_s = index / load.rate - (0 if self._random else self._gap_s)  # at the full rate
        self.due_ns = 0
        self.take()

    def take(self) -> int:
        taken = self.due_ns
        self._at_s += self._gap_s * (self._random.expovariate(1) if self._random else 1)
        at_s, ramp_s = self._at_s, self._ramp_s
        # Along the ramp the rate rises in a straight line.
        at_s = sqrt(2 * ramp_s * max(at_s, 0)) if at_s < ramp_s / 2 else at_s + ramp_s / 2
        self.due_ns = self._start_ns + round(at_s * 1e9)
        return taken
