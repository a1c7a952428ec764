"""What tells a process on this host from a later one that has the same pid."""

import os
from collections.abc import Iterable
from contextlib import suppress
from math import inf
from pathlib import Path

import psutil
from psutil import Process

from loadeval.core.identity import LocalIdentity
from loadeval.monitor.processes import find
from loadeval.monitor.processes.stat import read_stat


def local_identity(processes: Iterable[Process]) -> LocalIdentity:
    """The identity of a target that has restarted once any of these processes has gone."""
    starts, is_testers_child = {}, False
    for process in processes:
        with suppress(psutil.Error):  # It has just exited, which the next sample will report.
            starts[process.pid] = start_of(process)
            is_testers_child |= any(parent.pid == os.getpid() for parent in process.parents())
    return LocalIdentity(boot_id(), starts, is_testers_child)


def boot_id() -> str:
    with suppress(OSError):  # Only Linux has this file.
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


def still_runs(pid: int, start: float) -> bool:
    with suppress(psutil.Error):
        process = Process(pid)
        return find.is_alive(process) and start_of(process) == start
    return False


def start_of(process: Process) -> float:
    """When it started, in a unit that depends on the system. It is infinite if it has gone."""
    if psutil.LINUX:
        stat = read_stat(process.pid)
        return float(stat.start_ticks) if stat else inf
    with suppress(psutil.Error):
        return process.create_time()
    return inf
