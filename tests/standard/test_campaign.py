"""`loadeval report RUN... --out DIR`."""

import csv
import html
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from loadeval.cli.report import app
from loadeval.core.errors import InputError
from loadeval.report.outputs import write_outputs
from tests.standard.campaigns import evidence, simulation
from tests.standard.test_audit import texts
from tests.support.runs import MARKUP
from tests.support.virtual_bot import Bot

FORMAT_1 = Path(__file__).parents[1] / "record" / "formats" / "1" / "finished"


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)


def text_of(folder):
    page = re.sub(r"<style.*?</style>", "", (folder / "report.html").read_text(), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_report_names_each_run_and_judges_each_item(passing, tmp_path):
    before, run = files_of(passing), evidence(passing)
    result = report(passing, passing, "--out", tmp_path / "new" / "all")
    text = text_of(tmp_path / "new" / "all")
    assert (result.exit_code, files_of(passing)) == (0, before)
    assert run.id in text and run.summary.digest in text and "counts once" in result.stdout
    assert "Recall at least 90% 100% Met" in text
    assert "Mean latency under 100 ms 50 ms Met" in text
    assert report(passing, "--out", tmp_path / "strict", "--strict").exit_code == 3
    with (tmp_path / "strict" / "text-times.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["row"]) for row in rows] == list(range(1, 3312))
    assert {(row["answered"], row["mean_ms"]) for row in rows} == {("1", "50.000")}


def test_runs_that_disagree_fail_the_campaign_and_say_so(passing, tmp_path):
    failing = simulation(tmp_path / "f", Bot(wrong_share=0.3)).eval().folder
    result = report(failing, passing, "--out", tmp_path / "all")
    assert (result.exit_code, "The runs disagree on 6.1" in result.stdout) == (1, True)
    assert re.search(r"6\.1 Intent understanding Not met", text_of(tmp_path / "all"))


def test_any_sort_of_run_is_reported_in_chinese_and_stays_text(passing, faulty, tmp_path):
    old = shutil.copytree(FORMAT_1, tmp_path / "old")
    assert report(passing, faulty, old, "--out", tmp_path / "all", "--lang", "zh").exit_code == 1
    text = text_of(tmp_path / "all")
    assert all(term in text for term in ("结果判定", "未判定", "负载时长", "语义理解吞吐率"))
    assert MARKUP in text and "<script" not in (tmp_path / "all" / "report.html").read_text()
    assert not re.search(r"\bthe [a-z]+", text)


def test_mistakes_are_refused_before_anything_is_written(passing, tmp_path):
    out = tmp_path / "all"
    with pytest.raises(InputError, match="add --out"):
        report(passing, passing)
    with pytest.raises(InputError, match="not a run's folder"):
        report(passing, tmp_path, "--out", out)
    with pytest.raises(InputError, match="holds a run"):
        report(passing, "--out", passing)
    with pytest.raises(InputError, match="cannot make the folder"):
        report(passing, "--out", passing / "summary.json")
    assert not out.exists()


def test_a_copy_counts_once_unless_it_differs(passing, tmp_path):
    copy = shutil.copytree(passing, tmp_path / "copy")
    assert "counts once" in report(passing, copy, "--out", tmp_path / "all").stdout
    scores = '{"items":["natural"],"scale":5,"sample":["1"],"sheets":{"a":{"natural":{"1":4}}}}'
    (copy / "ratings.json").write_text(scores)
    with pytest.raises(InputError, match="both hold run"):
        report(passing, copy, "--out", tmp_path / "all")
    report(copy, "--out", tmp_path / "all")
    assert "None set 4 of 5 Not judged" in text_of(tmp_path / "all")


@pytest.mark.parametrize(
    ("sections", "is_shown"),
    [
        ({}, True),
        ({"standard": False}, False),
        ({"suites": [], "dialogues": {}}, False),
        ({"suites": [], "dialogues": {}, "standard": True}, True),
    ],
)
def test_a_runs_report_has_the_clauses_with_suites_or_when_asked(tmp_path, sections, is_shown):
    folder = simulation(tmp_path, groups={"": texts(3, "hi")}, gates=[], **sections).eval().folder
    write_outputs(folder, strict=True)
    assert ("GB/T 41813.2" in text_of(folder)) == is_shown
