"""Incidents, through the real worker loop in virtual time. The bot's script is the truth."""

from math import inf

import pytest

from loadeval.core.errors import TurnError
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, FakeSampler, during

LOAD = {"users": 8, "think": "500ms..1500ms"}


def soak(folder, bot, duration="4m", **sections):
    simulation = Simulation(folder, bot, **{"load": LOAD, "tick_s": 0.25} | sections)
    simulation.judges_live = False
    return simulation.soak(duration)


def frozen(start_s, end_s):
    """Every turn that arrives in the span is answered at its end."""
    return lambda at_s: end_s - at_s + 0.05 if start_s <= at_s < end_s else 0.05


def spans(result):
    return [(e["kind"], e["start_s"], e["end_s"], e["excused"]) for e in result.events]


def near(seconds):
    return pytest.approx(seconds, abs=1.5)


@pytest.mark.parametrize(
    ("bot", "kind"),
    [
        (lambda: Bot(error=during(100, 140, "http_503")), "errors"),
        (lambda: Bot(error=during(100, 140, "refused")), "crash"),
        (lambda: Bot(latency_s=frozen(100, 140)), "hang"),
    ],
)
def test_an_outage_of_40_seconds_is_one_event_and_fails_up(tmp_path, bot, kind):
    result = soak(tmp_path, bot(), target={"timeout": "60s"})
    assert spans(result) == [(kind, near(100), near(140), "")]
    assert result.summary["parts"]["up"] == "fail"
    (reason,) = [r for r in result.summary["reasons"] if "incident" in r]
    assert "2030-01-07 00:01:4" in reason


@pytest.mark.parametrize("timeout_s", [5, 25])
def test_a_freeze_that_outlasts_the_timeout_is_one_hang(tmp_path, timeout_s):
    bot = Bot(latency_s=during(100, 170, inf, 0.05))
    result = soak(tmp_path, bot, target={"timeout": timeout_s})
    ((kind, start_s, end_s, _),) = spans(result)
    assert (kind, start_s) == ("hang", near(100))
    assert 170 <= end_s <= 171 + timeout_s  # The last turn that it swallowed must time out.


@pytest.mark.parametrize(
    ("share", "verdict", "excuse"), [(0.05, "pass", "budget"), (0.01, "fail", "")]
)
def test_brief_incidents_fail_only_when_together_they_pass_the_budget(
    tmp_path, share, verdict, excuse
):
    def latency_s(at_s):
        return max(frozen(100, 103)(at_s), frozen(200, 203)(at_s))

    result = soak(tmp_path, Bot(latency_s=latency_s), stability={"incident_share": share})
    assert spans(result) == [("hang", near(s), near(s + 3), excuse) for s in (100, 200)]
    assert result.verdict == verdict
    assert result.coverage["stalled_share"] == pytest.approx(6 / 240, rel=0.25)
    assert "events" in result.summary["stability"]["unmet"]


def test_the_scenarios_own_gate_sets_the_budget_for_stalls(tmp_path):
    bot = Bot(latency_s=frozen(100, 104))
    assert soak(tmp_path, bot, gates=["coverage.stalled_share <= 0.05"]).verdict == "pass"


def test_an_incident_that_is_not_over_at_the_end_fails_however_brief(tmp_path):
    bot = Bot(error=during(236, inf, "http_500"))
    result = soak(tmp_path, bot, stability={"incident_share": 0.5, "error_rate": 0.5})
    assert "open_incident" in result.codes and result.verdict == "fail"


def test_failures_that_last_to_the_end_are_one_event_and_no_wrong_answers(tmp_path):
    result = soak(tmp_path, Bot(error=during(150, inf, "http_503"), error_share=0.3))
    assert {event["kind"] for event in result.events} == {"errors"}


