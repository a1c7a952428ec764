"""The CPU use of a group of processes whose members come and go."""

from typing import NamedTuple


class CpuTime(NamedTuple):
    own_s: float
    reaped_s: float  # What the children that it has reaped used in their whole lives.


class TreeCpu:
    """Counts each second of CPU time once, even that of a child too brief to be sampled."""

    def __init__(self, *, count_reaped: bool) -> None:
        self._count_reaped = count_reaped
        self._times: dict[int, CpuTime] = {}
        self._at_s: float | None = None
        # The time of members that have gone, which was counted but has yet to reach their parents.
        self._awaited_s = 0.0

    def restart(self) -> None:
        """Give no rate for the next sample, whose new members bring time from before it."""
        self._at_s = None

    def cores(self, times: dict[int, CpuTime], at_s: float) -> float | None:
        """The cores in use since the last call, given each member's time so far by its pid."""
        before, since_s = self._times, self._at_s
        self._times, self._at_s = times, at_s
        if since_s is None or at_s <= since_s:
            return None
        busy_s = reaped_s = 0.0
        for pid, now in times.items():
            then = before.get(pid, CpuTime(0, 0))
            busy_s += max(0, now.own_s - then.own_s)
            reaped_s += max(0, now.reaped_s - then.reaped_s)
        # A reaped child's whole life passes to its parent, in this sample or the next. Only the
        # part not yet counted is new: its last moments, or all of a child too brief to be seen.
        gone = [spent for pid, spent in before.items() if pid not in times]
        already_counted_s = sum(spent.own_s + spent.reaped_s for spent in gone)
        reaped_s = max(0, reaped_s - self._awaited_s)
        self._awaited_s = max(0, already_counted_s - reaped_s)
        if self._count_reaped:
            busy_s += max(0, reaped_s - already_counted_s)
        return busy_s / (at_s - since_s)
