"""The tester's host: what it is, and how busy."""

import platform
import re
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil

from loadeval.monitor.gpu import Gpus


def describe_hardware() -> dict[str, Any]:
    model = platform.processor() or platform.machine()
    with suppress(OSError):
        if named := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            model = named[1]
    with closing(Gpus()) as gpus:
        return {
            "cpu": model,
            "cores": psutil.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
            "os": platform.platform(),
            "gpus": gpus.describe(),
        }


class Host:
    def __init__(self) -> None:
        self._before: tuple[float, float, float, float] | None = None

    def read(self, at_s: float) -> dict[str, float]:
        memory, times = psutil.virtual_memory(), psutil.cpu_times()._asdict()
        gauges = {"memory_used": memory.total - memory.available, "memory_total": memory.total}
        # Linux counts guests' time in `user` too.
        total = sum(spent for mode, spent in times.items() if not mode.startswith("guest"))
        idle = times["idle"] + times.get("iowait", 0)
        # Loopback's bytes are both sent and received here, and count once.
        moved = sum(
            card.bytes_sent + (0 if name in ("lo", "lo0") else card.bytes_recv)
            for name, card in psutil.net_io_counters(pernic=True, nowrap=False).items()
        )
        before, self._before = self._before, (at_s, total, idle, moved)
        rates: dict[str, float] = {}
        if before and total > before[1]:
            rates["cpu"] = min(max(1 - (idle - before[2]) / (total - before[1]), 0), 1)
        if before and at_s > before[0] and moved >= before[3]:
            rates["network"] = (moved - before[3]) / (at_s - before[0])
        return gauges | rates
