import json

import pytest

from loadeval.analysis.summary import summarize
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.report.outputs import write_outputs
from tests.support.week import Faults, simulate

MARKUP = '<img src="http://127.0.0.1:9/x" onerror="window.ran=1"></td><script>window.ran=1</script>'


def typed_summary(folder):
    with Record(folder) as record:
        return summarize(read_run(record))


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="session")
def healthy(tmp_path_factory):
    folder = simulate(tmp_path_factory.mktemp("healthy"), 1200)
    write_outputs(folder, strict=True)
    return folder


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """A leak, three events and a gap, with markup wherever a user or a bot can put text."""
    faults = Faults(leak_mb_per_day=20_000, events=True, gap=True, reply=MARKUP)
    sections = {"name": "<b>=a|b</b> @all\x1b", "system": {MARKUP: MARKUP}}
    gates = ["latency.max_ms < 5000", "dialogues.success_rate >= 0.9"]
    folder = simulate(tmp_path_factory.mktemp("faulty"), 2400, faults, gates=gates, **sections)
    write_outputs(folder, strict=True)
    return folder
