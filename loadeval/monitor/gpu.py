"""NVIDIA GPUs through NVML. What the driver cannot tell is absent, never zero."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean

import pynvml

from loadeval.core.log import carrying_on
from loadeval.core.resources import HOST
from loadeval.core.window import Window

# Most hosts have no driver, and many devices do not offer every reading. Neither is news.
_EXPECTED_ERRORS = (
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND,
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED,
    pynvml.NVML_ERROR_NOT_SUPPORTED,
)


@dataclass
class _Device:
    index: int
    handle: object
    last_stamp: int = 0  # The driver's time for its latest sample of processes' use.


@dataclass
class _ProcessUse:
    """What each process uses, by its pid, over all devices."""

    listed: set[int] = field(default_factory=set)
    memory: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    busy: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    busy_is_known: bool = False


class GpuSource:
    """Each device's gauges, which belong to the host, and each process's share of them."""

    def __init__(self) -> None:
        self._devices: list[_Device] = []
        self._use = _ProcessUse()
        self._is_open = False
        with _asking_driver("find the GPUs"):
            pynvml.nvmlInit()
            self._is_open = True
            for index in range(pynvml.nvmlDeviceGetCount()):
                with _asking_driver("open a GPU"):
                    self._devices.append(_Device(index, pynvml.nvmlDeviceGetHandleByIndex(index)))

    def describe(self) -> list[str]:
        names = []
        for device in self._devices:
            with _asking_driver("read a GPU's name and size"):
                gigabytes = pynvml.nvmlDeviceGetMemoryInfo(device.handle).total / 2**30
                names.append(f"{pynvml.nvmlDeviceGetName(device.handle)} ({gigabytes:.0f} GB)")
        return names

    def sample(self, window: Window, at_s: float) -> None:
        # If this sample fails, `used_by` must give neither the last one nor half of this one.
        self._use, use = _ProcessUse(), _ProcessUse()
        for device in self._devices:
            with _asking_driver("read a GPU's memory"):
                used = pynvml.nvmlDeviceGetMemoryInfo(device.handle).used
                window.observe(HOST, f"gpu{device.index}_memory", used)
            with _asking_driver("read a GPU's utilisation"):
                percent = pynvml.nvmlDeviceGetUtilizationRates(device.handle).gpu
                window.observe(HOST, f"gpu{device.index}", percent / 100)
            with _asking_driver("list a GPU's processes"):
                _add_process_memory(device, use)
            with _asking_driver("read processes' use of a GPU"):
                _add_process_utilisation(device, use)
        self._use = use

    def used_by(self, pids: Collection[int]) -> dict[str, float]:
        """These processes' gauges at the last sample.

        There are none for processes that NVML does not list, as from inside a container.
        """
        use, gauges = self._use, {}
        if held := [use.memory[pid] for pid in pids if pid in use.memory]:
            gauges["gpu_memory"] = sum(held)
        if use.busy_is_known and not use.listed.isdisjoint(pids):
            gauges["gpu"] = sum(use.busy.get(pid, 0) for pid in pids)
        return gauges

    def close(self) -> None:
        if self._is_open:
            self._is_open, self._devices = False, []
            with _asking_driver("close the GPU driver"):
                pynvml.nvmlShutdown()


@contextmanager
def _asking_driver(doing: str) -> Iterator[None]:
    """Carries on past the driver's errors, and logs those that are not expected."""
    with carrying_on(doing, pynvml.NVMLError):
        try:
            yield
        except pynvml.NVMLError as error:
            if error.value not in _EXPECTED_ERRORS:
                raise


def _add_process_memory(device: _Device, use: _ProcessUse) -> None:
    for process in pynvml.nvmlDeviceGetComputeRunningProcesses(device.handle):
        use.listed.add(process.pid)
        if process.usedGpuMemory is not None:
            use.memory[process.pid] += process.usedGpuMemory


def _add_process_utilisation(device: _Device, use: _ProcessUse) -> None:
    try:
        samples = pynvml.nvmlDeviceGetProcessUtilization(device.handle, device.last_stamp)
    except pynvml.NVMLError as error:
        if error.value != pynvml.NVML_ERROR_NOT_FOUND:
            raise
        samples = []  # That error is how the driver says that the device was idle.
    percents = defaultdict(list)
    for sample in samples:
        percents[sample.pid].append(sample.smUtil)
        device.last_stamp = max(device.last_stamp, sample.timeStamp)
    use.busy_is_known = True
    for pid, values in percents.items():
        use.busy[pid] += fmean(values) / 100
