from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from loadeval.core.window import Window
from loadeval.scenario.root import from_plain
from loadeval.scenario.timeline import Phase, Timeline

STARTED = datetime(2030, 1, 31, 2, 0, tzinfo=UTC)
TIMES = st.floats(0, 300_000)


def timeline(maintenance=(), **load):
    sections = {"load": load, "events": {"maintenance": list(maintenance)}}
    plain = {"target": {"kind": "demo"}, "dialogues": {"tasks": "-"}, **sections}
    return Timeline(from_plain(plain), STARTED)


def test_the_load_and_the_phase_at_any_time():
    plan = timeline(["50s..70s", "daily 03:00..03:30"], users=4, ramp="60s")
    assert [plan.level_at(at_s) for at_s in (0, 15, 60, 1e6)] == [0, 0.25, 1, 1]
    assert [plan.joins_at(user) for user in range(4)] == [0, 15, 30, 45]
    phases = [plan.phase_at(at_s) for at_s in (0, 50, 70, 3600, 5400, 86400 + 3601)]
    assert phases == ["ramp", "maintenance", "full_load", "maintenance", "full_load", "maintenance"]
    assert plan.phases(40, 80) == {"ramp": 10, "maintenance": 20, "full_load": 10}
    assert Phase.MAINTENANCE not in plan.phases(40, 50) | plan.phases(70, 80)


@given(st.floats(0, 1000), st.floats(0, 2000))
def test_the_planned_load_is_the_area_under_the_level(ramp_s, at_s):
    plan = timeline(ramp=round(ramp_s, 3))
    times = np.linspace(0, at_s, 4001)
    area = np.mean([plan.level_at(t) for t in (times[1:] + times[:-1]) / 2]) * at_s
    assert plan.load_until(at_s) == approx(area, rel=1e-3, abs=1e-3)
    assert plan.time_of_load(plan.load_until(at_s)) == approx(at_s, abs=1e-6)


@given(st.lists(TIMES, min_size=2, max_size=8, unique=True))
def test_stamped_windows_add_up_to_the_stamp_of_their_whole_span(edges):
    plan, edges = timeline(["50s..2h", "daily 03:00..03:30"], ramp="3h"), sorted(edges)
    total, whole = Window(), Window(edges[0], edges[-1])
    plan.stamp(whole)
    for start_s, end_s in pairwise(edges):
        plan.stamp(window := Window(start_s, end_s))
        total.extend(window)
    assert total.phases == approx(whole.phases)
    assert total.planned_load_s == approx(whole.planned_load_s, abs=1e-6)
