"""Against a fake driver behind pynvml's own signatures and structures."""

from unittest.mock import create_autospec

import pynvml
import pytest

from loadeval.monitor.host import describe_hardware
from tests.monitor.conftest import read

GB = 2**30


def fake(monkeypatch, **functions):
    for name, function in functions.items():
        real = getattr(pynvml, f"nvml{name}")
        monkeypatch.setattr(pynvml, f"nvml{name}", create_autospec(real, side_effect=function))


def holding(pid, size):
    process = pynvml.nvmlStructToFriendlyObject(pynvml.c_nvmlProcessInfo_t(pid=pid))
    process.usedGpuMemory = size
    return process


@pytest.fixture
def bot(puppet, monkeypatch):
    """A process on both of two devices, beside a stranger."""
    bot = puppet()

    def utilisation(device, since):
        if since >= 20:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        rows = (bot.pid, 10, 20), (bot.pid, 20, 40), (1, 20, 50)
        return [pynvml.c_nvmlProcessUtilizationSample_t(*row) for row in rows]

    fake(
        monkeypatch,
        Init=None,
        Shutdown=None,
        DeviceGetCount=lambda: 2,
        DeviceGetHandleByIndex=lambda index: index,
        DeviceGetName=lambda _: "Card",
        DeviceGetMemoryInfo=lambda n: pynvml.c_nvmlMemory_t(total=80 * GB, used=(n + 5) * GB),
        DeviceGetUtilizationRates=lambda n: pynvml.c_nvmlUtilization_t(gpu=80 + n),
        DeviceGetComputeRunningProcesses=lambda _: [holding(bot.pid, 2 * GB), holding(1, GB)],
        DeviceGetProcessUtilization=utilisation,
    )
    return bot


def gpu_gauges(sampler, at_s, owner="bot"):
    return {name: value for name, value in read(sampler, at_s, owner)[0].items() if "gpu" in name}


def test_each_device_and_the_watched_process(bot, sampler):
    watching = sampler({"pid": bot.pid})
    assert gpu_gauges(watching, 0) == {"gpu_memory": 4 * GB, "gpu": 0.6}
    assert gpu_gauges(watching, 1) == {"gpu_memory": 4 * GB, "gpu": 0}
    devices = {"gpu0": 0.8, "gpu0_memory": 5 * GB, "gpu1": 0.81, "gpu1_memory": 6 * GB}
    assert gpu_gauges(watching, 2, "host") == devices
    assert describe_hardware()["gpus"] == ["Card (80 GB)"] * 2


def test_what_the_driver_cannot_tell_is_absent(bot, puppet, sampler):
    assert gpu_gauges(sampler({"pid": puppet().pid}), 0) == {}
    pynvml.nvmlDeviceGetComputeRunningProcesses.side_effect = lambda _: [holding(bot.pid, None)]
    unsupported = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    pynvml.nvmlDeviceGetProcessUtilization.side_effect = unsupported
    assert gpu_gauges(sampler({"pid": bot.pid}), 0) == {}


def test_no_driver_gives_no_gauge(sampler, monkeypatch):
    fake(monkeypatch, Init=pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    assert gpu_gauges(sampler(), 0, "host") == {}
    assert describe_hardware()["gpus"] == []


@pytest.mark.parametrize(
    "error", [pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST), UnicodeError("a garbled reply")]
)
def test_a_failing_driver_leaves_no_stale_share_and_stops_nothing(bot, sampler, caplog, error):
    watching = sampler({"pid": bot.pid})
    assert "gpu_memory" in read(watching, 0)[0]
    pynvml.nvmlDeviceGetComputeRunningProcesses.side_effect = error
    gauges, _ = read(watching, 1)
    assert ("rss" in gauges, "gpu_memory" in gauges) == (True, False)
    assert str(error) in caplog.text
