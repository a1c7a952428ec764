"""The resources of a process and its descendants, taken together."""

import os
from collections import defaultdict
from contextlib import suppress

import psutil
from psutil import Process

from loadeval.core.log import carrying_on
from loadeval.monitor.processes.cpu import CpuTime, TreeCpu
from loadeval.monitor.processes.files import OpenFiles, list_open_files
from loadeval.monitor.processes.limits import TreeLimits
from loadeval.monitor.processes.memory import TreeMemory
from loadeval.monitor.processes.throttle import COUNTING_CORE_SHARE, Throttle

# A process may exit while it is read, and another user's hides its handles. Neither is news.
_EXPECTED_ERRORS = (
    psutil.NoSuchProcess,
    psutil.AccessDenied,
    FileNotFoundError,
    ProcessLookupError,
    PermissionError,
)


class TreeUsage:
    def __init__(self, *, count_reaped: bool = True) -> None:
        self._cpu = TreeCpu(count_reaped=count_reaped)
        self.members: dict[int, Process] = {}  # By pid, those that ran at the latest reading.
        self._memory, self._limits = TreeMemory(), TreeLimits()
        self._files: OpenFiles | None = None
        self._files_throttle = Throttle(COUNTING_CORE_SHARE)

    def restart(self) -> None:
        """Call this when the roots change, since what is known of the old ones no longer holds."""
        self._cpu.restart()
        self._memory, self._limits = TreeMemory(), TreeLimits()
        self._files, self._files_throttle = None, Throttle(COUNTING_CORE_SHARE)

    def read(self, pids: list[int], at_s: float) -> dict[str, float]:
        """The gauges of these processes, of which the first is a root."""
        sums, cpu_times = self._read_members(pids)
        cores = self._cpu.cores(cpu_times, at_s)
        if not self.members:
            return {}
        self._files = self._files_throttle.run(at_s, self._list_files) or self._files
        rss, files_in_memory = sums.pop("rss"), self._files.in_memory if self._files else {}
        gauges = {
            **self._memory.read(self.members, rss, files_in_memory, at_s),
            **sums,
            "processes": len(self.members),
            "zombies": len(cpu_times) - len(self.members),
            **self._limits.read(self.members, at_s),
        }
        if cores is not None:
            gauges["cpu"] = cores
        if self._files:
            gauges["sockets"] = len(self._files.sockets)
            if psutil.LINUX:
                gauges["disk_held"] = sum(self._files.deleted_on_disk.values())
        return gauges

    def _read_members(self, pids: list[int]) -> tuple[dict[str, float], dict[int, CpuTime]]:
        """The gauges that add up over processes, and each process's CPU time."""
        members, cpu_times, spare_handles = {}, {}, []
        sums: dict[str, float] = defaultdict(float)
        for pid in pids:
            with carrying_on("read a process", psutil.Error, OSError), suppress(*_EXPECTED_ERRORS):
                process = self.members.get(pid) or Process(pid)
                with process.oneshot():
                    cpu, memory = process.cpu_times(), process.memory_info()
                    reaped_s = cpu.children_user + cpu.children_system
                    cpu_times[pid] = CpuTime(cpu.user + cpu.system, reaped_s)
                    if not memory.vms:  # It is a zombie, which has a CPU time and nothing else.
                        continue
                    members[pid] = process
                    sums["rss"] += memory.rss
                    sums["vms"] += memory.vms
                    sums["threads"] += process.num_threads()
                handles = _count_handles(process)
                sums["handles"] += handles
                if psutil.LINUX and (limit := process.rlimit(psutil.RLIMIT_NOFILE)[0]) > 0:
                    spare_handles.append(limit - handles)
        if spare_handles:  # Each process has its own limit, and the first to reach it fails.
            sums["handles_limit"] = sums["handles"] + min(spare_handles)
        self.members = members
        return sums, cpu_times

    def _list_files(self) -> OpenFiles | None:
        """None if any member cannot be read."""
        with carrying_on("list open files", psutil.Error, OSError), suppress(*_EXPECTED_ERRORS):
            return list_open_files(self.members.values())
        return None


def _count_handles(process: Process) -> int:
    # From Linux 6.2 the folder's size is the count, which saves listing it. Before that it is 0.
    counted = os.stat(f"/proc/{process.pid}/fd").st_size if psutil.LINUX else 0
    return counted or process.num_fds()
