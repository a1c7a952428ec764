"""The report's words and charts."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec import structs

from loadeval.analysis.summary import summarize
from loadeval.core.histogram import Histogram
from loadeval.messages.formatting import percent
from loadeval.messages.phrase import render
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.report.explain import success_notes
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


@pytest.fixture(scope="module")
def judged(healthy):
    with Record(healthy) as record:
        run = read_run(record)
        return run, summarize(run)


def words_of(page, start, end):
    part = page[page.index(start) :].partition(end)[0]
    return " ".join(re.sub(r"<.*?>", "", part).split())


@pytest.mark.parametrize(
    ("system", "words"),
    [
        ({}, "No name or version was given."),
        ({"Hardware": "2.5 GHz"}, "Hardware: 2.5 GHz No version was given."),
        ({"Name": "Ada", "Build": "7f3c"}, "Name: Ada; Build: 7f3c Dates"),
        ({"Product": "Ada 4.2.0"}, "Product: Ada 4.2.0 Dates"),
        ({"软件版本": "四"}, "软件版本: 四 Dates"),
    ],
)
def test_the_first_screen_gives_the_version_or_says_that_there_is_none(judged, system, words):
    run, summary = judged
    run = replace(run, scenario=structs.replace(run.scenario, system=system))
    shown = words_of(report_html(run, summary, "en"), "<h1>", 'class="verdict')
    assert words in shown and "Nothing: the load had no gap" in shown


@pytest.mark.parametrize(
    ("rate", "outcomes", "words"),
    [
        (0.8, {"success": 80}, []),
        (0.8, {"success": 16, "not_judged": 80}, ["of the 20 dialogues that were judged"]),
        (0.7, {"success": 80}, ["10 closed with no slots"]),
        (0.9, {"success": 0, "not_done": 90}, ["counts the 90 dialogues that held every value"]),
    ],
)
def test_a_success_rate_is_reconciled_with_the_outcomes(judged, rate, outcomes, words):
    figures = structs.replace(judged[1].dialogues, ended=100, success_rate=rate, outcomes=outcomes)
    notes = success_notes(figures)
    assert all(part in str(note) for part, note in zip(words, notes, strict=True))


def test_entities_are_scored_by_case_and_by_item_under_different_names(judged):
    run, summary = judged
    page, items = report_html(run, summary, "en"), summary.suites["places"].entities
    # The simulated bot misses some entities and adds none, so the two precisions must differ.
    assert items.precision == 1 > summary.suites["places"].precision
    shown = words_of(page, '<table class="numbers" id="by-item">', "</table>")
    assert "F1 by item" in shown and f"100%{percent(items.recall)}{percent(items.f1)}" in shown
