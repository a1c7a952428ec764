"""A bot that does not show its slots turn by turn has no slot accuracy."""

import pytest

from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot


def dialogues_of(folder, change_reply):
    return Simulation(folder, Bot(change_reply=change_reply)).eval().summary["dialogues"]


@pytest.mark.parametrize("before_the_close", [None, {}])
def test_values_that_are_named_only_at_the_close_were_not_missed(tmp_path, before_the_close):
    def only_at_the_close(reply, _):
        reply.slots = reply.slots if reply.done else before_the_close

    figures = dialogues_of(tmp_path, only_at_the_close)
    assert figures["success_rate"] == 1 and figures["causes"] == {"values": [], "templates": []}
    assert figures["slot_accuracy"] == figures["first_try_accuracy"] == {"food": None, "area": None}
    assert figures["mean_slot_accuracy"] is figures["system_accuracy"] is None


def test_a_slot_that_is_never_understood_is_still_missed(tmp_path):
    figures = dialogues_of(tmp_path, lambda reply, _: reply.slots.pop("food", None))
    assert figures["slot_accuracy"] == {"food": 0, "area": 1}
