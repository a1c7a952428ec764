"""Verdicts that are remembered, and asked for again."""

import pytest

from tests.support.model import plain_judge
from tests.worker.model_judge.support import CITIES, accuracy_of, right_share, wrong_about_lima


def test_a_judge_that_keeps_up_sees_every_answer_and_is_seldom_asked_again(simulate):
    simulation = simulate(lambda right, _: f"It is {right}.", reports=True)
    result = simulation.run("5s")
    judge, turns = result.summary["judges"]["faq"], simulation.bot.turns
    assert (result.verdict, result.summary["suites"]["faq"]["right"]) == ("pass", turns)
    calls = 3 * len(CITIES)  # Each answer is asked about at its 1st, 2nd and 8th use.
    assert (judge["judged"], judge["cached"], judge["lost"]) == (turns, turns - calls, 0)
    checks = sum(check["passed"] for check in judge["checks"].values())
    assert len(simulation.prompts) == calls + checks
    assert f"m judged {turns}" in (result.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("say", "slip_on", "truth", "verdict"),
    [
        (lambda right, _: f"It is {right}.", "It is Oslo", 1, "pass"),
        (wrong_about_lima, "Atlantis", 0.9, "fail"),
    ],
)
def test_the_cache_does_not_repeat_a_slip(simulate, say, slip_on, truth, verdict):
    def judge(prompt, _):
        is_slip = slip_on in prompt and simulation.prompts.count(prompt) == 1
        return {"Yes": "No", "No": "Yes"}[plain_judge(prompt)] if is_slip else plain_judge(prompt)

    simulation = simulate(say, judge, gates=accuracy_of(0.98))
    result = simulation.run("20s")
    figures = result.summary["judges"]["faq"]
    assert right_share(result) == pytest.approx(truth, abs=0.005)
    assert (result.verdict, figures["changed"], figures["overturned"]) == (verdict, 1, 1)
