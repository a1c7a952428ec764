"""A control group as a source: a container, or a systemd unit."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from loadeval.core.errors import InputError
from loadeval.core.identity import LocalIdentity
from loadeval.core.lives import LifeEvent, WorkerExit, count_worker_exits
from loadeval.core.text import printable
from loadeval.core.window import ProcessEvent, Window
from loadeval.messages.phrase import Phrase, phrase
from loadeval.monitor.processes import cgroup, find
from loadeval.monitor.processes.cgroup import Cgroup
from loadeval.monitor.processes.cpu import CpuTime, TreeCpu
from loadeval.monitor.processes.identity import local_identity, start_of
from loadeval.monitor.processes.table import ProcessTable
from loadeval.monitor.processes.usage import TreeUsage
from loadeval.monitor.processes.worker_exits import WorkerExitCounter
from loadeval.monitor.source import identify, observe_all

_UNIT_SUFFIX = ".service"  # As for systemctl, a unit's name with no suffix is a service's.
# The kernel counts a kill before its process is gone, and freeing gigabytes may take this long.
KILL_TO_EXIT_S = 3.0


class CgroupSource:
    """Every process in a group, however it got there.

    Memory and CPU time are the kernel's own accounts, which miss nothing that is short-lived or
    not held open. The other gauges are read from the processes.
    """

    def __init__(self, name: str, path: str, processes: ProcessTable) -> None:
        self._name, self._table = name, processes
        self._group = _find_group(path)
        self._pids = set(self._group.pids())
        shown = printable(f"/{self._group.path.as_posix()}".removesuffix("."))
        if os.getpid() in self._pids:
            raise InputError(f"the cgroup {shown} holds the tester itself")
        if not self._pids:
            raise InputError(f"the cgroup {shown} holds no process that can be seen from here")
        self.description = phrase("cgroup.watched", path=shown)
        self._inode, self._oom_kills = self._group.inode(), self._group.oom_kills() or 0
        self._usage, self._workers = TreeUsage(), WorkerExitCounter()
        self._cpu = TreeCpu(count_reaped=False)
        self._identity: LocalIdentity | None = None
        # These kills are held until it is known whether they ended a worker or the whole group.
        self._held_kills, self._held_since_s = 0, 0.0

    def sample(self, window: Window, at_s: float) -> None:
        self._table.refresh(at_s)
        inode, pids = self._group.inode(), set(self._group.pids())
        if not self._held_kills:
            self._held_since_s = at_s
        self._held_kills += self._new_oom_kills(inode)
        has_lost_one = bool(self._pids - pids)
        if self._pids and (inode != self._inode or self._pids.isdisjoint(pids)):
            self._note_death(window, at_s, _cause(self._held_kills, bool(pids)))
        if pids and not self._pids:
            detail = phrase("cgroup.running_again")
            window.marks.append(ProcessEvent(at_s, LifeEvent.START, self._name, detail))
        self._inode, self._pids = inode, pids
        if pids:
            self._read_gauges(window, at_s)
            self._count_workers_exits(window, at_s, has_lost_one)
            self._identify(window)

    def close(self) -> None:
        """It holds nothing open."""

    def _identify(self, window: Window) -> None:
        """The oldest process stands for the group, since it outlives the workers that it starts."""
        members = self._usage.members
        if not (self._identity and self._identity.starts.keys() & members.keys()):
            by_age = sorted(members.values(), key=start_of)
            self._identity = local_identity(by_age[:1])
        identify(window, self._name, self._identity)

    def _new_oom_kills(self, inode: int | None) -> int:
        before = self._oom_kills if inode == self._inode else 0
        self._oom_kills = self._group.oom_kills() or 0
        return max(0, self._oom_kills - before)

    def _note_death(self, window: Window, at_s: float, cause: Phrase) -> None:
        window.marks.append(ProcessEvent(at_s, LifeEvent.EXIT, self._name, cause))
        self._pids, self._workers, self._held_kills = set(), WorkerExitCounter(), 0
        self._usage.restart()
        self._cpu.restart()

    def _read_gauges(self, window: Window, at_s: float) -> None:
        pids = [*sorted(self._pids), *self._zombies()]
        self._table.watched_pids.update(pids)
        gauges = self._usage.read(pids, at_s)
        if (memory := self._group.memory()) is not None:
            gauges |= {"memory": memory, "memory_limit": self._group.memory_limit()}
        if (cpu_s := self._group.cpu_s()) is not None:
            whole_group = {0: CpuTime(cpu_s, 0)}  # It stands as one member that never exits.
            if (cores := self._cpu.cores(whole_group, at_s)) is not None:
                gauges["cpu"] = cores
        observe_all(window, self._name, gauges)
        observe_all(window, self._name, self._table.gpus.used_by(pids))

    def _zombies(self) -> list[int]:
        """A group does not list them, but they are still its members' children."""
        children = {child for pid in self._pids for child in self._table.children(pid)}
        zombies = []
        for pid in children - self._pids:
            with suppress(psutil.Error):  # It has just been reaped.
                if not find.is_alive(psutil.Process(pid)):
                    zombies.append(pid)
        return zombies

    def _count_workers_exits(self, window: Window, at_s: float, has_lost_one: bool) -> None:
        exits, kills = self._workers.count_exits(self._usage.members, at_s), 0
        # A process that lived too briefly to be seen may be killed too.
        if exits or has_lost_one or at_s - self._held_since_s >= KILL_TO_EXIT_S:
            kills, self._held_kills = self._held_kills, 0
        count_worker_exits(window, self._name, WorkerExit.OUT_OF_MEMORY, at_s, kills)
        count_worker_exits(window, self._name, WorkerExit.OTHER, at_s, exits - kills)


def _cause(oom_kills: int, is_running: bool) -> Phrase:
    if oom_kills:
        return phrase("cgroup.out_of_memory")
    return phrase("cgroup.restarted") if is_running else phrase("cgroup.emptied")


def _find_group(given: str) -> Cgroup:
    """`given` is a path, with or without the mount, or the name of a group such as a unit's."""
    roots, path = cgroup.roots(), Path(given)
    if not roots:
        raise InputError(f"this host has no cgroups under {cgroup.MOUNT}")
    if ".." in path.parts or "\0" in given:
        raise InputError(f"the cgroup {printable(given)} is not a path under {cgroup.MOUNT}")
    for root in roots:
        below = path.relative_to(
            root.hierarchy if path.is_relative_to(root.hierarchy) else path.root
        )
        if os.path.isfile(root.hierarchy / below / "cgroup.procs"):
            return type(root)(root.hierarchy, below)
    for root in roots if "/" not in given else ():
        names = (given, given + _UNIT_SUFFIX)
        folders = (Path(folder) for folder, _, _ in os.walk(root.hierarchy))
        found = sorted(each.relative_to(root.hierarchy) for each in folders if each.name in names)
        if len(found) > 1:
            paths = printable(", ".join(f"/{each}" for each in found[: find.MAX_DESCRIBED]))
            raise InputError(f"several cgroups have that name: {paths}; give the path")
        if found:
            return type(root)(root.hierarchy, found[0])
    raise InputError(
        f"there is no cgroup {printable(given)} under {cgroup.MOUNT}; "
        "/proc/PID/cgroup gives the path of a process's own"
    )
