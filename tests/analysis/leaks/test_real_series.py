"""Series from real systems. Each folder's SOURCE.md says what is true of them."""

import json

import numpy as np
import pytest

from loadeval.analysis.leaks.judge import Rules, judge
from loadeval.core.resources import KINDS
from tests.analysis.leaks.test_command import trend

pytestmark = pytest.mark.accuracy


def verdicts(path):
    return {name: one["verdict"] for name, one in json.loads(trend(path, "--json").stdout).items()}


@pytest.mark.parametrize("model", ["gpt-neo-125m_5s", "opt-125m_10s", "pythia-160m_1s"])
def test_language_models_that_age(public_data, model):
    found = verdicts(public_data / "llm-ageing" / f"monitoring{model}.csv")
    assert found["usedMemory"] == "growing"
    assert found["availableMemory"] != "stable"
    assert found["totalMemory"] == "stable"


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("rds_cpu_utilization_cc0c53", "inconclusive"),
        ("ec2_cpu_utilization_53ea38", "stable"),
        ("ec2_request_latency_system_failure", "stable"),
    ],
)
def test_cloud_services(public_data, name, verdict):
    assert verdicts(public_data / "nab" / f"{name}.csv") == {"value": verdict}


def resident_memory(path, minutes):
    rows = np.genfromtxt(path, delimiter=",", names=True)
    rows = rows[rows["seconds"] <= 60 * minutes]
    return judge(rows["seconds"], rows["rss_bytes"], Rules(KINDS["rss"]), (0, 60 * minutes)).verdict


def test_a_runtime_that_leaks_is_not_stable_wherever_its_recording_is_cut(public_data):
    folder = public_data / "runtime-recordings"
    paths = [*folder.glob("*-small.csv"), folder / "g1-big.csv", folder / "serial-big.csv"]
    assert len(paths) == 7
    for path in paths:
        found = [resident_memory(path, minutes) for minutes in range(10, 60, 5)]
        assert "stable" not in found, path.name
    assert [resident_memory(path, 55) for path in paths].count("growing") >= 6


def test_a_healthy_runtime_is_not_growing_after_55_minutes(public_data):
    folder = public_data / "runtime-recordings"
    paths = [*folder.glob("*-healthy.csv"), *folder.glob("*-cache.csv")]
    assert len(paths) == 9
    assert "growing" not in {resident_memory(path, 55) for path in paths}
