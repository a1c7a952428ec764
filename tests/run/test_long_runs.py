"""Days of load through the real worker loop in virtual time, checked against the bot's counts."""

from math import inf

import pytest
from pytest import approx

from tests.support.virtual import MB, Simulation
from tests.support.virtual_bot import Bot, FakeSampler, during

HOUR_S, DAY_S = 3600, 86400
DAY = pytest.param(1, marks=pytest.mark.timeout(600))
WEEK = pytest.param(7, marks=[pytest.mark.slow, pytest.mark.timeout(1200)])


@pytest.mark.parametrize("days", [DAY, WEEK])
def test_days_of_load_agree_with_the_bots_own_counts(tmp_path, days):
    outage_s, interrupt_s = days * DAY_S - 4 * HOUR_S, days * DAY_S - 2 * HOUR_S
    bot = Bot(
        latency_s=lambda at_s: 0.15 if int(at_s) % 10 == 0 else 0.05,
        error=during(outage_s, outage_s + 120, "refused"),
        wrong_share=0.02,
    )
    sampler = FakeSampler(rss=lambda at_s: 200 * MB + 48 * MB * at_s / DAY_S, handles=40)
    simulation = Simulation(
        tmp_path, bot, sampler, tick_s=1, reports=True, load={"users": 4, "think": "20s..40s"}
    )
    simulation.at(interrupt_s, simulation.interrupt)
    simulation.soak(f"{days}d")
    result = simulation.resume(after_s=300)

    turns, dialogues = result.summary["turns"], result.summary["dialogues"]
    assert result.coverage["loaded_s"] == approx(days * DAY_S)
    assert turns["total"] == bot.turns == approx(days * DAY_S * 4 / 30.06, rel=0.01)
    assert turns["errors"] == {"refused": bot.errors["refused"]}
    outcomes = dialogues["outcomes"]
    assert (outcomes["success"], outcomes["wrong_value"]) == (bot.right, bot.wrong)
    latency = result.summary["latency"]
    mean_s = sum(s * count for s, count in bot.latencies_s.items()) / bot.latencies_s.total()
    assert latency["mean_ms"] == approx(1000 * mean_s, rel=0.002)
    assert (latency["p50_ms"], latency["p99_ms"]) == approx((50, 150), rel=0.002)
    assert set(bot.first_turns.values()) == {1}  # No session id came twice.

    [gap] = result.coverage["gaps"]
    assert (gap["start_s"], gap["end_s"]) == approx((interrupt_s, interrupt_s + 300), abs=3)
    assert {event["kind"] for event in result.events} == {"crash"}
    assert all(outage_s - 10 <= event["start_s"] < outage_s + 120 for event in result.events)
    resources = result.summary["stability"]["resources"]["bot"]
    assert (resources["rss"]["verdict"], resources["handles"]["verdict"]) == ("growing", "stable")
    assert resources["rss"]["pace_per_day"] == approx(48 * MB, rel=0.02)
    assert result.verdict == "fail" and (result.folder / "report.html").exists()


@pytest.mark.parametrize("tick_s", [0.05, 1])
def test_a_hang_is_timed_whatever_the_tick_and_no_other_is_made_up(tmp_path, tick_s):
    """Nothing is answered between 60 s and 68 s. Each user sends again within 0.1 s of a reply."""
    bot = Bot(latency_s=lambda at_s: 68 - at_s if 60 <= at_s < 68 else 0.05)
    result = Simulation(tmp_path, bot, tick_s=tick_s, load={"users": 4, "think": "100ms"}).soak(
        "80s"
    )
    [hang] = result.events
    assert (hang["kind"], hang["start_s"], hang["end_s"]) == (
        "hang",
        approx(60, abs=0.25),
        approx(68, abs=0.25),
    )
    assert result.coverage["stalled_share"] * 80 == approx(8, abs=0.25)


def test_one_users_slow_reply_is_no_hang(tmp_path):
    """Its turn is sent at 60.5 s, and answered 8 s later. Its others take half a second."""
    bot = Bot(latency_s=during(60, 61, 8, otherwise=0.5))
    result = Simulation(tmp_path, bot, tick_s=1, load={"users": 1, "think": "5.6s"}).soak("3m")
    assert bot.latencies_s[8] == 1
    assert (result.events, result.coverage["stalled_share"], result.verdict) == ([], 0, "pass")


def test_a_bot_that_never_answers_times_out(tmp_path):
    bot = Bot(latency_s=during(5, inf, inf, otherwise=0.05))
    result = Simulation(tmp_path, bot, target={"timeout": "2s"}).run("20s")
    unanswered = bot.turns - bot.latencies_s.total()
    assert result.summary["turns"]["errors"] == {"timeout": unanswered} and unanswered >= 4


def test_a_suites_accuracy_is_the_bots_own(tmp_path):
    (tmp_path / "cases.csv").write_text("text,intent\nhello,greet\nbye,leave\n")
    bot, suite = Bot(wrong_share=0.3), {"name": "s", "function": "intent", "data": "cases.csv"}
    result = Simulation(tmp_path, bot, suites=[suite]).run("30s")
    assert result.summary["suites"]["s"]["accuracy"] == approx(bot.right / bot.turns)
    assert bot.wrong > 10
