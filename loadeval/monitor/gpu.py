"""NVIDIA GPUs through NVML. What the driver cannot tell is absent, never zero."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pynvml


class Gpus:
    def __init__(self) -> None:
        self._devices: dict[int, Any] = {}
        self._seen: dict[int, int] = {}  # by device: the time stamp of its latest sample
        self._memory: dict[int, float] = {}  # by pid
        self._busy: dict[int, float] | None = None
        self._users: set[int] = set()
        self._open = False
        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            self._open = True
            for index in range(pynvml.nvmlDeviceGetCount()):
                with suppress(pynvml.NVMLError):
                    self._devices[index] = pynvml.nvmlDeviceGetHandleByIndex(index)

    def describe(self) -> list[str]:
        names = []
        for device in self._devices.values():
            with suppress(pynvml.NVMLError):
                gigabytes = pynvml.nvmlDeviceGetMemoryInfo(device).total / 2**30
                names.append(f"{pynvml.nvmlDeviceGetName(device)} ({gigabytes:.0f} GB)")
        return names

    def read(self) -> dict[str, float]:
        """Each device's gauges. Also takes the readings that `used_by` shares out."""
        gauges: dict[str, float] = {}
        self._memory, self._busy, self._users = defaultdict(float), None, set()
        for index, device in self._devices.items():
            with suppress(pynvml.NVMLError):
                gauges[f"gpu{index}_memory"] = pynvml.nvmlDeviceGetMemoryInfo(device).used
            with suppress(pynvml.NVMLError):
                gauges[f"gpu{index}"] = pynvml.nvmlDeviceGetUtilizationRates(device).gpu / 100
            with suppress(pynvml.NVMLError):
                for process in pynvml.nvmlDeviceGetComputeRunningProcesses(device):
                    self._users.add(process.pid)
                    if process.usedGpuMemory is not None:
                        self._memory[process.pid] += process.usedGpuMemory
            with suppress(pynvml.NVMLError):
                self._read_busy(index, device)
        return gauges

    def used_by(self, pids: Collection[int]) -> dict[str, float]:
        """Nothing for processes that NVML does not list, as from inside a container."""
        gauges = {}
        if held := [self._memory[pid] for pid in pids if pid in self._memory]:
            gauges["gpu_memory"] = sum(held)
        if self._busy is not None and not self._users.isdisjoint(pids):
            gauges["gpu"] = sum(self._busy.get(pid, 0) for pid in pids)
        return gauges

    def close(self) -> None:
        if self._open:
            self._open, self._devices = False, {}
            with suppress(pynvml.NVMLError):
                pynvml.nvmlShutdown()

    def _read_busy(self, index: int, device: Any) -> None:
        try:
            samples = pynvml.nvmlDeviceGetProcessUtilization(device, self._seen.get(index, 0))
        except pynvml.NVMLError as error:
            if error.value != pynvml.NVML_ERROR_NOT_FOUND:  # which means that it was idle
                raise
            samples = []
        percents = defaultdict(list)
        for sample in samples:
            percents[sample.pid].append(sample.smUtil)
            self._seen[index] = max(self._seen.get(index, 0), sample.timeStamp)
        self._busy = self._busy or {}
        for pid, values in percents.items():
            self._busy[pid] = self._busy.get(pid, 0) + sum(values) / len(values) / 100
