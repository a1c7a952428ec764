"""Counts what the users and the worker's timer did, second by second. See core/measures.py.

Arrays are added when windows merge, so a peak must be written only once. That is done when its
second is over, into whichever window is open then. Waits are counted at the same time, from their
own starts and ends, so the counts do not depend on how often the worker ticks.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil

import numpy as np

from loadeval.core import measures
from loadeval.core.meter import Meter
from loadeval.core.window import Window
from loadeval.worker.waits import PARKED, Silences, Times, Wait, most_at_once, time_within


def count_in_second(window: Window, name: str, workload: str, second: int, amount: int) -> None:
    """Makes no array for an amount of 0, since the analysis takes an array as a sign."""
    if amount:
        window.per_second(name, workload).add(second, amount)


class SecondCounter:
    def __init__(self, meter: Meter, start_s: float) -> None:
        self._meter = meter
        self.counted_to_s = start_s  # Waits and peaks have been written up to this run time.
        self._silences = Silences()
        self._worst_lag_ms: dict[int, int] = {}  # This is by second.

    def count_users(self, users: int, start_s: float, end_s: float) -> None:
        window = self._meter.window
        window.count("user_s", (), users * (end_s - start_s))
        for second in range(int(start_s), ceil(end_s)):
            inside_s = min(end_s, second + 1) - max(start_s, second)
            count_in_second(window, measures.USER_MS, "", second, round(1000 * users * inside_s))

    def note_lag(self, last_tick_s: float, due_s: float, now_s: float) -> None:
        """The lag counts in every second that may hold a turn that it delayed."""
        lag_ms = round(1000 * (now_s - due_s))
        if lag_ms >= measures.LEAST_LATE_MS:
            self._silences.add(due_s, now_s)
            for second in range(int(last_tick_s), int(now_s) + 1):
                self._worst_lag_ms[second] = max(self._worst_lag_ms.get(second, 0), lag_ms)

    def count_up_to(self, end_s: float, waits: Iterable[Wait], zero_ns: int) -> None:
        """Writes the seconds before `end_s`, which is a whole second or the end of the load.

        `waits` are all that reach past `counted_to_s`. `zero_ns` is the stamp of run time 0.
        """
        stamps: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for workload, start_ns, end_ns in waits:
            stamps[workload].append((start_ns, end_ns))
        # A wait that is too young to have been listed began within the last of these seconds.
        oldest_s = end_s - measures.WAIT_AGES_S[0]
        for workload, pairs in stamps.items():
            starts, ends = (np.array(pairs, np.int64).T - zero_ns) / 1e9
            for second in range(int(self.counted_to_s), ceil(end_s)):
                edges = np.array([second, min(second + 1, end_s)])
                if workload == PARKED:
                    self._count_parked(second, starts, ends, edges)
                else:
                    self._count_waiting(workload, second, starts, ends, edges)
            if workload != PARKED:
                oldest_s = min(oldest_s, float(starts.min()))
        self._silences.forget_before(oldest_s)
        for second in range(int(self.counted_to_s), ceil(end_s)):
            lag_ms = self._worst_lag_ms.pop(second, 0)
            count_in_second(self._meter.window, measures.LATE_MS, "", second, lag_ms)
        self.counted_to_s = end_s

    def _count_parked(self, second: int, starts: Times, ends: Times, edges: Times) -> None:
        window = self._meter.window
        if parked_s := time_within(starts, ends, *edges):
            window.count("parked_s", (), parked_s)
            count_in_second(window, measures.PARKED_MS, "", second, round(1000 * parked_s))

    def _count_waiting(
        self, workload: str, second: int, starts: Times, ends: Times, edges: Times
    ) -> None:
        window = self._meter.window
        starts, ends, edges = map(self._silences.taken_out_of, (starts, ends, edges))
        for age_s in measures.WAIT_AGES_S:
            beyond_ms = round(1000 * time_within(starts + age_s, ends, *edges))
            if not beyond_ms:
                break
            peak = most_at_once(starts + age_s, ends, *edges)
            count_in_second(window, measures.most_waiting(age_s), workload, second, peak)
            count_in_second(window, measures.waiting_ms(age_s), workload, second, beyond_ms)
