"""Phases, spikes and rests, in whole runs in virtual time."""

from collections import Counter

import pytest

from loadeval.analysis.summary import summarize
from loadeval.core.errors import InputError
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.report.figure_lines import figure_rows
from loadeval.report.html.report import report_html
from loadeval.scenario.gate import Gate
from tests.support.virtual import MB, Simulation, VirtualClock
from tests.support.virtual_bot import Bot, FakeSampler, during

CALM = {"for": "20s", "at": "100%", "name": "calm"}
SPIKE = {"for": "10s", "at": "300%", "name": "spike"}
REST = {"for": "10s", "at": "0%", "name": "rest"}


def simulation(folder, bot, *stages, workers=1, **sections):
    load = {"users": 6, "think": "0.2s..0.4s", "workers": workers, "profile": list(stages)}
    simulation = Simulation(folder, bot, load=load, **sections)
    simulation.judges_live = False
    return simulation


@pytest.mark.parametrize("workers", [1, 2])
def test_a_phase_shorter_than_a_window_has_exactly_the_turns_sent_in_it(tmp_path, workers):
    sent = Counter()

    def latency_s(at_s):
        is_spike = 3.37 <= at_s % 7.77 < 3.77
        sent[is_spike] += at_s > 0
        return 0.9 if is_spike else 0.02  # Each of the spike's turns ends after it.

    stages = [CALM | {"for": "3.37s"}, SPIKE | {"for": "0.4s"}, CALM | {"for": "4s"}]
    gates = ["latency.max_ms < 100 during calm", "latency.p50_ms < 100 during spike"]
    result = simulation(tmp_path, Bot(latency_s), *stages, workers=workers, gates=gates).run("15s")
    calm, spike = result.summary["phases"].values()
    assert spike["turns"]["total"] == spike["latency"]["count"] == sent[True] > 0
    assert calm["turns"]["total"] == result.summary["turns"]["total"] - sent[True]
    assert spike["coverage"]["loaded_s"] == pytest.approx(0.8)
    assert calm["answers"]["right_share"] == 1
    assert [gate["status"] for gate in result.summary["gates"][:2]] == ["pass", "fail"]
    assert result.summary["run"]["peak_users"] == 18


def test_a_gate_on_a_phase_leaves_the_default_gate_on_the_whole_run(tmp_path):
    bot = Bot(error=during(2, 18, "http_503"), error_share=0.2)
    gates = ["turns.error_rate < 0.5% during spike"]
    result = simulation(tmp_path, bot, CALM, SPIKE, gates=gates).run("30s")
    assert [gate["status"] for gate in result.summary["gates"][:2]] == ["pass", "fail"]


def test_a_phase_that_never_came_does_not_pass(tmp_path):
    gates = ["turns.failed == 0 during spike"]
    result = simulation(tmp_path, Bot(), CALM, SPIKE, gates=gates).run("10s")
    assert (result.verdict, result.codes) == ("inconclusive", ["phases.gate_no_data"])


def test_a_tester_that_was_the_limit_in_a_phase_leaves_only_its_gates_in_doubt(
    tmp_path, monkeypatch
):
    gates = ["latency.p99_ms < 100 during spike", "latency.p99_ms < 100 during calm"]
    run = simulation(tmp_path, Bot(), CALM, SPIKE | {"for": "1s"}, CALM, gates=gates)
    monkeypatch.setattr(VirtualClock, "cpu_s", lambda _: min(max(run.run_time(), 20), 21))
    spike, calm = run.run("30s").summary["gates"][:2]
    assert (spike["status"], spike["doubt"], calm["status"]) == ("inconclusive", "tester", "pass")


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ("latency.p99_ms < 800 during spoke", "no phase 'spoke'.*spike"),
        ("coverage.stalled_share < 1% during spike", "not for each phase"),
        ("stability.event_counts.hang == 0 during spike", "no 'stability' for a phase"),
        ("latency.p99_ms < 800 during spike or stop", "or stop"),
        ("latency.p99_ms < 800 during spike in every 5s", "cannot go with"),
    ],
)
def test_a_gate_that_no_phase_could_answer_is_refused(tmp_path, gate, cause):
    with pytest.raises(InputError, match=cause):
        simulation(tmp_path, Bot(), CALM, SPIKE, gates=[gate]).run("10s")


