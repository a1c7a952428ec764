"""Answers that change where there are no labels."""

from uuid import uuid4

import pytest

from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot

SUITE = {"name": "prompts", "function": "generation", "data": "prompts.csv", "judge": "none"}


@pytest.mark.parametrize(
    ("later", "codes"),
    [
        pytest.param(lambda: f"Your order {uuid4()} is on its way.", [], id="the same"),
        pytest.param(
            lambda: f"Request {uuid4()} failed upstream.", ["answers_changed"], id="error"
        ),
    ],
)
def test_another_repeated_reply_is_a_doubt_with_examples(tmp_path, later, codes):
    def say(reply, at_s):
        reply.text = later() if at_s > 60 else f"Your order {uuid4()} is on its way."

    (tmp_path / "prompts.csv").write_text("text,intent\nwhere is my order,a\n")
    load = {"users": 8, "think": "500ms"}
    simulation = Simulation(tmp_path, Bot(change_reply=say), tick_s=0.25, load=load, suites=[SUITE])
    result = simulation.soak("2m")
    assert result.codes == codes
    assert result.summary["parts"]["right"] == ("inconclusive" if codes else "not_asked")
    assert all(
        "Your order" in one and "failed upstream" in one for one in result.summary["reasons"]
    )
