"""Each numbered folder was written by the release that introduced that format. Never edit them."""

import json
import shutil
from pathlib import Path

import pytest

from loadeval.core.manifest import FORMAT
from loadeval.record.store import Record
from tests.support.cli import loadeval

FIGURES = ("verdict", "coverage", "turns", "latency", "throughput", "dialogues", "suites")


def assert_holds(new, old):
    """A later release may add figures, but not lose or change one."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == pytest.approx(old)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_folder_in_each_format_opens_whole(tmp_path, number):
    folder = shutil.copytree(Path(__file__).with_name("formats") / str(number), tmp_path / "out")
    old = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").unlink()
    new = loadeval(tmp_path, "report", "out").summary
    assert_holds(new, {key: old[key] for key in FIGURES})
    assert new["stability"]["events"] == old["stability"]["events"] != []
    assert new["stability"]["resources"].keys() == old["stability"]["resources"].keys()
    assert (folder / "report.html").exists()
    with Record(folder) as record:
        assert {"trial", "slow", "failed", "ordinary"} == {t.kind for t in record.transcripts()}
