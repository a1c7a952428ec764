"""The report's words, charts and clauses."""

import re
from string import Formatter
from xml.etree import ElementTree

import numpy as np
import pytest

from loadeval.analysis.findings import WORDS, finding
from loadeval.analysis.summary import summarize
from loadeval.core.histogram import Histogram
from loadeval.messages.phrase import catalogue
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.report.html.chart import Band, Line, chart
from loadeval.report.html.report import report_html
from loadeval.report.html.sentences import Sentences
from loadeval.report.html.words import Words
from loadeval.standard.clauses import judge_clauses
from tests.support.runs import summary_of


def fields(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_both_languages_take_the_same_values():
    for table, entries in catalogue().items():
        for name, (english, chinese) in entries.items():
            if table not in ("finding", "trend"):
                assert fields(english) == fields(chinese), (table, name)


@pytest.mark.parametrize("code", WORDS)
def test_every_finding_has_chinese_words(code, faulty):
    known = {"owner": "nlu", "resource": "rss", "kind": "hang"}
    found = finding(code, **{name: known.get(name, 7) for name in fields(WORDS[code][1])})
    assert Sentences(Words("zh"), summary_of(faulty)).finding(found).endswith("。")


def test_a_chinese_report_words_the_evidence_too(faulty):
    summary = summary_of(faulty)
    say = Sentences(Words("zh"), summary)
    texts = "".join(map(say.finding, summary["findings"]))
    assert "运行 12分2秒后出现“假死”，持续 8秒：用户等待期间有 8秒没有任何回复。" in texts
    assert re.search(r"nlu 的物理内存持续增长。每分钟增长 1[34]\.?\d? MB", texts)  # 20,000 MB a day
    assert set(re.findall("[a-z]{4,}", texts)) == {"latency", "gateway", "http"}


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
    summary["gates"][0] |= {"value": 500.00004, "limit": 500}
    page = report_html(run, summary, "en")
    assert "<td>First token</td><td>1</td><td>321</td>" in page
    assert "<td>In replies</td><td>987,654</td>" in page and ">500.00004<" in page


def statuses(summary):
    return {clause.number: clause.status for clause in judge_clauses(summary)}


def met(summary):
    return {number for number, status in statuses(summary).items() if status == "met"}


def with_gate(summary, text, status="pass"):
    gate = {"gate": text, "path": text.split()[0].split("."), "default": False, "status": status}
    return summary | {"gates": [*summary["gates"], gate]}


def test_met_needs_the_scenarios_own_requirement_on_each_figure(healthy):
    summary = summary_of(healthy)  # it gates the banking suite's recall alone
    assert met(summary) == {"5.2", "5.5", "6.12", "7.2"}
    assert "6.1" in met(with_gate(summary, "suites.banking.precision >= 0.9"))
    for empty in ("suites.banking.precision >= 0", "suites.banking.precision <= 1"):
        assert "6.1" not in met(with_gate(summary, empty))
    failed = statuses(with_gate(summary, "suites.banking.precision >= 0.99", "fail"))
    assert failed["6.1"] == failed["7.1"] == "not_met"


def test_met_needs_enough_cases_a_whole_run_and_a_real_target(healthy):
    summary = summary_of(healthy)
    for figure in ("precision", "recall"):
        summary = with_gate(summary, f"suites.places.{figure} >= 0.9")
    assert "6.2" not in met(summary)  # 900 cases
    summary["suites"]["places"]["size"] = 1000
    assert "6.2" in met(summary)
    assert "7.2" not in met(with_gate(summary, "turns.failed < 1", "fail"))
    assert not met(summary | {"run": summary["run"] | {"demo": True}})
    assert met(summary | {"coverage": {"ended": "killed"}, "verdict": "inconclusive"}) == {"5.2"}


def test_stability_is_met_only_by_the_standards_test(healthy, faulty):
    summary = summary_of(healthy)
    assert statuses(summary)["7.3"] == "not_tested"
    assert statuses(summary_of(faulty))["7.3"] == "not_met"
    summary["stability"]["meets_standard"] = True
    assert statuses(summary)["7.3"] == "met"
