"""A 429 lightens the load, in virtual time."""

from itertools import pairwise

import pytest

from loadeval.core.errors import TurnError
from tests.worker.test_seconds import Scripted
from tests.worker.virtual import go, run_worker

LOADS = {"one user": {"users": 1}, "a fixed rate": {"users": 1, "rate": 100}}


def pauses_s(load, error, seconds=5):
    bot = Scripted(lambda *_: TurnError(*error))
    run_worker(bot, go(seconds), load=load)
    # Once the load has ended, the arrivals that were due are sent with no pause.
    return [b - a for a, b in pairwise(at_s for at_s in bot.arrivals_s if at_s < seconds)]


@pytest.mark.parametrize("load", LOADS)
def test_a_429_with_no_hint_is_met_with_pauses_that_grow_to_a_second(load):
    pauses = pauses_s(LOADS[load], ["rate_limited"])
    assert len(pauses) < 17 and pauses[0] < 0.02
    assert all(0.5 <= pause_s <= 1.01 for pause_s in pauses[7:]) and pauses[7:]


@pytest.mark.parametrize("load", LOADS)
def test_a_429_with_a_hint_waits_that_long(load):
    assert pauses_s(LOADS[load], ["rate_limited", "", 2]) == pytest.approx([2, 2], abs=0.01)


def test_an_outage_does_not_slow_a_fixed_rate():
    assert len(pauses_s(LOADS["a fixed rate"], ["refused"], seconds=1)) >= 98
