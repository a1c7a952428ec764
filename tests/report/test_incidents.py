"""Periods, close-ups and samples, from whole runs in virtual time."""

import re
from math import inf

import pytest

from loadeval.analysis.close_ups import MOST_CHARTED, MOST_SHOWN, Incident, chosen_incidents
from loadeval.core.progress import Event, EventKind
from loadeval.record.store import Record
from loadeval.report.outputs import write_outputs
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, during

LOAD = {"users": 8, "think": "2s"}


def soak(folder, bot, duration="6m", **sections):
    return Simulation(folder, bot, tick_s=1, **{"load": LOAD} | sections).soak(duration)


def page(folder, lang="en"):
    write_outputs(folder / "out", lang, strict=True)
    return (folder / "out" / "report.html").read_text()


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """Turns are refused from 100 s, and hang from 320 s. The tester is killed between the two."""
    folder = tmp_path_factory.mktemp("troubled")
    bot = Bot(during(320, 330, inf, otherwise=0.05), during(100, 110, "refused"), wrong_share=0.1)
    simulation = Simulation(folder, bot, tick_s=1, load=LOAD)
    simulation.at(200, simulation.kill_worker)
    return folder, bot, simulation.soak("6m").summary


def test_periods_cover_the_run_and_add_up_to_it(troubled):
    _, _, summary = troubled
    periods = summary["periods"]
    assert [one["start_s"] for one in periods] == [0, *(one["end_s"] for one in periods[:-1])]
    for key in ("total", "failed"):
        assert sum(one["turns"][key] for one in periods) == summary["turns"][key]
    assert periods[0]["latency"].keys() == summary["latency"].keys()
    assert [bool(one["turns"]["failed"]) for one in periods] == [0, 1, 0, 0, 0, 1]


def test_each_close_up_has_a_conversation_from_its_own_moment(troubled):
    folder, _, _ = troubled
    html = page(folder)
    section = html.split('id="incidents"')[1].split("<h2")[0]
    refused, hung = section.split("<h3>")[1:]
    assert re.search(r"Connection refused</b>\s*· 2030-01-07 00:01:4\d UTC", refused)
    assert "at 2030-01-07 00:05:2" in hung and "Timed out" in hung and "had waited" in hung
    linked = set(re.findall(r'href="#(close-up-[^"]+)"', html))
    assert linked == set(re.findall(r'id="(close-up-[^"]+)"', html)) and len(linked) == 2


def test_a_wrong_dialogue_says_what_was_expected_in_both_languages(troubled):
    folder, _, _ = troubled
    assert re.search(r"\w+: expected [\w ]+, got something else", page(folder))
    assert re.search(r"应为 [\w ]+，实为 something else", page(folder, "zh"))


def test_samples_are_from_the_whole_run(troubled):
    folder, _, _ = troubled
    with Record(folder / "out") as record:
        for kind in ("slow", "ordinary", "failed"):
            thirds = {min(t.at_s // 120, 2) for t in record.transcripts() if t.kind == kind}
            assert thirds == {0, 1, 2}, kind
    section = page(folder).split('id="transcripts"')[1].split("<h2")[0]
    for shown in section.split("<h3>")[1:]:
        minutes = [int(minute) for minute in re.findall(r"· 2030-01-07 00:(\d\d)", shown)]
        assert min(minutes) < 2 and max(minutes) >= 4


def test_breaches_are_from_the_whole_run(tmp_path):
    soak(tmp_path, Bot(), "3m", invariants=[{"name": "no", "forbid": "Booked", "allow": 1}])
    shown = page(tmp_path).split('id="invariants"')[1].split("<h2")[0]
    assert {"00", "01", "02"} <= set(re.findall(r"· 2030-01-07 00:(\d\d)", shown))


@pytest.mark.parametrize(
    ("bot", "load", "said"),
    [
        ({}, {}, r"^Period 6 was not markedly worse than period 1 in median latency \(50"),
        (
            {"latency_s": during(130, inf, 0.4, otherwise=0.05)},
            {},
            r"^Period 6 was worse than period 1 in median latency \(400 ms against 50",
        ),
        # A change in the last seconds moves no median, so only its event can show it.
        ({"error": during(170, inf, "refused")}, {}, r"was worse .* events with no excuse \(1 "),
        (
            {"latency_s": during(150, inf, 0.4, otherwise=0.05)},
            {"profile": [{"for": "150s", "at": "50%"}, {"for": "30s", "at": "100%"}]},
            r"^Period 6 cannot be compared with period 1",
        ),
        ({}, {"ramp": "30s"}, r"than period 2 .*; period 1 had a different load"),
    ],
)
def test_the_sentence_on_the_last_against_the_first(tmp_path, bot, load, said):
    summary = soak(tmp_path, Bot(**bot), "3m", load=LOAD | load).summary
    assert re.search(said, summary["last_against_first"])


def test_of_500_incidents_those_that_fail_and_the_longest_are_shown():
    def incident(n, kind, length_s, fails):
        return Incident(n * 1000, n * 1000 + length_s, fails, {n: Event(kind, 0, 0, "")})

    hangs = [incident(n, EventKind.HANG, n, fails=n < 400) for n in range(499)]
    crash = incident(499, EventKind.CRASH, 0, fails=True)
    chosen = chosen_incidents([*hangs, crash])
    assert chosen == [*hangs[401 - MOST_SHOWN : 400], crash]
    assert [one for one in chosen if one.is_charted] == chosen[-MOST_CHARTED:]


def test_a_drill_and_the_outage_that_it_caused_are_one_close_up(tmp_path):
    drill = {"name": "restart", "at": "60s", "run": ["true"], "recover_within": "30s"}
    soak(tmp_path, Bot(error=during(61, 70, "refused")), "2m", drills=[drill])
    section = page(tmp_path).split('id="incidents"')[1].split("<h2")[0]
    [shown] = section.split("<h3>")[1:]
    assert 'id="close-up-drill-1"' in shown and 'id="close-up-event-1"' in shown
    assert "Drill “restart” at 2030-01-07 00:01:00" in shown and "Connection refused" in shown
