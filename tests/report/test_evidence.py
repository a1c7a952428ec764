"""Each reason leads to the row or the chart that it rests on."""

import re
from html import unescape

import pytest

from loadeval.analysis.summary import summarize
from loadeval.analysis.verdict import Part, Status, finding
from loadeval.messages.phrase import phrase
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.report.html.evidence import Evidence
from loadeval.report.html.report import report_html
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, during


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """There are two outages, of which the second is the longer, and one drill cannot be run."""
    bot = Bot(error=during(10, 13, "http_503", otherwise=during(25, 31, "http_503")))
    simulation = Simulation(
        tmp_path_factory.mktemp("evidence"),
        bot,
        load={"users": 4, "think": "100ms"},
        gates=["latency.p99_ms < 500", "turns.failed < 1"],
        invariants=[
            {"name": "harmless", "forbid": "zzz"},
            {"name": "silent", "forbid": ".", "allow": 0.1},
        ],
        drills=[{"name": "too late", "at": "1h", "run": ["true"], "recover_within": "5s"}],
    )
    with Record(simulation.soak("40s").folder) as record:
        run = read_run(record)
        yield run, summarize(run)


def test_reasons_lead_to_their_own_rows(judged):
    page = report_html(*judged, "en")
    reasons = re.findall("<li>(.*?)</li>", page.partition('class="tiles"')[0], re.S)

    def reached(words):
        [reason] = [unescape(one) for one in reasons if words in unescape(one)]
        anchor = re.search('href="#(.*?)"', reason)[1]
        return unescape(re.search(f'<tr id="{anchor}">(.*?)</tr>', page, re.S)[1])

    assert "turns.failed < 1" in reached("turns.failed < 1")
    assert "silent" in reached("The invariant")
    assert "too late" in reached("The drill")
    assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall(' id="(.*?)"', page))


def test_the_longest_of_several_events_is_the_one_that_is_linked(judged):
    _, summary = judged
    [found] = [found for found in summary.findings if found.code == "incidents"]
    links = Evidence(summary, ["over_time"], ["errors"]).links(found)
    assert [link.anchor for link in links] == ["event-2", "chart-errors"]
    assert [link.anchor for link in Evidence(summary, [], ["errors"]).links(found)] == ["event-2"]


def test_a_reason_with_no_row_leads_to_a_section_that_the_page_has(judged):
    found = finding(Part.UP, Status.INCONCLUSIVE, phrase("finding.limit_cpu", cpu=0.99))
    for sections in (["tester", "tested"], ["tested"]):
        [link] = Evidence(judged[1], sections, []).links(found)
        assert link.anchor == sections[0]
