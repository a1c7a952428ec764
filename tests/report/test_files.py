"""The files beside the report, each read back by another reader and checked against the summary."""

import csv
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hdrh.histogram import HdrHistogram
from hdrh.log import HistogramLogReader
from markdown_it import MarkdownIt

from loadeval.analysis.figures import InvariantFigures
from loadeval.analysis.verdict import Part, Status, finding
from loadeval.core.errors import InputError
from loadeval.core.histogram import Histogram
from loadeval.core.spreadsheet import text_row
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase
from loadeval.messages.plain import as_plain
from loadeval.record.intervals import interval_lines
from loadeval.record.load import read_run
from loadeval.record.store import Record, Writer
from loadeval.report.files.hlog import hlog_lines
from loadeval.report.files.junit import junit_xml
from loadeval.report.outputs import write_outputs
from tests.support.runs import summary_of, typed_summary

JAR = Path("/usr/share/java/hdrhistogram.jar")
FILES = {
    "report.html",
    "junit.xml",
    "latency.hlog",
    "summary.md",
    "timeseries.csv",
    "failed-cases.csv",
}


def read_hlog(path):
    whole, starts = HdrHistogram(1, 10**11, 3), []
    with closing(HistogramLogReader(str(path), whole)) as reader:
        while interval := reader.get_next_interval_histogram():
            starts.append(interval.get_start_time_stamp() / 1000)
            whole.decode_and_add(interval.encode())
    return whole, starts


@pytest.mark.parametrize("most_rows, intervals", [(4000, 240), (100, 41)])
def test_hdrh_reads_the_summarys_percentiles(faulty, tmp_path, monkeypatch, most_rows, intervals):
    monkeypatch.setattr("loadeval.record.load.MAX_RAW_ROWS", most_rows)
    shutil.copy(faulty / "record.sqlite", tmp_path)
    latency = as_plain(write_outputs(tmp_path, strict=True).latency)
    whole, starts = read_hlog(tmp_path / "latency.hlog")
    assert (len(starts), starts[0]) == (intervals, 1_894_006_800)  # 2030-01-07 09:00 UTC
    assert whole.get_total_count() == latency["count"]
    for key, percent in {"p50_ms": 50, "p90_ms": 90, "p99_ms": 99, "p999_ms": 99.9}.items():
        assert whole.get_value_at_percentile(percent) == int(latency[key] * 1000)
    assert whole.values_are_equivalent(whole.get_max_value(), int(latency["max_ms"] * 1000))


def test_the_log_keeps_empty_intervals_and_extreme_values(healthy, tmp_path):
    with Record(healthy) as record:
        run = read_run(record)
    extreme = Histogram()
    extreme.record(np.array([1, 5000 * 10**9]))
    run.total = Window(1, 2, 1, histograms={("latency", "a"): extreme})
    intervals = interval_lines([Window(0, 1, 1), run.total])
    (tmp_path / "log").write_text("".join(hlog_lines(run, intervals)))
    whole, starts = read_hlog(tmp_path / "log")
    assert (len(starts), whole.get_total_count()) == (2, 2)
    assert whole.get_max_value() == pytest.approx(5e9, rel=1e-3)


@pytest.mark.skipif(not (JAR.exists() and shutil.which("java")), reason="no libhdrhistogram-java")
def test_the_java_reader_agrees(faulty):
    command = ["java", "-cp", JAR, "org.HdrHistogram.HistogramLogProcessor", "-csv"]
    command += ["-i", faulty / "latency.hlog", "-outputValueUnitRatio", "1000"]
    output = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    rows = [
        [float(cell) for cell in line.split(",")]
        for line in output.splitlines()
        if line[:1].isdigit()
    ]
    latency, by_share = summary_of(faulty)["latency"], {row[1]: row for row in rows}
    assert by_share[1.0][2] == latency["count"]
    assert by_share[0.5][0] == pytest.approx(latency["p50_ms"], abs=0.001)
    assert by_share[0.9][0] == pytest.approx(latency["p90_ms"], abs=0.001)


