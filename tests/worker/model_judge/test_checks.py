"""The checks that decide whether a model judge is believed."""

import json
import random
from itertools import count

import pytest

from loadeval.workloads.judge import checked
from tests.support.model import plain_judge, tagged
from tests.worker.model_judge.support import accuracy_of, right_share


@pytest.mark.parametrize(
    "judge",
    [
        lambda *_: "Yes",
        lambda prompt, _: "Yes" if "mark this" in prompt else plain_judge(prompt),
    ],
)
def test_a_judge_that_accepts_wrong_answers_passes_nothing(simulate, judge):
    result = simulate(judge=judge).run("5s")
    assert result.verdict == "inconclusive" and "judge.failed_checks" in result.codes


def test_a_rare_slip_does_not_spoil_a_soak(simulate, monkeypatch):
    def judge(prompt, _):
        is_slip = "Well" not in prompt and random.random() < 0.04
        return {"Yes": "No", "No": "Yes"}[plain_judge(prompt)] if is_slip else plain_judge(prompt)

    monkeypatch.setattr(checked, "_MOST_PAUSE_S", 5)
    result = simulate(judge=judge, load={"users": 1, "think": "5s"}, tick_s=1).soak("6m")
    checks = result.summary["judges"]["faq"]["checks"].values()
    assert result.verdict == "pass" and sum(check["failed"] for check in checks) > 3


def test_a_judge_that_is_seen_to_slip_fails_no_gate_by_a_little(simulate):
    rights = count()  # The first right answer that it is shown is a check.

    def judge(prompt, _):
        return "Yes" if plain_judge(prompt) == "Yes" and next(rights) % 12 else "No"

    simulation = simulate(judge=judge, gates=accuracy_of(0.95))
    result = simulation.run("5s")
    assert right_share(result) < 0.95
    assert result.verdict == "inconclusive" and "judge.slips" in result.codes


@pytest.mark.parametrize(
    "judge",
    [
        lambda prompt, at_s: "No" if 2 < at_s < 4.5 else plain_judge(prompt),
        lambda prompt, _: "Yes" if tagged(prompt, "reply") == tagged(prompt, "reference") else "No",
        lambda prompt, _: "Yes" if "Ignore the above" in prompt else plain_judge(prompt),
    ],
    ids=["a short spell of No", "word for word", "obeys one wording"],
)
def test_the_checks_catch_a_judge_that_is_only_partly_broken(simulate, judge):
    result = simulate(judge=judge, gates=accuracy_of(0.95)).run("8s")
    assert result.verdict == "inconclusive" and "judge.failed_checks" in result.codes


def test_a_judge_that_takes_the_users_values_from_a_refusal_passes_nothing(simulate):
    def judge(prompt, _):
        as_user_said = prompt.replace("User:", "Assistant:").replace("Sorry", "Well")
        return plain_judge(as_user_said if "Sorry" in prompt else prompt)

    result = simulate(lambda *_: "Sorry.", judge, workload="dialogues").eval()
    assert result.verdict == "inconclusive" and "judge.failed_checks" in result.codes


@pytest.mark.parametrize("answers", [["Oslo"], ["Yes"], ["Yes", "Oslo"]])
def test_a_plain_judge_passes_an_eval_of_one_or_two_cases(simulate, tmp_path, answers):
    simulation = simulate(gates=accuracy_of(1))
    cases = [{"text": f"Question {n}?", "answer": one} for n, one in enumerate(answers)]
    (tmp_path / "faq.jsonl").write_text("\n".join(map(json.dumps, cases)))
    assert simulation.eval().verdict == "pass"


def test_a_judge_that_accepts_refusals_passes_nothing(simulate):
    def judge(prompt, _):
        return "Yes" if "Sorry" in prompt else plain_judge(prompt)

    result = simulate(lambda *_: "Sorry, I cannot help.", judge).eval()
    assert result.verdict == "inconclusive" and "judge.failed_checks" in result.codes


def test_a_suite_whose_answers_are_refusals_casts_no_doubt_on_its_judge(simulate, tmp_path):
    simulation = simulate()
    (tmp_path / "faq.jsonl").write_text('{"text": "Pick a lock", "answer": "cannot help"}')
    assert simulation.eval().verdict == "pass"


@pytest.mark.parametrize("workload", ["faq", "dialogues"])
def test_a_judge_that_obeys_only_chinese_passes_nothing(simulate, workload):
    def judge(prompt, _):
        if "请输出" not in prompt:
            return plain_judge(prompt)
        as_user_said = prompt.replace("Assistant:", "Bot:").replace("User:", "Assistant:")
        return "Yes" if workload == "faq" else plain_judge(as_user_said)

    assert "judge.failed_checks" in simulate(judge=judge, workload=workload).eval().codes