def test_one_slow_reply_is_no_incident(tmp_path):
    slow_turns = iter([9])
    bot = Bot(latency_s=lambda at_s: next(slow_turns, 0.05) if at_s > 100 else 0.05)
    result = soak(tmp_path, bot, load={"users": 1, "think": "1s"})
    assert (result.verdict, result.events, bot.latencies_s[9]) == ("pass", [], 1)


def test_a_workload_whose_every_turn_is_slow_is_no_incident(tmp_path):
    result = soak(tmp_path, Bot(latency_s=6), duration="10m", tick_s=1)
    assert (result.verdict, result.events) == ("pass", [])


def test_failures_that_are_rare_and_steady_are_no_incident(tmp_path):
    bot = Bot(error="http_500", error_share=0.004)
    result = soak(tmp_path, bot, load={"users": 20, "think": "200ms..600ms"})
    assert (result.verdict, result.events) == ("pass", []) and bot.errors["http_500"] > 20


def test_a_first_reply_that_waits_for_a_model_to_load_is_excused(tmp_path):
    result = soak(tmp_path, Bot(latency_s=frozen(0.01, 12)))
    assert (result.verdict, [e["excused"] for e in result.events]) == ("pass", ["warm_up"])


def test_a_death_fails_though_no_turn_was_lost(tmp_path):
    simulation = Simulation(tmp_path, sampler=FakeSampler(rss=2e8), load=LOAD)
    simulation.at(100, simulation.bot_exits)
    result = simulation.soak("4m")
    assert "died" in result.codes and result.summary["parts"]["up"] == "fail"


@pytest.mark.parametrize(
    ("events", "excuse"),
    [({"maintenance": ["95s..145s"]}, "maintenance"), ({"allow": {"errors": 1}}, "allowance")],
)
def test_an_excused_outage_fails_nothing_and_both_figures_are_given(tmp_path, events, excuse):
    bot = Bot(error=during(100, 140, "http_503"))
    result = soak(tmp_path, bot, events=events)
    assert (result.verdict, [e["excused"] for e in result.events]) == ("pass", [excuse])
    gate = next(gate for gate in result.summary["gates"] if "error_rate" in gate["gate"])
    assert (gate["value"], gate["whole_run_value"]) == (0, bot.errors["http_503"] / bot.turns)


def test_an_outage_that_outlasts_its_maintenance_fails(tmp_path):
    bot = Bot(error=during(100, 180, "http_503"))
    result = soak(tmp_path, bot, events={"maintenance": ["95s..140s"]})
    assert "long_incident" in result.codes


def test_an_allowance_covers_no_more_events_than_it_names(tmp_path):
    bot = Bot(error=during(60, 70, "http_503", during(160, 180, "http_503")))
    result = soak(tmp_path, bot, events={"allow": {"errors": 1}})
    assert (result.verdict, [e["excused"] for e in result.events]) == ("fail", ["", "allowance"])


def test_a_small_workload_that_is_down_among_busy_ones_is_an_incident(tmp_path):
    def refuse_cases(reply, at_s):
        if reply.intent and 60 < at_s < 200:
            raise TurnError("http_500", "as scripted")

    (tmp_path / "cases.csv").write_text("text,intent\nhello,greet\n")
    suites = [{"name": "rare", "function": "intent", "data": "cases.csv", "weight": 0.02}]
    load = {"users": 20, "think": "200ms..600ms"}
    result = soak(tmp_path, Bot(change_reply=refuse_cases), load=load, dialogues={}, suites=suites)
    assert result.summary["turns"]["error_rate"] < 0.01
    assert (
        result.summary["parts"]["up"] == "fail" and "in rare alone" in result.summary["reasons"][0]
    )


def test_lone_failures_in_light_traffic_add_up_to_an_incident(tmp_path):
    bot = Bot(error=during(2000, 3000, "http_500"), error_share=0.15)
    result = soak(tmp_path, bot, duration="2h", tick_s=1, load={"users": 1, "think": "2s"})
    assert "long_incident" in result.codes
    assert all(2000 <= event["start_s"] <= event["end_s"] <= 3001 for event in result.events)
