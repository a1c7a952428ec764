"""Reads Linux's control groups, of version 1 and of version 2.

The kernel's admin guide describes these files, in cgroup-v2.rst and cgroup-v1/memory.rst. A group
may be removed at any moment, so a file that cannot be read only means that a figure is not known.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MOUNT = Path("/sys/fs/cgroup")
# Version 2 is at the mount itself, or in this folder on a host that has both versions.
_BESIDE_VERSION_1 = "unified"


class Cgroup(ABC):
    """A group together with the groups inside it. `path` is relative to its hierarchy's root."""

    limit_file: str

    def __init__(self, hierarchy: Path, path: Path) -> None:
        self.hierarchy, self.path, self.folder = hierarchy, path, hierarchy / path

    def pids(self) -> list[int]:
        """The kernel lists no zombie. It lists a process of another pid namespace as 0."""
        listed = (_read(folder / "cgroup.procs").split() for folder in self._folders())
        return sorted({int(pid) for pids in listed for pid in pids} - {0})

    def inode(self) -> int | None:
        """This changes when the group is made anew. It is None while there is no such group."""
        with suppress(OSError):
            return self.folder.stat().st_ino
        return None

    def memory_limit(self) -> float:
        """The tightest of the host's memory and the limits of this group and of those above it."""
        limits = [
            _number(self.hierarchy / path / self.limit_file)
            for path in (self.path, *self.path.parents)
        ]
        return float(min([psutil.virtual_memory().total, *filter(None, limits)]))

    @abstractmethod
    def memory(self) -> int | None:
        """Its anonymous and shared memory and its swap, in bytes."""

    @abstractmethod
    def cpu_s(self) -> float | None:
        """The CPU time that its processes have ever used."""

    @abstractmethod
    def oom_kills(self) -> int | None:
        """How many of its processes the kernel has killed for memory, at any limit."""

    def _folders(self) -> Iterator[Path]:
        return (Path(folder) for folder, _, _ in os.walk(self.folder))


class CgroupV2(Cgroup):
    limit_file = "memory.max"

    def memory(self) -> int | None:
        stat = _table(self.folder / "memory.stat")
        if "anon" not in stat:  # The memory controller is not turned on for this group.
            return None
        swap = _number(self.folder / "memory.swap.current") or 0
        return stat["anon"] + stat.get("shmem", 0) + swap

    def cpu_s(self) -> float | None:
        micros = _table(self.folder / "cpu.stat").get("usage_usec")
        return None if micros is None else micros / 1e6

    def oom_kills(self) -> int | None:
        return _table(self.folder / "memory.events").get("oom_kill")


class CgroupV1(Cgroup):
    """Each controller has a hierarchy of its own, and `hierarchy` is the memory controller's."""

    limit_file = "memory.limit_in_bytes"

    def memory(self) -> int | None:
        stat = _table(self.folder / "memory.stat")
        if "total_rss" not in stat:
            return None
        # Here `rss` is only anonymous memory, and `total_` takes in the groups inside.
        return stat["total_rss"] + stat.get("total_shmem", 0) + stat.get("total_swap", 0)

    def cpu_s(self) -> float | None:
        nanos = _number(self.hierarchy.with_name("cpuacct") / self.path / "cpuacct.usage")
        return None if nanos is None else nanos / 1e9

    def oom_kills(self) -> int | None:
        # Unlike version 2, each group counts only the processes that are directly in it.
        tables = [_table(folder / "memory.oom_control") for folder in self._folders()]
        counts = [table["oom_kill"] for table in tables if "oom_kill" in table]
        return sum(counts) if counts else None


def roots() -> list[Cgroup]:
    """The root of each hierarchy that can be read, with the one that accounts for memory first."""
    if (MOUNT / "cgroup.controllers").exists():
        return [CgroupV2(MOUNT, Path())]
    both = CgroupV1(MOUNT / "memory", Path()), CgroupV2(MOUNT / _BESIDE_VERSION_1, Path())
    return [root for root in both if root.inode() is not None]


def memory_group_of(pid: int) -> Cgroup | None:
    """The group that the process's memory is charged to, or the nearest above it that shows."""
    paths = {}
    for line in _read(Path(f"/proc/{pid}/cgroup")).splitlines():
        _, controllers, listed = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), Path(listed.lstrip("/"))))
    for root in roots():
        # Version 2 has a single hierarchy, whose controller has no name.
        own = paths.get("memory" if isinstance(root, CgroupV1) else "")
        # A path that climbs is outside the tester's cgroup namespace, and so cannot be read.
        if own is not None and ".." not in own.parts:
            for path in (own, *own.parents):
                if (root.hierarchy / path / root.limit_file).exists():
                    return type(root)(root.hierarchy, path)
    return None


def memory_limit(pid: int) -> float:
    group = memory_group_of(pid)
    return group.memory_limit() if group else psutil.virtual_memory().total


def oom_kills_around(pid: int | None) -> Callable[[], int]:
    """Gives a reader of the kills for memory in the process's group, or else on the whole host.

    The reader still works once the process has gone, which is when it is needed.
    """
    group = memory_group_of(pid) if pid else None
    if group and group.path.parts and group.oom_kills() is not None:
        return lambda: group.oom_kills() or 0
    return lambda: _table(Path("/proc/vmstat")).get("oom_kill", 0)


def _read(path: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""


def _number(path: Path) -> int | None:
    """None too for the word "max", which means that there is no limit."""
    text = _read(path).strip()
    return int(text) if text.isdecimal() else None


def _table(path: Path) -> dict[str, int]:
    rows = (line.partition(" ") for line in _read(path).splitlines())
    return {name: int(value) for name, _, value in rows if value.isdecimal()}
