"""Ageing and spells, through the real worker loop in virtual time."""

import json
from random import Random

import pytest

from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, during

pytestmark = pytest.mark.accuracy
LOAD = {"users": 8, "think": "500ms..1500ms"}


def soak(folder, bot, **sections):
    simulation = Simulation(folder, bot, tick_s=1, **{"load": LOAD} | sections)
    simulation.judges_live = False
    return simulation.soak("10m")


def scattered(latency_s):
    random = Random(1)
    return lambda at_s: latency_s(at_s) * random.lognormvariate(0, 0.3)


def intents(folder, count=20):
    cases = [{"text": f"question {n}", "intent": f"topic_{n % count}"} for n in range(5 * count)]
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    return {
        "suites": [{"name": "s", "function": "intent", "data": "cases.jsonl"}],
    }


@pytest.mark.parametrize(
    ("latency_s", "fast"),
    [
        pytest.param(lambda at_s: 0.1 + 0.1 * at_s / 600, "fail", id="creeps"),
        pytest.param(during(400, 700, 0.16, 0.1), "fail", id="steps"),
        pytest.param(during(560, 700, 0.25, 0.1), "fail", id="steps late"),
        pytest.param(
            during(0, 60, 1, during(300, 700, 0.5, 0.05)), "fail", id="after a slow start"
        ),
        pytest.param(during(250, 300, 0.5, 0.1), "fail", id="a spell"),
        pytest.param(during(400, 700, 0.115, 0.1), "pass", id="15% slower"),
        pytest.param(during(400, 700, 0.008, 0.004), "pass", id="4 ms slower"),
        pytest.param(during(0, 400, 0.4, 0.1), "pass", id="gets faster"),
    ],
)
def test_a_slowdown_fails_by_its_size(tmp_path, latency_s, fast):
    result = soak(tmp_path, Bot(latency_s=scattered(latency_s)))
    parts = {"up": "pass", "fast": fast, "right": "pass", "steady": "not_asked"}
    assert result.summary["parts"] == parts, result.summary["reasons"]


def test_the_reason_gives_the_levels_and_the_time_of_a_step(tmp_path):
    result = soak(tmp_path, Bot(latency_s=during(400, 700, 0.2, 0.1)))
    (reason,) = result.summary["reasons"]
    assert "from 100 ms after the warm-up to 200 ms" in reason
    assert [(e["kind"], e["start_s"]) for e in result.events] == [
        ("slowdown", pytest.approx(400, abs=10))
    ]


def test_a_tail_that_grows_fails_while_the_median_holds(tmp_path):
    random = Random(1)
    bot = Bot(latency_s=lambda at_s: 0.05 + (at_s / 1000 if random.random() < 0.2 else 0))
    result = soak(tmp_path, bot)
    assert result.summary["parts"]["fast"] == "fail" and "p50" not in result.summary["reasons"][0]


def test_a_few_turns_that_become_very_slow_fail_by_the_mean(tmp_path):
    random = Random(1)
    bot = Bot(latency_s=lambda at_s: 3 if at_s > 300 and random.random() < 0.04 else 0.1)
    (reason,) = soak(tmp_path, bot).summary["reasons"]
    assert "mean latency" in reason


def test_a_spell_that_is_not_over_at_the_end_is_a_doubt_within_its_budget(tmp_path):
    bot = Bot(latency_s=during(592, 700, 0.5, 0.1))
    assert soak(tmp_path, bot, stability={"spell_share": 0.1}).codes == ["open_spell"]


def test_a_run_that_is_no_soak_is_not_judged_for_ageing(tmp_path):
    bot = Bot(latency_s=during(60, 700, 0.2, 0.1))
    result = Simulation(tmp_path, bot, tick_s=1, load=LOAD).run("2m")
    assert (result.verdict, result.summary["parts"]["fast"]) == ("pass", "not_asked")


def test_too_few_turns_to_show_ageing_is_only_a_note(tmp_path):
    result = soak(tmp_path, Bot(), load={"users": 1, "think": "20s"})
    assert result.verdict == "pass" and "too few turns" in result.summary["notes"][0]


def test_failures_that_rise_by_over_half_a_point_fail_under_the_gate(tmp_path):
    bot = Bot(error="http_500", error_share=during(400, 700, 0.015, 0.001))
    result = soak(tmp_path, bot, load={"users": 30, "think": "200ms..600ms"})
    assert result.summary["turns"]["error_rate"] < 0.01
    assert result.summary["parts"]["up"] == "fail" and "ageing" in result.codes


@pytest.mark.parametrize(
    ("wrong_share", "right"),
    [
        pytest.param(0.1, "pass", id="steady"),
        pytest.param(during(350, 700, 0.17, 0.05), "fail", id="falls"),
        pytest.param(during(250, 320, 0.6, 0.05), "fail", id="a spell"),
        pytest.param(0.3, "inconclusive", id="middling"),
        pytest.param(0.6, "fail", id="mostly wrong"),
    ],
)
def test_the_share_that_is_right(tmp_path, wrong_share, right):
    result = soak(tmp_path, Bot(wrong_share=wrong_share), **intents(tmp_path))
    assert (result.verdict, result.summary["parts"]["right"]) == (right, right)


def test_a_stated_requirement_settles_a_middling_share(tmp_path):
    gates = ["suites.s.accuracy >= 0.65"]
    assert soak(tmp_path, Bot(wrong_share=0.3), gates=gates, **intents(tmp_path)).verdict == "pass"


def test_one_label_of_a_hundred_that_is_lost_fails_by_name(tmp_path):
    def forget(reply, at_s):
        if at_s > 300 and reply.intent == "topic_7":
            reply.intent = "topic_8"

    result = soak(tmp_path, Bot(wrong_share=0.03, change_reply=forget), **intents(tmp_path, 100))
    assert result.codes == ["item_wrong"] and "'topic_7'" in result.summary["reasons"][0]


def test_a_label_that_was_always_wrong_is_no_ageing(tmp_path):
    def confuse(reply, _):
        reply.intent = reply.intent.replace("topic_7", "topic_8")

    assert soak(tmp_path, Bot(change_reply=confuse), **intents(tmp_path)).verdict == "pass"
