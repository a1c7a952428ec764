"""Counts the exits of a server's workers, and tells which were killed for memory."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil
from psutil import Process

from loadeval.monitor.processes.cgroup import oom_kills_around
from loadeval.monitor.processes.files import holds_a_socket

# A healthy bot may start a helper for each turn, and that helper's end is no worker's exit. A
# child is taken for a worker once it has outlasted any likely turn.
SURE_WORKER_AGE_S = 60.0
# One that looks like a worker need only have been seen in three samples running.
LIKELY_WORKER_AGE_S = 1.5


class WorkerExitCounter:
    def __init__(self) -> None:
        self._first_seen_s: dict[int, float] = {}
        self._workers: set[int] = set()

    def count_exits(self, running: Mapping[int, Process], at_s: float) -> int:
        """How many workers have exited since the last call, given the processes that now run."""
        exited = self._workers - running.keys()
        self._workers -= exited
        self._first_seen_s = {pid: self._first_seen_s.get(pid, at_s) for pid in running}
        for pid in running.keys() - self._workers:
            age_s = at_s - self._first_seen_s[pid]
            if age_s >= SURE_WORKER_AGE_S or (
                age_s >= LIKELY_WORKER_AGE_S and _looks_like_a_worker(running[pid])
            ):
                self._workers.add(pid)
        return len(exited)


def _looks_like_a_worker(process: Process) -> bool:
    """Whether it runs the same program as its parent, and holds a socket to serve from."""
    with suppress(psutil.Error, OSError):  # It has just exited, or belongs to another user.
        parent = process.parent()
        return parent is not None and parent.exe() == process.exe() and holds_a_socket(process)
    return False


class OomKills:
    """The kernel counts its kills by cgroup, and does not say which process each one was.

    Other programs may share the cgroup, so a kill is put down to a process only if that process
    was seen to exit in the same sample or the next.
    """

    def __init__(self, roots: Sequence[Process]) -> None:
        self._read_count = oom_kills_around(roots[0].pid if roots else None)
        self._settled = self._at_last_sample = self._read_count()

    def claim(self, exits: int) -> int:
        """How many of these exits were kills."""
        if not exits:
            return 0
        claimed = max(0, min(exits, self._read_count() - self._settled))
        self._settled += claimed
        return claimed

    def end_sample(self) -> None:
        """Kills that have gone unclaimed for a whole sample were of some other program."""
        self._settled = max(self._settled, self._at_last_sample)
        self._at_last_sample = self._read_count()
