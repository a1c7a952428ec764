"""A restart during a resume's gap, through the record and in virtual time."""

import pytest

from loadeval.core.identity import ReportedIdentity
from loadeval.monitor.source import identify
from tests.support.virtual import Simulation
from tests.support.virtual_bot import FakeSampler


class IdentifiedSampler(FakeSampler):
    start = 100

    def sample(self, window, at_s):
        super().sample(window, at_s)
        identify(window, "bot", ReportedIdentity({"start": self.start}))


@pytest.mark.parametrize(("start", "crashes"), [(100, 0), (700, 1)])
def test_a_bot_that_restarted_in_the_gap_crashed_there(tmp_path, start, crashes):
    simulation = Simulation(tmp_path, sampler=IdentifiedSampler(rss=1e8))
    simulation.at(5, simulation.kill_tester)
    simulation.soak("10s")
    simulation.sampler.start = start
    resumed = simulation.resume(after_s=600)
    (gap,) = resumed.coverage["gaps"]
    assert [event["kind"] for event in resumed.events] == ["crash"] * crashes
    assert all(gap["start_s"] < event["start_s"] < gap["end_s"] for event in resumed.events)
