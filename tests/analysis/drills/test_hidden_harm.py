"""Harm that a change of load, a right status code or a healthy majority could hide."""

from math import inf
from random import Random

import pytest

from loadeval.core.window import ProcessEvent
from tests.analysis.drills.test_judge import LOAD, drill, frozen, simulate
from tests.support.virtual import VirtualClock
from tests.support.virtual_bot import Bot, FakeSampler, during

BRISK = {"users": 6, "think": "200ms..300ms"}


def profile(*stages):
    return {"profile": [{"for": length, "at": f"{level}%"} for length, level in stages]}


def outcome(result):
    [found] = result.summary["drills"]
    return found["status"], found["recovery_s"]


RISES = [(41, 100), (60, 130)]
ROSE_BEFORE = [(15, 130), (26, 100), (60, 130)]


@pytest.mark.parametrize(
    ("stages", "latency_s", "expected"),
    [
        (RISES, 0.05, ("pass", 0)),
        (RISES, during(40, inf, 0.5, 0.05), ("inconclusive", None)),
        (RISES, during(40, 48, 0.5, 0.05), ("pass", pytest.approx(8, abs=1))),
        (ROSE_BEFORE, during(15, 41, 0.05, 0.1), ("pass", 0)),
        (ROSE_BEFORE, during(40, inf, 0.5, 0.05), ("fail", None)),
    ],
    ids=["as fast", "slower", "slower for a while", "follows the load", "slower at like load"],
)
def test_a_load_that_rises_after_a_drill_hides_nothing(tmp_path, stages, latency_s, expected):
    result = simulate(tmp_path, Bot(latency_s), load=LOAD | profile(*stages)).run(80)
    assert outcome(result) == expected


@pytest.mark.parametrize(
    ("cpu_share", "expected"),
    [(0.5, ("pass", pytest.approx(3, abs=1))), (1, ("inconclusive", None))],
)
def test_a_saturated_tester_does_not_say_that_a_freeze_went_unnoticed(
    tmp_path, monkeypatch, cpu_share, expected
):
    monkeypatch.setattr(VirtualClock, "cpu_s", lambda clock: cpu_share * clock.elapsed_s())
    assert outcome(simulate(tmp_path, Bot(frozen(40, 43)), load=BRISK).run(70)) == expected


def test_the_errors_of_a_later_spike_are_not_the_drills(tmp_path):
    bot = Bot(error=during(10, 25, "http_503"), error_share=during(10, 12, 1, during(20, 25, 0.03)))
    load = BRISK | profile((20, 100), (5, 300), (60, 100))
    result = simulate(tmp_path, bot, [drill(10, 8)], load=load).run(35)
    assert outcome(result) == ("pass", pytest.approx(2, abs=1))
    assert 0 < result.summary["drills"][0]["turns_lost"] < bot.errors.total()


@pytest.mark.parametrize(
    ("wrong_share", "expected"),
    [
        (during(15, 23, 1), ("fail", pytest.approx(8, abs=1))),
        (during(15, inf, 0.25), ("fail", None)),
        (0.15, ("pass", 0)),
    ],
    ids=["for a while", "for good", "by habit"],
)
def test_wrong_answers_are_part_of_a_recovery(tmp_path, wrong_share, expected):
    result = simulate(tmp_path, Bot(wrong_share=wrong_share), [drill(15, 2)], load=BRISK).run(40)
    assert outcome(result) == expected


@pytest.mark.parametrize(("from_s", "expected"), [(15, ("fail", None)), (0, ("pass", 0))])
def test_a_bot_that_stays_slow_for_some_has_not_recovered(tmp_path, from_s, expected):
    draw = Random(1).random
    bot = Bot(lambda at_s: 0.16 if at_s > from_s and draw() < 0.24 else 0.02)
    assert outcome(simulate(tmp_path, bot, [drill(15, 5)], load=BRISK).run(35)) == expected


def test_a_lull_among_rare_failures_is_no_recovery(tmp_path):
    bot = Bot(error=during(15, 35, "http_503"), error_share=0.03)
    assert outcome(simulate(tmp_path, bot, [drill(15, 5)], load=BRISK).run(39)) == ("fail", None)


class Forgetful(Bot):
    """It loses each session at 15 s, or shows only the slot that it has just heard."""

    def __init__(self, wipes, shows_all):
        super().__init__()
        self._wipes, self._shows_all, self._last_s = wipes, shows_all, {}

    async def answer(self, conversation, held, at_s):
        if self._wipes and self._last_s.get(conversation.session, inf) < 15 <= at_s:
            held.clear()
        self._last_s[conversation.session], before = at_s, set(held)
        reply = await super().answer(conversation, held, at_s)
        if not self._shows_all:
            reply.slots = {slot: value for slot, value in held.items() if slot not in before}
        return reply


@pytest.mark.parametrize(("wipes", "shows_all"), [(True, True), (False, True), (False, False)])
def test_a_session_whose_slots_went_blank_did_not_survive(tmp_path, wipes, shows_all):
    result = simulate(tmp_path, Forgetful(wipes, shows_all), [drill(15, 5)], load=BRISK).run(25)
    [found] = result.summary["drills"]
    assert (result.verdict, found["sessions_survived"]) == ("pass", not wipes)
    assert ("noticed nothing" in found["reason"]) is not wipes


@pytest.mark.parametrize(
    ("bot", "delay_s"),
    [
        (Bot(error=during(52, 56, "http_500")), 12),
        (Bot(during(52, 58, 0.4, 0.05)), 12),
        (Bot(error=during(42, 56, "http_500")), None),
    ],
    ids=["outage", "slowness", "at once"],
)
def test_late_harm_that_a_drill_is_charged_with_is_named(tmp_path, bot, delay_s):
    gates = ["latency.p99_ms < 300 in every 5s"]
    result = simulate(tmp_path, bot, gates=gates, reports=True).run(70)
    [found] = result.summary["drills"]
    assert found["harm_after_command_s"] == pytest.approx(delay_s, abs=1.5)
    assert any("was charged" in note for note in result.summary["notes"]) is bool(delay_s)
    assert "pass: restart at 40s" in (result.folder / "summary.md").read_text()
    if not bot.errors:
        assert result.summary["gates"][0]["whole_run_value"] == pytest.approx(400, rel=0.02)


@pytest.mark.parametrize(("found_s", "verdict"), [(50, "pass"), (37, "fail")])
def test_a_death_among_missed_samples_is_the_drills_if_it_may_be(tmp_path, found_s, verdict):
    sampler = FakeSampler(rss=2**27)
    simulation = simulate(tmp_path, drills=[drill(40, 5)], sampler=sampler)
    death = ProcessEvent(33, "exit", "bot", found_s=found_s)
    simulation.at(found_s, lambda: sampler.events.append(death))
    assert simulation.run(60).summary["parts"]["up"] == verdict