@pytest.mark.parametrize("written", ["lunch rush", "'lunch rush'", '"lunch rush" '])
def test_a_phase_may_have_any_name(written):
    assert Gate(f"latency.p99_ms < 800 during {written}").phase == "lunch rush"


@pytest.mark.parametrize(
    "spike", [[SPIKE], [{"for": "4s", "to": "300%"}, {"for": "6s", "to": "100%"}]]
)
def test_the_time_to_recover_from_a_spike_is_measured(tmp_path, spike):
    bot = Bot(during(20, 37, 0.3, 0.05), error=during(20, 33, "http_503"), error_share=0.3)
    (found,) = simulation(tmp_path, bot, CALM, *spike, CALM).run("50s").summary["spikes"]
    assert (found["status"], found["start_s"], found["end_s"]) == ("pass", 20, 30)
    assert found["recovery_s"] == found["latency_recovery_s"] == pytest.approx(7, abs=1)
    assert found["errors_recovery_s"] == pytest.approx(3, abs=1)


@pytest.mark.parametrize(
    ("length", "bot", "verdict", "codes"),
    [
        ("50s", Bot(during(20, 99, 0.15, 0.05)), "fail", ["phases.not_recovered"]),
        ("38s", Bot(during(20, 99, 0.15, 0.05)), "inconclusive", ["phases.not_yet_recovered"]),
        ("31s", Bot(during(20, 30, 0.15, 0.05)), "pass", []),
        ("30s", Bot(during(20, 30, 0.15, 0.05)), "pass", []),
    ],
)
def test_never_recovering_fails_once_there_was_time_to(tmp_path, length, bot, verdict, codes):
    result = simulation(tmp_path, bot, CALM, SPIKE, CALM).run(length)
    assert (result.verdict, result.codes) == (verdict, codes)


def test_a_spike_that_makes_turns_take_over_a_second_is_no_hang(tmp_path):
    bot = Bot(lambda at_s: 1.1 if 20 <= at_s % 50 < 30 else 0.08)
    assert simulation(tmp_path, bot, CALM, SPIKE, CALM).soak("130s").codes == []


def test_a_freeze_in_a_spike_is_still_a_hang(tmp_path):
    bot = Bot(lambda at_s: 30 - at_s if 21 <= at_s < 30 else 0.05)
    result = simulation(tmp_path, bot, CALM, SPIKE, CALM).soak("50s")
    assert (result.verdict, result.events[0]["kind"]) == ("fail", "hang")


def test_each_rest_shows_what_came_back_and_what_stayed(tmp_path):
    def memory(at_s):
        rounds, inside_s = divmod(at_s, 30)
        return MB * (100 + 20 * rounds + min(inside_s, 20) + 50 * (inside_s < 20))

    sampler = FakeSampler(rss=memory, handles=lambda at_s: 30 if at_s % 30 < 20 else 10)
    result = simulation(tmp_path, Bot(), CALM, REST, sampler=sampler).soak("120s")
    rests = [rest["resources"]["bot"] for rest in result.summary["rests"]]
    assert [rest["rss"]["at_rest"] / MB for rest in rests] == [120, 140, 160, 180]
    assert [rest["rss"]["since_last_rest"] for rest in rests] == [None, *[20 * MB] * 3]
    assert [rest["handles"]["came_back"] for rest in rests] == [20] * 4
    assert (result.verdict, result.codes) == ("fail", ["growing"])

    with Record(result.folder) as record:
        run = read_run(record)
        summary = summarize(run)
        assert "20 MB higher than in the rest before" in report_html(run, summary, "en")
        assert "比上次空闲时高 20 MB" in report_html(run, summary, "zh")
    assert {"phases", "rests"} <= dict(figure_rows(summary)).keys()
