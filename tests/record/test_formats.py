"""Each folder under formats/N was written by the release that introduced format N.

Never edit them.
"""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loadeval.core.manifest import FORMAT
from loadeval.record.store import Record
from tests.support.cli import loadeval

FORMATS = Path(__file__).with_name("formats")
FOLDERS = sorted(path.parent for path in FORMATS.glob("*/*/record.sqlite"))
FIGURES = ("verdict", "coverage", "turns", "latency", "throughput", "dialogues", "suites", "run")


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


def copy_of(written, tmp_path):
    """Copies the folder to `out`, and takes its summary out of it."""
    folder = shutil.copytree(written, tmp_path / "out")
    old = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").unlink()
    return folder, old


@pytest.mark.parametrize("written", FOLDERS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_folder_in_each_format_opens_whole_and_unchanged(tmp_path, written):
    folder, old = copy_of(written, tmp_path)
    new = loadeval(tmp_path, "report", "out").summary
    assert_holds(new, {key: old[key] for key in FIGURES})
    assert new["stability"]["events"] == old["stability"]["events"]
    assert new["stability"]["resources"].keys() == old["stability"]["resources"].keys()
    assert (folder / "report.html").exists()
    assert (folder / "record.sqlite").read_bytes() == (written / "record.sqlite").read_bytes()


def test_every_earlier_format_has_its_folders():
    assert {int(path.parent.name) for path in FOLDERS} >= set(range(1, FORMAT))


def test_format_1_keeps_its_transcripts_and_words_its_events_in_chinese(tmp_path):
    folder, old = copy_of(FORMATS / "1" / "failed", tmp_path)
    loadeval(tmp_path, "report", "out", "--lang", "zh")
    table = re.search('<table id="events".*?</table>', (folder / "report.html").read_text(), re.S)
    assert len(old["stability"]["events"]) == 3
    assert "1,281 轮中有 65 轮（5.1%）失败，主要是 http_503" in table[0]
    assert "were wrong" not in table[0]
    with Record(folder) as record:
        assert {"trial", "slow", "failed", "ordinary"} == {t.kind for t in record.transcripts()}


def test_an_interrupted_run_in_format_1_resumes(tmp_path):
    folder, old = copy_of(FORMATS / "1" / "interrupted", tmp_path)
    new = loadeval(tmp_path, "resume", "out", "--scenario", "out/loadeval.yaml").summary
    assert (old["coverage"]["ended"], new["coverage"]["ended"]) == ("interrupted", "finished")
    assert new["coverage"]["loaded_s"] == pytest.approx(old["coverage"]["planned_s"], abs=0.02)
    assert new["turns"]["ok"] > old["turns"]["ok"] and new["run"]["id"] == old["run"]["id"]
    with Record(folder) as record:
        assert record.total().phases["maintenance"] == pytest.approx(1)
        assert record.total().total("turns") == new["turns"]["total"]
    with closing(sqlite3.connect(folder / "record.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT,)
