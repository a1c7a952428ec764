"""The report's words and charts."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from loadeval.analysis.summary import summarize
from loadeval.core.histogram import Histogram
from loadeval.messages.phrase import render
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.report.html.chart import Band, Line, chart
from loadeval.report.html.report import report_html
from tests.support.runs import typed_summary


def test_a_chinese_report_words_the_evidence_too(faulty):
    texts = "".join(render(found.text, "zh") for found in typed_summary(faulty).findings)
    assert "最长的一次（假死）发生在运行 12分2秒时（2030-01-07 09:12:02 UTC）" in texts
    assert "150 个用户同时等待超过 1秒" in texts
    assert re.search(r"nlu 的物理内存持续增长。.*每分钟.* 1[34]\.?\d? MB", texts)  # 20,000 MB a day
    assert set(re.findall("[a-z]{4,}", texts)) == {"latency", "gateway", "events"}


def points(figure):
    paths = ElementTree.fromstring(figure).iter("path")
    return [np.array(re.findall(r"[\d.]+", p.get("d")), float).reshape(-1, 2) for p in paths]


def test_thinning_keeps_a_spike_a_dip_and_a_break():
    y = np.full(100_000, 50.0)
    y[25_000], y[75_000], y[40_000:45_000] = 100, 0, np.nan
    figure = chart("", [Line("", np.arange(len(y)), y)], x_ticks={0: "0", len(y): "end"})
    before, after = points(figure)
    width, height = after[:, 0].max(), after[:, 1].max()
    assert len(before) + len(after) < 600
    assert before[before[:, 1].argmin()] == pytest.approx([width / 4, 0], abs=1)
    assert after[after[:, 1].argmax(), 0] == pytest.approx(width * 0.75, abs=3)
    assert before[0, 1] == height / 2
    x = np.arange(50_000.0)
    x[1000] = np.nan  # as the report marks a gap
    assert len(points(chart("", [Line("", x, x)]))) == 2


def test_a_momentary_event_shows_and_no_data_draws_nothing():
    figure = chart("", [Line("", [0, 604_800], [1, 1])], bands=[Band(5, 5, "event")])
    assert float(ElementTree.fromstring(figure).find(".//*[@class='event']").get("width")) >= 2
    assert chart("", [Line("", [0, 1], [None, None]), Line("", [], [])]) == ""


def test_streaming_figures_and_close_misses_are_shown(healthy):
    with Record(healthy) as record:
        run = read_run(record)
        run.total.histograms["first_token", ""] = first = Histogram()
        first.record(np.array([321 * 10**6]))
        run.total.count("tokens", ("completion",), 987_654)
        summary = summarize(run)
    summary.gates[0].value = 500.00004
    page = report_html(run, summary, "en")
    assert "<td>First token</td><td>1</td><td>321</td>" in page
    assert "<td>In replies</td><td>987,654</td>" in page and ">500.00004 ms<" in page
