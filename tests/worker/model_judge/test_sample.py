"""Which conversations a model judge is given, and the figures that come of them."""

import random

import pytest

from loadeval.core.errors import TurnError
from tests.worker.model_judge.support import right_share, varied


def test_a_text_only_agent_gets_a_success_rate(simulate):
    simulation = simulate(workload="dialogues", keys={"sample": "50%"})
    result = simulation.run("10s")
    dialogues, judge = result.summary["dialogues"], result.summary["judges"]["dialogues"]
    assert (result.verdict, dialogues["success_rate"], dialogues["system_accuracy"]) == (
        "pass",
        1,
        None,
    )
    assert dialogues["ended"] == judge["judged"] + judge["not_sampled"] > 1.3 * judge["judged"]


def test_a_slow_judge_samples_evenly_and_slows_no_user(simulate):
    """The second half's answers are all in the cache, which must not get them a larger share."""
    simulation = simulate(lambda right, at_s: varied(right, 0) if at_s < 30 else "Sorry.", None, 2)
    result = simulation.run("60s")
    judge, turns = result.summary["judges"]["faq"], simulation.bot.turns
    assert turns == pytest.approx(4 * 60 / 0.2, rel=0.05)
    assert (judge["judged"] + judge["not_sampled"], judge["lost"]) == (turns, 0)
    assert judge["judged"] == pytest.approx(8 * 60 / 2, rel=0.15)
    assert right_share(result) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("workload", ["faq", "dialogues"])
@pytest.mark.parametrize(("takes_s", "sample"), [(0.01, "10%"), (4, "100%")])
def test_failed_turns_keep_their_weight_beside_a_sample(simulate, workload, takes_s, sample):
    def say(right, _):
        if random.random() < 0.1:
            raise TurnError("bad_reply")
        return varied(right, 0)

    result = simulate(say, None, takes_s, workload, {"sample": sample}).run("60s")
    judge, failed = result.summary["judges"][workload], result.summary["turns"]["failed"]
    answered = judge["judged"] + judge["not_sampled"]
    assert judge["judged"] < answered / 2
    assert right_share(result) == pytest.approx(answered / (answered + failed), abs=0.02)


def test_a_sample_that_is_too_small_to_tell_is_a_doubt(simulate):
    def say(right, _):
        return varied(right if random.random() < 0.9 else "", 0)

    gates = ["suites.faq.accuracy >= 0.9"]
    result = simulate(say, keys={"sample": "20%"}, gates=gates).run("20s")
    assert result.verdict == "inconclusive" and "judge.small_sample" in result.codes


@pytest.mark.parametrize("workload", ["faq", "dialogues"])
def test_eval_waits_for_every_verdict(simulate, workload):
    keys = {"sample": "10%", "concurrency": 1}
    result = simulate(takes_s=7, workload=workload, keys=keys).eval()
    lines = (result.folder / "results.jsonl").read_text().splitlines()
    assert (result.verdict, right_share(result)) == ("pass", 1)
    assert result.summary["judges"][workload]["judged"] == len(lines) > 1
