"""The host's processes, listed once a sample for all the sources that need them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

import psutil

from loadeval.monitor.gpu import GpuSource


class ProcessTable:
    """Who is whose child. Unlike psutil's `children`, it reads each process only once."""

    def __init__(self, gpus: GpuSource) -> None:
        self.gpus = gpus  # It knows each process's share of the GPUs.
        self.watched_pids: set[int] = set()  # Those that a watch has claimed in this sample.
        self.new_pids: set[int] = set()  # Those that have appeared since the sample before.
        self._parents: dict[int, int] = {}
        self._children: dict[int, list[int]] = {}
        self._refreshed_at_s: float | None = None

    def refresh(self, at_s: float) -> None:
        """List the processes, unless another source has already done so for this sample."""
        if at_s == self._refreshed_at_s:
            return
        pids = set(psutil.pids())
        self.new_pids = pids - self._parents.keys() if self._parents else set()
        gone = self._parents.keys() - pids
        # An orphan is given a new parent, so it is forgotten too and then read again.
        self._parents = {
            pid: parent for pid, parent in self._parents.items() if gone.isdisjoint((pid, parent))
        }
        for pid in pids - self._parents.keys():
            with suppress(psutil.Error):  # It has just exited, or is hidden from this user.
                self._parents[pid] = psutil.Process(pid).ppid()
        self._children = defaultdict(list)
        for pid, parent in self._parents.items():
            self._children[parent].append(pid)
        self.watched_pids = set()
        self._refreshed_at_s = at_s

    def parent(self, pid: int) -> int | None:
        return self._parents.get(pid)

    def children(self, pid: int) -> list[int]:
        return self._children.get(pid, [])

    def tree(self, roots: Iterable[int], without: Collection[int]) -> list[int]:
        """`roots` and their descendants, parents first, less the branches that start `without`."""
        pids = list(roots)
        seen = {*pids, *without}
        for pid in pids:  # The list grows as it is walked, which reaches each generation in turn.
            children = [child for child in self.children(pid) if child not in seen]
            seen.update(children)
            pids += children
        return pids
