"""Shaped runs in virtual time, checked against the bot's own counts."""

import json
from collections import Counter

import numpy as np
import pytest
from pytest import approx

from loadeval.core.errors import InputError
from loadeval.report.terminal.plan import plan_lines
from loadeval.run import curve
from loadeval.run.plan import make_plan
from loadeval.scenario.timeline import Timeline
from tests.support import virtual_bot
from tests.support.cli import write_scenario
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot

STAGES = [
    {"for": "10s", "to": "100%"},
    {"for": "10s", "at": "100%"},
    {"for": "10s", "at": "300%", "name": "spike"},
    {"for": "10s", "at": "0%", "name": "rest"},
]
MEAN_LEVELS = [0.5, 1, 3, 0]  # Each is that of ten seconds, worked out by hand.
ONE_TURN = {"suites": [{"name": "intents", "function": "intent", "data": "cases.csv"}]}


class Counting(Bot):
    def __init__(self, latency_s=0.1):
        super().__init__(latency_s)
        self.turn_times_s, self.arrivals_s = [], []

    async def answer(self, conversation, held, at_s):
        if not conversation.trial:
            self.turn_times_s.append(at_s)
            self.arrivals_s += [at_s] * (conversation.turn == 1)
        return await super().answer(conversation, held, at_s)

    def in_flight(self, start_s, end_s):
        sent_s = np.array(self.turn_times_s)
        inside_s = np.minimum(sent_s + self.latency_s, end_s) - np.maximum(sent_s, start_s)
        return inside_s.clip(0).sum() / (end_s - start_s)

    def arrivals(self, start_s, end_s):
        # An arrival may start a millisecond early.
        return sum(start_s <= at_s + 0.002 < end_s for at_s in self.arrivals_s)


def shaped(folder, bot, reports=False, sections=ONE_TURN, **load):
    (folder / "cases.csv").write_text("text,intent\nhello,greet\nbye,leave\n")
    load = {"profile": STAGES} | load
    simulation = Simulation(folder, bot, reports=reports, load=load, **sections)
    simulation.judges_live = False
    return simulation


@pytest.mark.parametrize("workers", [1, 3])
def test_users_in_flight_follow_the_stages_and_repeat(tmp_path, workers):
    result = shaped(tmp_path, bot := Counting(), users=10, workers=workers).run("80s")
    measured = [bot.in_flight(at_s, at_s + 10) for at_s in range(0, 80, 10)]
    assert measured[:3] + measured[4:7] == approx([5, 10, 30] * 2, rel=0.02)
    # In a rest, only the turns that were in flight finish.
    assert not [at_s for at_s in bot.turn_times_s if at_s % 40 > 30.002]
    assert (result.verdict, result.events, result.coverage["gaps"]) == ("pass", [], [])
    assert result.summary["turns"]["total"] == bot.turns


@pytest.mark.parametrize("workers", [1, 3])
def test_arrivals_follow_the_stages_and_repeat(tmp_path, workers):
    result = shaped(tmp_path, bot := Counting(), rate=10, workers=workers).run("80s")
    measured = [bot.arrivals(at_s, at_s + 10) for at_s in range(0, 80, 10)]
    assert measured == [100 * level for level in MEAN_LEVELS * 2]
    assert (result.verdict, result.events) == ("pass", [])


@pytest.mark.parametrize("rate", [None, 10])
def test_a_resumed_run_carries_on_at_its_run_time(tmp_path, rate):
    simulation = shaped(tmp_path, bot := Counting(), users=10, rate=rate, workers=2)
    simulation.at(12, simulation.kill_tester)
    simulation.run("70s")
    simulation.resume(after_s=5)
    for at_s, level in zip(range(20, 70, 10), [3, 0, 0.5, 1, 3], strict=True):
        measured = bot.arrivals(at_s, at_s + 10) / 10 if rate else bot.in_flight(at_s, at_s + 10)
        assert measured == approx(10 * level, rel=0.02, abs=0.2)


def test_few_users_are_shared_out_among_more_workers_than_the_scenario_has_users(tmp_path):
    stages = [{"for": 5, "at": f"{percent}%"} for percent in (1, 70, 100, 250, 50)]
    result = shaped(tmp_path, bot := Counting(), users=2, workers=4, profile=stages).run("25s")
    measured = [bot.in_flight(at_s + 1, at_s + 5) for at_s in range(0, 25, 5)]
    assert measured == approx([1, 1, 2, 5, 1], rel=0.02)
    assert (result.verdict, result.progress.workers) == ("pass", 4)


@pytest.mark.parametrize("rate", [None, 1])
def test_users_finish_their_dialogues_and_give_up_their_connections(tmp_path, monkeypatch, rate):
    connected, counts = set(), []

    async def connect(channel, conversation):
        connected.update([] if conversation.trial else [channel])

    monkeypatch.setattr(virtual_bot._BotChannel, "open", connect)
    monkeypatch.setattr(virtual_bot._BotChannel, "reset", lambda one: connected.discard(one))
    simulation = shaped(tmp_path, bot := Counting(), sections={}, users=20, rate=rate, think="1s")
    for at_s in (29, 37):
        simulation.at(at_s, lambda: counts.append(len(connected)))
    result = simulation.run("78s")
    assert counts == [20 if rate else 60, 0]
    assert bot.right == len(bot.arrivals_s) and result.verdict == "pass"
    # A user who was only thinking of its opening leaves without it.
    assert rate or not bot.arrivals(30.01, 40)