def test_the_time_series_adds_up(faulty):
    with (faulty / "timeseries.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    summary = summary_of(faulty)
    for column, total in {"turns": "total", "failed": "failed"}.items():
        assert sum(int(row[column]) for row in rows) == summary["turns"][total]
    assert max(float(row["max_ms"]) for row in rows) == summary["latency"]["max_ms"]
    assert float(rows[-1]["nlu:rss:min"]) > float(rows[100]["nlu:rss:max"]) > 2**31


def test_a_cell_is_never_a_formula():
    cells = ["=1+1", " @SUM(A1)", "-2", "+x", "\t=x", 'a "b",\nc']
    assert next(csv.reader([text_row(cells)])) == ["'" + cell for cell in cells[:5]] + cells[5:]


def results(xml):
    suite = ElementTree.fromstring(xml).find("testsuite")
    cases = {c.get("name"): [part.tag for part in c] for c in suite.iter("testcase")}
    assert int(suite.get("tests")) == len(cases)
    for total, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        assert int(suite.get(total)) == sum(tag in tags for tags in cases.values())
    return {name: tags[0] for name, tags in cases.items() if {"failure", "error"} & {*tags}}, cases


def test_junit_is_red_just_where_the_verdict_is(healthy, faulty):
    red, cases = results((healthy / "junit.xml").read_bytes())
    assert summary_of(healthy)["verdict"] == "pass" and not red
    assert list(cases)[:4] == ["up", "fast", "right", "steady"]
    assert {"latency.p99_ms < 500", "crash", "nlu rss", "gateway handles"} <= cases.keys()
    red, _ = results((faulty / "junit.xml").read_bytes())
    failed = ["up", "fast", "steady", "latency.max_ms < 5000", "crash", "hang", "errors", "nlu rss"]
    assert red == dict.fromkeys(failed, "failure")


def test_junit_counts_one_breach_in_the_singular(healthy):
    summary = typed_summary(healthy)
    summary.invariants["polite"] = InvariantFigures(breaches=1, rate=0.001, allow=0.01)
    assert "<system-out>1 breach</system-out>" in junit_xml(summary)


def test_an_inconclusive_run_is_not_green_in_junit(healthy):
    summary = typed_summary(healthy)
    text = phrase("finding.cut_short", share="", cause="\x00\uffff", when="", advice="")
    summary.findings = [finding(Part.UP, Status.INCONCLUSIVE, text)]
    summary.parts[Part.UP] = Status.INCONCLUSIVE
    assert results(junit_xml(summary).encode())[0] == {"up": "error", "cut_short": "error"}


def test_markdown_keeps_text_as_text(faulty):
    html = MarkdownIt("commonmark").enable("table").render((faulty / "summary.md").read_text())
    assert "<h2>FAIL: soak of &lt;b&gt;=a|b&lt;/b&gt; @\u200ball\\x1b, 600 users" in html
    assert re.findall(r"<t[hd]>(?:<strong>)?(\w+)", html)[:8] == [
        *("up", "fast", "right", "steady"),
        *("fail", "fail", "pass", "fail"),
    ]
    assert "(latency.max_ms &lt; 5000)</td>\n<td><strong>fail</strong></td>" in html
    assert re.search(r"\(turns\.\w+ &lt;=? [\d.]+, default\)</td>", html)
    assert html.count("<li>") == len(summary_of(faulty)["findings"])


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_run_killed_before_its_first_window_is_reported(healthy, tmp_path, lang):
    with Record(healthy) as record:
        Writer(tmp_path, record.manifest).close()
    assert write_outputs(tmp_path, lang, strict=True).verdict == "inconclusive"
    assert {path.name for path in tmp_path.iterdir()} == FILES | {"summary.json", "record.sqlite"}
    page = (tmp_path / "report.html").read_text()
    assert 'class="warning"' in page and 'class="badge met"' not in page


def test_a_report_that_cannot_be_written_does_not_lose_the_verdict(healthy, tmp_path, capsys):
    shutil.copy(healthy / "record.sqlite", tmp_path)
    write_outputs(tmp_path, reports=False)
    assert not FILES & {path.name for path in tmp_path.iterdir()}
    (tmp_path / "report.html").mkdir()
    assert write_outputs(tmp_path).verdict == "pass"
    assert "report.html was not written" in capsys.readouterr().err
    assert (tmp_path / "latency.hlog").exists() and not list(tmp_path.glob(".*"))
    with pytest.raises(InputError, match=r"report\.html"):
        write_outputs(tmp_path, strict=True)
