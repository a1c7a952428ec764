"""The tester's host: what it is, and how busy."""

import os
import platform
import re
from contextlib import closing, suppress
from math import ceil
from pathlib import Path
from typing import NamedTuple

import psutil

from loadeval.core.resources import HOST
from loadeval.core.window import Window
from loadeval.monitor.gpu import GpuSource

_LOOPBACK_INTERFACES = ("lo", "lo0")
# Inside a container, this holds its CPU quota and the period that the quota is for.
_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")


def usable_cores(cpu_limit: Path = _CPU_LIMIT) -> int:
    """A container, or `taskset`, may leave this process far fewer cores than the host has."""
    cores = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # There is no such file, or the quota is "max".
        quota, period = map(int, cpu_limit.read_text().split())
        cores = min(cores, ceil(quota / period))
    return cores


def describe_hardware() -> dict[str, str | int | list[str] | None]:
    with closing(GpuSource()) as gpus:
        return {
            "cpu": _cpu_model(),
            "cores": psutil.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
            "os": platform.platform(),
            "gpus": gpus.describe(),
        }


def _cpu_model() -> str:
    with suppress(OSError):  # Only Linux has this file.
        if named := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return named[1]
    return platform.processor() or platform.machine()


class _Counters(NamedTuple):
    """Totals since the host started."""

    at_s: float
    cpu_s: float
    idle_s: float
    network_bytes: float


class HostSource:
    """The whole host's memory, CPU and network."""

    def __init__(self) -> None:
        self._before: _Counters | None = None

    def sample(self, window: Window, at_s: float) -> None:
        memory = psutil.virtual_memory()
        window.observe(HOST, "memory_used", memory.total - memory.available)
        window.observe(HOST, "memory_total", memory.total)
        before, now = self._before, _read_counters(at_s)
        self._before = now
        if before is None:
            return
        if now.cpu_s > before.cpu_s:
            idle_share = (now.idle_s - before.idle_s) / (now.cpu_s - before.cpu_s)
            window.observe(HOST, "cpu", min(max(1 - idle_share, 0), 1))
        moved = now.network_bytes - before.network_bytes
        if now.at_s > before.at_s and moved >= 0:  # The total falls when an interface is removed.
            window.observe(HOST, "network", moved / (now.at_s - before.at_s))

    def close(self) -> None:
        """It holds nothing open."""


def _read_counters(at_s: float) -> _Counters:
    times = psutil.cpu_times()._asdict()
    # Linux counts guests' time in `user` too.
    cpu_s = sum(spent for mode, spent in times.items() if not mode.startswith("guest"))
    # Loopback's bytes are both sent and received here, and count once.
    network_bytes = sum(
        interface.bytes_sent + (0 if name in _LOOPBACK_INTERFACES else interface.bytes_recv)
        for name, interface in psutil.net_io_counters(pernic=True, nowrap=False).items()
    )
    return _Counters(at_s, cpu_s, times["idle"] + times.get("iowait", 0), network_bytes)
