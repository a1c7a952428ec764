"""When arrivals are due, against what the rate and the ramp give by hand."""

from itertools import pairwise

import pytest

from loadeval.scenario.root import from_plain
from loadeval.worker.arrivals import Arrivals
from loadeval.worker.protocol import Go


def times(count, start_s=0, **load):
    """The run times of the first arrivals of two workers, at 100 a second between them."""
    scenario = from_plain(
        {
            "target": {"kind": "http", "url": "http://127.0.0.1/"},
            "load": {"rate": 100} | load,
            "dialogues": {"tasks": "-"},
        }
    )
    shares = [Arrivals(scenario, Go(index, 2, 0, start_s, None, 1), 0) for index in (0, 1)]
    return sorted(start_s + share.take() / 1e9 for share in shares for _ in range(count // 2))


def test_poisson_arrivals_and_the_ramp_keep_their_mean():
    assert times(4) == pytest.approx([0, 0.01, 0.02, 0.03])
    assert sum(at < 10 for at in times(2000, ramp=10)) == pytest.approx(500, abs=1)
    poisson = times(20_000, arrivals="poisson")[:15_000]
    assert poisson[-1] == pytest.approx(150, rel=0.03)
    short = sum(b - a < 0.01 for a, b in pairwise(poisson))
    assert short / 15_000 == pytest.approx(1 - 1 / 2.71828, abs=0.02)


@pytest.mark.parametrize("start_s", [0.07, 3, 6.123, 12])
def test_a_later_segment_has_the_arrivals_that_an_unbroken_run_would_have_had(start_s):
    unbroken = [at for at in times(2000, ramp=10) if at > start_s - 1e-9]
    assert times(600, start_s, ramp=10) == pytest.approx(unbroken[:600])
