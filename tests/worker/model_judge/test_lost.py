"""Conversations that get no verdict from the judge."""

from math import inf

import pytest

from tests.support.model import plain_judge
from tests.worker.model_judge.support import (
    accuracy_of,
    down,
    right_share,
    varied,
    wrong_about_lima,
)


def after(start_s, broken):
    return lambda prompt, at_s: broken(prompt) if at_s >= start_s else plain_judge(prompt)


@pytest.mark.parametrize("workload", ["faq", "dialogues"])
@pytest.mark.parametrize(
    ("judge", "takes_s"),
    [
        (down, 0),
        (None, inf),
        (None, lambda at_s: inf if at_s > 15 else 0.01),
        (after(15, down), 0.01),
        (after(0, lambda _: "Hard to say."), 0.01),
        (after(15, lambda prompt: "{}" if "<transcript>" in prompt else "No"), 0.01),
    ],
)
def test_a_broken_judge_never_fails_the_bot(simulate, workload, judge, takes_s):
    gates = ["answers.right_share >= 0.9", "answers.right_share >= 0.9 in every 5s"]
    simulation = simulate(varied, judge, takes_s, workload, gates=gates)
    result = simulation.soak("30s")
    assert result.summary["parts"] | {"steady": 0} == {
        "up": "pass",
        "fast": "pass",
        "right": "inconclusive",
        "steady": 0,
    }
    assert {code for code in result.codes if not code.startswith("gate_")} <= {
        "judge.lost",
        "judge.failed_checks",
    }
    assert simulation.run_time() < 30 + 12


@pytest.mark.parametrize(
    ("least", "verdict"), [(0.8, "pass"), (0.85, "inconclusive"), (0.95, "fail")]
)
def test_a_gate_must_go_one_way_whatever_the_lost_were(simulate, least, verdict):
    """Of 10 cases, 8 are right, 1 is wrong and 1 is lost, so the truth is 80% or 90%."""

    def judge(prompt, _):
        return down() if "It is Oslo" in prompt else plain_judge(prompt)

    assert simulate(wrong_about_lima, judge, gates=accuracy_of(least)).eval().verdict == verdict


def test_a_judge_that_hangs_on_the_wrong_replies_passes_nothing(simulate):
    def say(right, at_s):
        return "Atlantis" if right == "Lima" and at_s < 3 else right

    def takes_s(_):
        return inf if "Atlantis" in simulation.prompts[-1] else 0.01

    simulation = simulate(say, None, takes_s, gates=accuracy_of(0.99))
    result = simulation.run("5s")
    assert (result.verdict, right_share(result)) == ("inconclusive", 1)


def test_what_only_the_end_of_the_load_lost_is_no_doubt(simulate):
    load = {"users": 1, "think": "3s"}
    result = simulate(takes_s=12, gates=accuracy_of(1), load=load, tick_s=2).run("4m")
    judge = result.summary["judges"]["faq"]
    assert result.verdict == "pass" and judge["lost"] == judge["lost_at_end"] > 0


@pytest.mark.parametrize("workload", ["faq", "dialogues"])
def test_a_reply_that_is_too_long_to_show_whole_is_lost(simulate, workload):
    result = simulate(lambda right, _: f"{right}. {'x' * 20_000}", workload=workload).eval()
    judge = result.summary["judges"][workload]
    assert (result.verdict, judge["judged"]) == ("inconclusive", 0) and "too long" in judge["error"]


def test_a_gate_with_no_data_blames_the_judge_that_is_down(simulate):
    codes = simulate(judge=down, gates=accuracy_of(0.9)).eval().codes
    assert "gate_judge" in codes and "gate_no_data" not in codes
