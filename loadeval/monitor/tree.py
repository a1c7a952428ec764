"""The resources of a process and its descendants, taken together."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from time import thread_time
from typing import TypeVar

import psutil
from psutil import Process

T = TypeVar("T")


class Throttle:
    """Spaces out a reading whose cost grows with the target, to `share` of a core."""

    def __init__(self, share: float = 0.003) -> None:
        self._share = share
        self._due_s = -float("inf")

    def run(self, at_s: float, read: Callable[[], T]) -> T | None:
        if at_s < self._due_s:
            return None
        began = thread_time()
        try:
            return read()
        finally:
            self._due_s = at_s + min((thread_time() - began) / self._share, 10)


class Family:
    """Who is whose child. Unlike psutil's `children`, it reads each process only once."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}
        self._children: dict[int, list[int]] = {}

    def refresh(self) -> None:
        pids = set(psutil.pids())
        gone = self._parents.keys() - pids
        self._parents = {
            pid: parent for pid, parent in self._parents.items() if gone.isdisjoint((pid, parent))
        }
        for pid in pids - self._parents.keys():
            with suppress(psutil.Error):
                self._parents[pid] = Process(pid).ppid()
        self._children = defaultdict(list)
        for pid, parent in self._parents.items():
            self._children[parent].append(pid)

    def under(self, roots: Iterable[int], without: Collection[int]) -> list[int]:
        """`roots` and their descendants, parents first, less the branches that start `without`."""
        pids = list(roots)
        seen = {*pids, *without}
        for pid in pids:
            children = [child for child in self._children.get(pid, ()) if child not in seen]
            seen.update(children)
            pids += children
        return pids


class Tree:
    def __init__(self, *, count_reaped: bool = True) -> None:
        self._count_reaped = count_reaped
        self._members: dict[int, Process] = {}
        self._times: dict[int, tuple[float, float]] = {}  # CPU: its own, its reaped children's
        self._owed = 0.0
        self._at_s: float | None = None
        self._overlap: tuple[list[int], float] = ([], 0.0)
        self._sockets: int | None = None
        self._memory_limit: float | None = None
        self._overlap_pace, self._sockets_pace = Throttle(), Throttle()

    def restart(self) -> None:
        """Call when the roots change: a new root's past CPU time is not this second's."""
        self._at_s = self._memory_limit = None

    def read(self, pids: list[int], at_s: float) -> dict[str, float]:
        members, times = {}, {}
        sums: dict[str, float] = defaultdict(float)
        headroom = []
        for pid in pids:
            with suppress(psutil.Error, OSError):
                process = self._members.get(pid) or Process(pid)
                with process.oneshot():
                    cpu, memory = process.cpu_times(), process.memory_info()
                    times[pid] = cpu.user + cpu.system, cpu.children_user + cpu.children_system
                    if not memory.vms:  # a zombie
                        continue
                    members[pid] = process
                    sums["rss"] += memory.rss
                    sums["vms"] += memory.vms
                    sums["threads"] += process.num_threads()
                handles = _handles(process)
                sums["handles"] += handles
                if psutil.LINUX and (limit := process.rlimit(psutil.RLIMIT_NOFILE)[0]) > 0:
                    headroom.append(limit - handles)
        self._members = members
        cores = self._cores(times, at_s)
        if not members:
            return {}
        if headroom:  # each process has its own limit, and the first to reach it fails
            sums["handles_limit"] = sums["handles"] + min(headroom)
        if (sockets := self._sockets_pace.run(at_s, self._count_sockets)) is not None:
            self._sockets = sockets
        self._memory_limit = self._memory_limit or _memory_limit(pids[0])
        rest = {
            "rss": self._without_overlap(sums["rss"], at_s),
            "cpu": cores,
            "sockets": self._sockets,
            "memory_limit": self._memory_limit,
        }
        return {name: value for name, value in {**sums, **rest}.items() if value is not None}

    def _cores(self, times: dict[int, tuple[float, float]], at_s: float) -> float | None:
        before, since_s = self._times, self._at_s
        self._times, self._at_s = times, at_s
        if since_s is None or at_s <= since_s:
            return None
        busy = reaped = 0.0
        for pid, (own, children) in times.items():
            own_before, children_before = before.get(pid, (0, 0))
            busy += max(0, own - own_before)
            reaped += max(0, children - children_before)
        # A reaped child's whole life passes to its parent, in this sample or the next. Only the
        # part not yet counted is new: its last moments, or all of a child too brief to be seen.
        counted = sum(sum(spent) for pid, spent in before.items() if pid not in times)
        reaped = max(0, reaped - self._owed)
        self._owed = max(0, counted - reaped)
        if self._count_reaped:
            busy += max(0, reaped - counted)
        return busy / (at_s - since_s)

    def _without_overlap(self, rss: float, at_s: float) -> float | None:
        """None when the members have changed and their shared pages are not yet counted again."""
        pids = list(self._members)
        if len(pids) == 1:
            return rss
        if (overlap := self._overlap_pace.run(at_s, self._count_overlap)) is not None:
            self._overlap = pids, overlap
        return max(0, rss - self._overlap[1]) if self._overlap[0] == pids else None

    def _count_overlap(self) -> float | None:
        """How many bytes the members' resident sizes count more than once."""
        shared, by_shares = [], 0
        for process in self._members.values():
            try:
                memory = process.memory_full_info()
                shared.append(max(0, memory.rss - memory.uss))
                by_shares += memory.rss - getattr(memory, "pss", memory.uss)
            except psutil.AccessDenied:
                return 0
            except (psutil.NoSuchProcess, OSError):
                return None
        # Both overstate it: one takes all shared pages to be the same pages, and the other gives
        # part of each library to strangers.
        return min(sum(shared) - max(shared), by_shares)

    def _count_sockets(self) -> int | None:
        found: set[object] = set()
        for pid, process in self._members.items():
            try:
                if not psutil.LINUX:
                    found.update((pid, each.fd) for each in process.net_connections("all"))
                    continue
                # Many times cheaper than psutil, which parses the whole host's socket tables.
                for number in os.listdir(f"/proc/{pid}/fd"):
                    with suppress(FileNotFoundError):
                        if (link := os.readlink(f"/proc/{pid}/fd/{number}")).startswith("socket:"):
                            found.add(link)
            except (psutil.Error, OSError):
                return None
        return len(found)


def _handles(process: Process) -> int:
    # From Linux 6.2 the folder's size is the count, which saves listing it.
    counted = os.stat(f"/proc/{process.pid}/fd").st_size if psutil.LINUX else 0
    return counted or process.num_fds()


def _memory_limit(pid: int) -> float:
    """The tightest of the host's memory and the limits of the control groups above `pid`."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller in ("", "memory"):
                name = "memory.limit_in_bytes" if controller else "memory.max"
                for folder in (Path(group), *Path(group).parents):
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        text = Path(f"/sys/fs/cgroup/{controller}{folder}/{name}").read_text()
                        limits.append(int(text))
    return min(limits)