def test_a_user_who_is_wanted_again_before_it_has_left_is_not_doubled(tmp_path):
    stages = [{"for": "4.5s", "at": "100%"}, {"for": "0.1s", "at": "0%"}]
    shaped(tmp_path, bot := Counting(latency_s=1), users=5, profile=stages).run("40s")
    assert bot.in_flight(0, 40) == approx(5, rel=0.02)


def test_long_rests_are_no_fault_in_a_soak(tmp_path):
    stages = [{"for": "130s", "at": 0}, {"for": "70s", "at": "100%"}]
    sections = ONE_TURN | {"gates": ["latency.p99_ms < 500 in every 1m"]}
    simulation = shaped(tmp_path, Bot(), sections=sections, users=4, think="2s", profile=stages)
    simulation.tick_s = 1
    result = simulation.soak("9m")
    parts = result.summary["parts"]
    assert [parts[part] for part in ("up", "fast", "right")] == ["pass"] * 3, result.codes
    assert (result.events, result.coverage["loaded_s"]) == ([], approx(9 * 60))


def test_too_few_users_for_the_peak_rate_are_the_testers_limit(tmp_path):
    sections = ONE_TURN | {"gates": ["latency.p99_ms < 200"]}
    result = shaped(tmp_path, Counting(), sections=sections, users=2, rate=10).run("40s")
    assert result.verdict == "inconclusive" and "limit_users" in result.codes


def test_a_curve_is_stretched_and_then_needs_no_file(tmp_path):
    rows = "".join(f"2029-12-0{day} 00:00,{n}\n" for day, n in enumerate([800, 400, 0, 0], 1))
    (file := tmp_path / "week.csv").write_text("time,requests\n" + rows)
    profile = {"file": "week.csv", "stretch": True}
    simulation = shaped(tmp_path, bot := Counting(), reports=True, rate=20, profile=profile)
    simulation.at(22, simulation.kill_tester)
    simulation.run("40s")
    file.unlink()
    result = simulation.resume(after_s=1)
    assert [bot.arrivals(at_s, at_s + 10) for at_s in range(0, 40, 10)] == [150, 50, 0, 100]
    assert "Arrivals a second" in (result.folder / "report.html").read_text()


def test_the_report_names_the_phases_as_text(tmp_path):
    stages = [{"for": 2, "at": "100%"}, {"for": 2, "at": "200%", "name": "<b>"}]
    result = shaped(tmp_path, Bot(), reports=True, users=2, profile=stages).run("8s")
    page = (result.folder / "report.html").read_text()
    assert page.count('<rect class="phase"') == 2 and page.count("&lt;b&gt;</text>") == 1


def test_an_eval_ignores_the_profile(tmp_path):
    stages = [{"for": "1h", "at": 0}, {"for": 1, "at": "100%"}]
    result = shaped(tmp_path, Bot(), users=2, profile=stages).eval()
    assert result.summary["turns"]["total"] == 2 and result.coverage["loaded_s"] < 1


def plan_of(folder, table=None, planned_s=60, **load):
    if table:
        (folder / "week.csv").write_text(table)
    return make_plan(write_scenario(folder, "http://bot", load=load), "run", planned_s, {})


def test_a_long_curve_is_averaged_into_fewer_points(tmp_path, monkeypatch):
    monkeypatch.setattr(curve, "MAX_POINTS", 4)
    table = "seconds,calls\n" + "".join(f"{10 * n},{n % 4}\n" for n in range(8))
    plan = plan_of(tmp_path, table, 80, profile={"file": "week.csv"})
    stored = json.loads(json.dumps(plan.manifest.scenario))["load"]["profile"]["points"]
    assert stored == [[0, 0.2], [20, 1], [40, 0.2], [60, 1], [80, 0.2]]
    assert Timeline(plan.scenario).level_at(90) == approx(0.6) and "averaged" in plan.notes[0]


@pytest.mark.parametrize(
    ("table", "error"),
    [
        (None, "week.csv"),
        ("seconds,a,b\n0,5,2\n60,3,9\n", "load.profile.column"),
        ("seconds,a\n0,5\n", "two times or more"),
        ("seconds,a\n0,0\n60,0\n", "nothing would be sent"),
        ("seconds,a\n0,5\n60,-3\n", "below 0, 1m"),
    ],
)
def test_a_bad_curve_is_refused(tmp_path, table, error):
    with pytest.raises(InputError, match=error):
        plan_of(tmp_path, table, profile={"file": "week.csv"})


def test_a_run_that_ends_before_a_phase_says_so(tmp_path):
    assert "never reaches: spike, rest" in plan_of(tmp_path, planned_s=15, profile=STAGES).notes[0]


def test_the_drawing_says_that_a_rest_has_no_load(tmp_path):
    assert list(plan_lines(plan_of(tmp_path, profile=STAGES).scenario))[-1].endswith("with no load")


def test_the_drawing_keeps_a_short_spike(tmp_path):
    stages = [{"for": "1d", "at": "50%"}, {"for": "1s", "at": "200%", "name": "spike"}]
    lines = list(plan_lines(plan_of(tmp_path, profile=stages).scenario))
    assert "peaks at 20 users" in lines[0] and "spike: from 1d for 1" in lines[-1]
    assert Counter(line.count("#") for line in lines if "|" in line) == {1: 6, 64: 2}
